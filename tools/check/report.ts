// The report of check.ts, which sums up what each process showed.

import { type Era, type Examination, OLDEST } from "./server/examination.ts";
import type { Level } from "./verdicts.ts";
import { type Rule, sourceOf } from "./server/rule.ts";
import { RULES } from "./server/rules.ts";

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
  fix: string;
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

/** Sums up the processes. A rule passes only if it was shown to hold. */
export function toReport(
  exams: Examination[],
  failure?: string,
): Report {
  // A problem is reported once, for the first of these that has it.
  const speakers = (["modern", "legacy"] as const)
    .flatMap((era) =>
      exams.filter((exam) => exam.speaksEra && exam.era === era)
    );
  const ordered = [...new Set([...speakers, ...exams])];
  const report: Report = {
    eras: [...new Set(speakers.map(({ era }) => era))],
    findings: [],
    passed: [],
    skipped: [],
    notSeen: [],
    failure,
  };
  for (const [name, rule] of Object.entries(RULES)) {
    const findings = findingsOf(name, rule, ordered);
    const results = ordered.map(({ verdicts }) => verdicts.of(name));
    const isWatched = rule.watch && !rule.test &&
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
    const { problems } = exam.verdicts.of(check);
    for (const [problem, { bytes, isAdvice }] of problems) {
      if (findings.some((each) => each.problem === problem)) continue;
      const namedRevision = revisionToCite(exam, exams);
      const [strongest, page] = sourceOf(rule, namedRevision ?? OLDEST)!;
      const level = isAdvice ? "advice" : strongest;
      const section = namedRevision
        ? `${namedRevision}/${page}`
        : `${OLDEST}/${page} (the oldest revision; the server named none of them)`;
      findings.push({ check, level, section, problem, bytes, fix: rule.fix });
    }
  }
  return findings;
}

/**
 * The revision that a process spoke. If it spoke none, that of another process:
 * of the same era, if the server has that era.
 */
function revisionToCite(
  exam: Examination,
  exams: Examination[],
): string | undefined {
  const sameEra = exams.filter(({ era, speaksEra }) =>
    speaksEra && era === exam.era
  );
  const others = sameEra.length > 0 ? sameEra : exams;
  return [exam, ...others].find(({ namedRevision }) => namedRevision)
    ?.namedRevision;
}
