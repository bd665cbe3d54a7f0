// What check.ts learned from each process, and the report that sums it up.

import type { Examination } from "./_examination.ts";
import {
  type Era,
  type Level,
  type Rule,
  sourceOf,
  type Verdict,
} from "./_rule.ts";

/** Limits on what is kept of a server that breaks a rule again and again. */
const MAX_PROBLEMS = 5;
const LONGEST_EXCERPT = 300;

/** One broken rule. */
export interface Finding {
  check: string;
  level: Level;
  /** The revision of the spec, then the page and section. */
  section: string;
  problem: string;
  /** What the server wrote or, where it wrote nothing, what it was sent. */
  bytes: string;
  /** How to fix it. */
  cure: string;
}

/** What `--json` prints. Each rule is in one of the four lists. */
export interface Report {
  eras: Era[];
  findings: Finding[];
  passed: string[];
  /** The rules that did not apply, or whose test could not be run or finished. */
  skipped: string[];
  /** The rules about kinds of message that the server never sent. */
  notSeen: string[];
  /** Why the server could not be checked, or not to the end. */
  failure?: string;
}

/** What one process showed about one rule. */
class Result implements Verdict {
  /** The bytes that show each problem. */
  readonly problems = new Map<string, string>();
  hasHeld = false;
  isUnproven = false;

  expect(ok: boolean, problem: string, bytes: string): void {
    if (ok) this.hasHeld = true;
    else if (this.problems.size < MAX_PROBLEMS) {
      const key = excerpt(problem);
      if (!this.problems.has(key)) this.problems.set(key, excerpt(bytes));
    }
  }

  unproven(): void {
    this.isUnproven = true;
  }
}

/** What one process showed about each rule. */
export class Results {
  readonly #byRule = new Map<string, Result>();

  verdict(rule: string): Result {
    if (!this.#byRule.has(rule)) this.#byRule.set(rule, new Result());
    return this.#byRule.get(rule)!;
  }

  isBroken(rule: string): boolean {
    return this.verdict(rule).problems.size > 0;
  }
}

/** Sums up the processes. A rule passes only if it was shown to hold. */
export function toReport(
  rules: Record<string, Rule>,
  exams: Examination[],
  failure?: string,
): Report {
  // A problem is reported once, for the first of these that has it.
  const speakers = (["modern", "legacy"] as const)
    .flatMap((era) => exams.filter((exam) => exam.speaks && exam.era === era));
  const ordered = [...new Set([...speakers, ...exams])];
  const report: Report = {
    eras: [...new Set(speakers.map(({ era }) => era))],
    findings: [],
    passed: [],
    skipped: [],
    notSeen: [],
    failure,
  };
  for (const [name, rule] of Object.entries(rules)) {
    const findings = findingsOf(name, rule, ordered);
    const results = ordered.map(({ results }) => results.verdict(name));
    const isWatched = rule.watch && !rule.probe &&
      speakers.some(({ revision }) => sourceOf(rule, revision));
    if (findings.length > 0) report.findings.push(...findings);
    else if (failure || results.some(({ isUnproven }) => isUnproven)) {
      report.skipped.push(name);
    } else if (results.some(({ hasHeld }) => hasHeld)) report.passed.push(name);
    else (isWatched ? report.notSeen : report.skipped).push(name);
  }
  return report;
}

function findingsOf(
  check: string,
  rule: Rule,
  exams: Examination[],
): Finding[] {
  const findings: Finding[] = [];
  for (const exam of exams) {
    // Cite a revision that the server speaks, if there is one.
    const { revision } = exam.speaks ? exam : exams[0];
    for (const [problem, bytes] of exam.results.verdict(check).problems) {
      if (findings.some((each) => each.problem === problem)) continue;
      const [level, page] = sourceOf(rule, revision)!;
      const section = `${revision}/${page}`;
      findings.push({ check, level, section, problem, bytes, cure: rule.fix });
    }
  }
  return findings;
}

function excerpt(text: string): string {
  if (text.length <= LONGEST_EXCERPT) return text.trimEnd();
  // A copy, because a slice would keep the whole text in memory.
  return structuredClone(`${text.slice(0, LONGEST_EXCERPT)}...`);
}
