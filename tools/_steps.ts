// Runs the steps of each rule of check.ts on one process.

import {
  type Era,
  Examination,
  NoResponse,
  type Plan,
} from "./_examination.ts";
import type { Verdict } from "./_results.ts";
import { type Rule, sourceOf } from "./_rule.ts";
import { RULES } from "./_rules.ts";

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
  await run("probe", exam);
  await exam.subject.closeStdin(exam.exitTimeout);
  await run("onExit", exam);
}

/** Runs one step of each rule, until a request gets no response. */
export async function run(
  step: "onOpening" | "probe" | "provoke" | "onExit",
  exam: Examination,
): Promise<void> {
  let isStalled = false;
  for (const [rule, verdict] of rulesWith(step, exam)) {
    try {
      if (isStalled) verdict.unproven();
      else await rule[step]!(exam, verdict);
    } catch (error) {
      if (!(error instanceof NoResponse)) throw error;
      verdict.expect(false, error.message, error.bytes);
      isStalled = true;
    }
  }
}

/** The rules of the server's revision that have `step`. */
function rulesWith(step: keyof Rule, exam: Examination): [Rule, Verdict][] {
  return Object.entries(RULES)
    .filter(([, rule]) => rule[step] && sourceOf(rule, exam.revision))
    .map(([name, rule]) => [rule, exam.results.verdict(name)]);
}
