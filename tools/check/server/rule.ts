// The steps that a rule for servers can have. The rules are listed in rules.ts.

import type { Line } from "../line.ts";
import type { Rule } from "../rule.ts";
import type { Verdict } from "../verdicts.ts";
import type { Examination, Watcher } from "./examination.ts";

type Step<T = void | Promise<void>> = (
  exam: Examination,
  verdict: Verdict,
) => T;

/** A step that gets no response to a request ends with a finding for its rule. */
export interface ServerRule extends Rule {
  /** Sees each line of stdout, in every process. */
  onLine?(line: Line, exam: Examination, verdict: Verdict): void;
  /** Runs after the first request of each process, whatever came of it. */
  afterHandshake?: Step;
  /** Returns a function that sees each message of an era that the server speaks. */
  watch?: Step<Watcher>;
  /** Sends requests that do no harm to a correct server. */
  test?: Step;
  /** Sends what may end the server, to a process that is started for this. */
  riskyTest?: Step;
  /** Runs once stdin is closed, and the server has exited or the timeout passed. */
  onExit?: Step;
}
