// Runs the steps of each rule of check.ts on one process.

import {
  type Era,
  Examination,
  NoResponse,
  type Plan,
} from "./_examination.ts";
import { CannotCheck, type Verdict } from "./_results.ts";
import { type Rule, sourceOf } from "./_rule.ts";
import { RULES } from "./_rules.ts";

type Step = "onOpening" | "probe" | "provoke" | "onExit";

/** A request that got no response, and the verdict of the rule that sent it. */
interface Stall {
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
  const stall = await runUntilStall("probe", exam);
  await exam.subject.closeStdin(exam.exitTimeout);
  judge(stall); // Only now, because its response may have come since.
  await run("onExit", exam);
}

/** Runs one step of each rule. */
export async function run(step: Step, exam: Examination): Promise<void> {
  judge(await runUntilStall(step, exam));
}

/** Once a request gets no response, the remaining rules stay unproven. */
async function runUntilStall(
  step: Step,
  exam: Examination,
): Promise<Stall | undefined> {
  let stall: Stall | undefined;
  for (const [rule, verdict] of rulesWith(step, exam)) {
    try {
      if (stall) verdict.unproven();
      else await rule[step]!(exam, verdict);
    } catch (error) {
      if (!(error instanceof NoResponse)) throw error;
      stall = { error, verdict };
    }
  }
  return stall;
}

/** A missing response breaks its rule. A late one does not. */
function judge(stall?: Stall): void {
  if (!stall) return;
  const { error: { message, bytes, overdue }, verdict } = stall;
  if (overdue?.isComplete) {
    throw new CannotCheck(
      `It responded to ${overdue.method} only after the timeout. Raise --timeout`,
    );
  }
  verdict.expect(false, message, bytes);
}

/** The rules of the server's revision that have `step`. */
function rulesWith(step: keyof Rule, exam: Examination): [Rule, Verdict][] {
  return Object.entries(RULES)
    .filter(([, rule]) => rule[step] && sourceOf(rule, exam.revision))
    .map(([name, rule]) => [rule, exam.results.verdict(name)]);
}
