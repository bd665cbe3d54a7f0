// Runs the steps of each rule of check.ts on one process.

import { type Era, Examination, NoResponse, type Plan } from "./examination.ts";
import { CannotCheck, type Verdict } from "../verdicts.ts";
import { type Rule, sourceOf } from "./rule.ts";
import { RULES } from "./rules.ts";

type Step = "afterHandshake" | "test" | "riskyTest" | "onExit";

/** A request that got no response, and the verdict of the rule that sent it. */
interface Failure {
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
  const failure = await runUntilFailure("test", exam);
  await exam.program.closeStdin(exam.exitTimeout);
  judge(failure); // Only now, because its response may have come since.
  await run("onExit", exam);
}

/** Runs one step of each rule. */
export async function run(step: Step, exam: Examination): Promise<void> {
  judge(await runUntilFailure(step, exam));
}

/** Once a request gets no response, the remaining rules stay unproven. */
async function runUntilFailure(
  step: Step,
  exam: Examination,
): Promise<Failure | undefined> {
  let failure: Failure | undefined;
  for (const [rule, verdict] of rulesWith(step, exam)) {
    try {
      if (failure) verdict.unproven();
      else await rule[step]!(exam, verdict);
    } catch (error) {
      if (!(error instanceof NoResponse)) throw error;
      failure = { error, verdict };
    }
  }
  return failure;
}

/** A missing response breaks its rule. A late one does not. */
function judge(failure?: Failure): void {
  if (!failure) return;
  const { error: { message, bytes, overdue }, verdict } = failure;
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
    .map(([name, rule]) => [rule, exam.verdicts.of(name)]);
}
