// What check.ts learned about each rule from one process.

/** How firmly the spec asks for a rule. `advice` is where it is silent. */
export type Level = "MUST" | "SHOULD" | "advice";

/** The program cannot be checked, for a reason that breaks no rule. */
export class CannotCheck extends Error {}

/** Limits on what is kept of a program that breaks a rule again and again. */
const MAX_PROBLEMS = 5;
const LONGEST_EXCERPT = 300;

/**
 * Where a rule records what one process showed. In each method, `bytes` is what
 * the program wrote or, where it wrote nothing, what it was sent.
 */
export class Verdict {
  /** Each problem, with the bytes that show it. */
  readonly problems = new Map<string, { bytes: string; isAdvice: boolean }>();
  hasHeld = false;
  isUnproven = false;

  /** Records that the rule held or, if not `ok`, a finding. */
  expect(ok: boolean, problem: string, bytes: string, isAdvice = false): void {
    if (ok) this.hasHeld = true;
    else if (this.problems.size < MAX_PROBLEMS) {
      const key = excerpt(problem);
      if (this.problems.has(key)) return;
      this.problems.set(key, { bytes: excerpt(bytes) || "(blank)", isAdvice });
    }
  }

  /** Like `expect`, for a part of a rule that the spec gives no keyword. */
  advise(ok: boolean, problem: string, bytes: string): void {
    this.expect(ok, problem, bytes, true);
  }

  /** Records a finding if there are such bytes, and otherwise that the rule held. */
  forbid(problem: string, bytes: string | undefined): void {
    this.expect(bytes === undefined, problem, bytes ?? "");
  }

  /** Keeps the rule from passing, even if it held on another process. */
  unproven(): void {
    this.isUnproven = true;
  }
}

/** What one process showed about each rule. */
export class Verdicts {
  readonly #byRule = new Map<string, Verdict>();

  of(rule: string): Verdict {
    if (!this.#byRule.has(rule)) this.#byRule.set(rule, new Verdict());
    return this.#byRule.get(rule)!;
  }

  /** Forgets what was learned about a rule, and returns its new verdict. */
  reset(rule: string): Verdict {
    this.#byRule.delete(rule);
    return this.of(rule);
  }

  readonly isBroken = (rule: string): boolean =>
    this.of(rule).problems.size > 0;
}

/** The start and the end of a long text, since a flaw is often at its end. */
export function excerpt(text: string): string {
  if (text.length <= LONGEST_EXCERPT) return text.trimEnd();
  const start = text.slice(0, LONGEST_EXCERPT * 2 / 3);
  const end = text.slice(-LONGEST_EXCERPT / 3).trimEnd();
  // A copy, because a slice would keep the whole text in memory.
  return structuredClone(`${start} ... ${end}`);
}
