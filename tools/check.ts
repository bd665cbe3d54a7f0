// Tells a server's author whether its stdio is sound.

import { type Command, type JsonObject, launch } from "../mod.ts";
import {
  interruption,
  main,
  paint,
  parseObject,
  parseTimeout,
  printable,
  printJson,
  UsageError,
} from "./_cli.ts";
import { Examination, members } from "./_examination.ts";
import { canListProcesses } from "./_process_tree.ts";
import {
  type Check,
  type Era,
  type Finding,
  REVISION,
  RULES,
  toFinding,
} from "./_rules.ts";
import { type Fault, type Heard, Subject } from "./_subject.ts";

const HELP = `
Usage: check.ts [--json] [--timeout MS] [--call NAME JSON] -- COMMAND...

Starts a stdio server a few times, finds the eras that it speaks, and checks
its stdout, framing, ids, errors, results and exit against the spec.

  --json            Print the report as JSON
  --timeout MS      How long to wait for an answer (default 5000), and three
                    times that for the server to start
  --call NAME JSON  Also call this tool with these arguments, twice in each era,
                    to check its result and, if it takes over 0.5 s, its
                    cancellation. Without this, nothing has a side effect

Exits with 1 if a MUST is broken or nothing answers, 2 for wrong usage, and
otherwise 0. Needs --allow-run.

Example:
  deno task check -- deno run examples/server.ts
`;

interface Report {
  eras: Era[];
  findings: Finding[];
  passed: Check[];
  /** The checks that did not apply, or could not be run. */
  skipped: Check[];
  /** Why the server could not be checked at all. */
  failure?: string;
}

interface Plan {
  command: Command;
  timeout: number;
  call?: JsonObject;
  signal: AbortSignal;
}

/** What one process showed when it was opened in one era. */
interface Visit {
  opening?: Heard;
  speaks: boolean;
  startTime: number;
  lastWords?: string;
}

class Checker {
  readonly #plan: Plan;
  readonly #ran = new Set<Check>();
  readonly #findings: Finding[] = [];

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  async run(): Promise<Report> {
    const startTimeout = 3 * this.#plan.timeout;
    const legacy = await this.#visit("legacy", startTimeout);
    // A legacy server may ignore the probe, so wait only as its start suggests.
    const patience = 2 * legacy.startTime + this.#plan.timeout / 2;
    const modern = await this.#visit(
      "modern",
      legacy.speaks ? patience : startTimeout,
    );
    const eras = (["modern", "legacy"] as const).filter((era) =>
      ({ modern, legacy })[era].speaks
    );

    if (modern.speaks && !legacy.speaks && legacy.opening) {
      const { line } = legacy.opening;
      const problem = "Its error to initialize names no version";
      this.#ran.add("version-hint");
      if (!line.includes(REVISION.modern)) {
        this.#add("modern", ["version-hint", problem, line]);
      }
    }
    if (eras.length > 0) {
      await this.#withProcess(
        eras.at(-1)!,
        (exam) => exam.provoke(startTimeout),
      );
    }
    if (!canListProcesses) this.#ran.delete("leftover-process");

    const findings = this.#findings;
    const clean = (Object.keys(RULES) as Check[])
      .filter((name) => !findings.some(({ check }) => check === name));
    const answer = modern.opening ?? legacy.opening;
    return {
      eras,
      findings,
      passed: clean.filter((check) => this.#ran.has(check)),
      skipped: clean.filter((check) => !this.#ran.has(check)),
      failure: eras.length > 0
        ? undefined
        : "Neither initialize nor server/discover got a result: " +
          (answer?.line ?? legacy.lastWords),
    };
  }

  #visit(era: Era, timeout: number): Promise<Visit> {
    return this.#withProcess(era, async (exam, subject) => {
      const start = performance.now();
      const opening = await exam.open(timeout);
      const startTime = performance.now() - start;
      const speaks = !!opening && isOpening(era, opening);
      if (speaks) await exam.examine(opening, this.#plan.call);
      const lastWords = opening ? undefined : await subject.lastWords();
      if (!opening) subject.flush();
      return { opening, speaks, startTime, lastWords };
    });
  }

  async #withProcess<T>(
    era: Era,
    use: (exam: Examination, subject: Subject) => Promise<T>,
  ): Promise<T> {
    const { command, timeout, signal } = this.#plan;
    await using subject = await start(command, signal);
    const exam = new Examination(subject, era, timeout);
    const result = await use(exam, subject);
    for (const check of exam.ran) this.#ran.add(check);
    for (const fault of subject.faults) this.#add(era, fault);
    return result;
  }

  /** Keeps one finding for each problem, at the firmest level that it has. */
  #add(era: Era, [check, problem, bytes]: Fault): void {
    const finding = toFinding(check, era, problem, bytes);
    const same = this.#findings.find((each) =>
      each.check === check && each.problem === problem
    );
    if (!same) this.#findings.push(finding);
    else if (same.level !== finding.level && era === "modern") {
      Object.assign(same, finding);
    }
  }
}

/** Some legacy servers answer any method with `{}`. That is not being modern. */
function isOpening(era: Era, { message: { result } }: Heard): boolean {
  if (era === "legacy") return !!result;
  const { supportedVersions, capabilities, resultType } = members(result);
  return (supportedVersions ?? capabilities ?? resultType) !== undefined;
}

async function start(command: Command, signal: AbortSignal): Promise<Subject> {
  try {
    return new Subject(command, signal);
  } catch (error) {
    await launch(command).close(); // Fails the same way, and names the cure.
    throw error;
  }
}

function print({ eras, findings, passed, skipped }: Report): void {
  const colours = { MUST: 31, SHOULD: 33, advice: 36 };
  console.log(`Eras: ${eras.join(", ") || "none"}\n`);
  for (const { level, check, problem, section, bytes, cure } of findings) {
    console.log(
      `${paint(colours[level], level, Deno.stdout)} ${check}: ${
        printable(problem)
      }`,
    );
    console.log(
      `  Spec:  ${section}\n  Bytes: ${printable(bytes)}\n  Cure:  ${cure}\n`,
    );
  }
  console.log(`Passed: ${passed.join(", ") || "none"}`);
  if (skipped.length > 0) console.log(`Not run: ${skipped.join(", ")}`);
}

await main("check", HELP, {
  json: { type: "boolean" },
  timeout: { type: "string" },
  call: { type: "string" },
}, async ({ flags, words, server: command }) => {
  if (!command) throw new UsageError("Give -- and the server's command");
  if (words.length !== (flags.call === undefined ? 0 : 1)) {
    throw new UsageError(
      "The only words before -- are those of --call NAME JSON",
    );
  }
  const report = await new Checker({
    command,
    timeout: parseTimeout(flags.timeout ?? "5000"),
    call: flags.call === undefined
      ? undefined
      : { name: flags.call, arguments: parseObject(words[0], "The arguments") },
    signal: interruption(),
  }).run();
  if (flags.json) printJson(report);
  else print(report);
  if (report.failure) throw new Error(report.failure);
  return report.findings.some(({ level }) => level === "MUST") ? 1 : 0;
});
