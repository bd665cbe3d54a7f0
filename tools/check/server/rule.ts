// What a rule of check.ts is. The rules themselves are listed in rules.ts.

import { MODERN } from "../../../internal/mcp/protocol.ts";
import type { Examination, Watcher } from "./examination.ts";
import type { Line } from "../line.ts";
import type { Level, Verdict } from "../verdicts.ts";

/** A rule's level, and the page and section of the spec that state it. */
export type Source = [level: Level, section: string];

/** A version that no server can support. */
export const NO_SUCH_VERSION = "1900-01-01";

type Step<T = void | Promise<void>> = (
  exam: Examination,
  verdict: Verdict,
) => T;

/**
 * One rule: where the spec states it, how to fix a server that breaks it, and
 * the steps that test it. A step that gets no response to a request ends with
 * a finding for its rule.
 */
export interface Rule {
  /**
   * By era, or by revision where that differs. It applies nowhere else. The
   * level is the keyword that this revision's own text has.
   */
  spec: {
    modern?: Source;
    legacy?: Source;
    [revision: string]: Source | undefined;
  };
  fix: string;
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

/** Cites JSON-RPC, which every revision says that messages MUST follow. */
export function jsonRpc(section: string): string {
  return `basic (JSON-RPC 2.0, section ${section})`;
}

/** The `spec` of a rule that is a MUST in every revision. */
export function must(modern: string, legacy = modern): Rule["spec"] {
  return { modern: ["MUST", modern], legacy: ["MUST", legacy] };
}

/** The `spec` of a rule of the schema, which has no page before 2025-06-18. */
export const SCHEMA: Rule["spec"] = {
  ...must("schema"),
  "2025-03-26": ["MUST", "basic#schema"],
  "2024-11-05": ["MUST", "basic#schema"],
};

/** Where `revision` states a rule, if it has the rule. */
export function sourceOf({ spec }: Rule, revision: string): Source | undefined {
  return spec[revision] ?? (revision === MODERN ? spec.modern : spec.legacy);
}
