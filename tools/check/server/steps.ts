// Runs the steps of each rule of check.ts on one process.

import { Examination, NoResponse, type Plan } from "./examination.ts";
import { CannotCheck, type Verdict } from "../verdicts.ts";
import { type Era, sourceOf } from "../rule.ts";
import type { ServerRule } from "./rule.ts";
import { RULES } from "./rules.ts";

type Step = "afterHandshake" | "test" | "riskyTest" | "onExit";

/** A request that got no response, and the verdict of the rule that sent it. */
interface MissingResponse {
  error: NoResponse;
  verdict: Verdict;
}

/** Starts the server, and shows each line that it writes to the rules. */
export function start(plan: Plan, era: Era): Examination {
  plan.signal.throwIfAborted();
  const exam: Examination = new Examination(plan, era, (line) => {
    for (const [rule, verdict] of rulesWith("onLine", exam)) {
      rule.onLine!(line, exam, verdict);
    }
  });
  return exam;
}

/** Tests every rule that a correct server passes without harm. */
export async function examine(exam: Examination): Promise<void> {
  exam.startWatching(
    rulesWith("watch", exam).map(([rule, verdict]) =>
      rule.watch!(exam, verdict)
    ),
  );
  const missing = await runSteps("test", exam, [exam]);
  await exam.program.closeStdin(exam.exitTimeout);
  judge(missing); // Only now, because its response may have come since.
  await run("onExit", exam);
}

/** Runs one step of each rule. `all` are the processes whose findings count for `needs`. */
export async function run(
  step: Step,
  exam: Examination,
  all = [exam],
): Promise<void> {
  judge(await runSteps(step, exam, all));
}

/** Once a request gets no response, the remaining rules stay unproven. */
async function runSteps(
  step: Step,
  exam: Examination,
  all: Examination[],
): Promise<MissingResponse | undefined> {
  let missing: MissingResponse | undefined;
  for (const [rule, verdict] of rulesWith(step, exam)) {
    const isBlocked = all.some(({ verdicts }) =>
      rule.needs?.some(verdicts.isBroken)
    );
    try {
      if (missing || isBlocked) verdict.unproven();
      else await rule[step]!(exam, verdict);
    } catch (error) {
      if (!(error instanceof NoResponse)) throw error;
      missing = { error, verdict };
    }
  }
  return missing;
}

/** A missing response breaks its rule. A late one does not. */
function judge(missing?: MissingResponse): void {
  if (!missing) return;
  const { error: { message, bytes, overdue }, verdict } = missing;
  if (overdue?.isComplete) {
    throw new CannotCheck(
      `It responded to ${overdue.method} only after the timeout. Raise --timeout`,
    );
  }
  verdict.forbid(message, bytes);
}

/** The rules of the server's revision that have `step`. */
function rulesWith(
  step: keyof ServerRule,
  exam: Examination,
): [ServerRule, Verdict][] {
  return Object.entries(RULES)
    .filter(([, rule]) => rule[step] && sourceOf(rule, exam.revision))
    .map(([name, rule]) => [rule, exam.verdicts.of(name)]);
}
