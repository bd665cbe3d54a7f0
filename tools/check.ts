// Tests a stdio server against the spec. The rules are listed in rules.ts.

import { printable } from "../internal/util/quote.ts";
import {
  interruptibly,
  main,
  paint,
  parseObject,
  parseTimeout,
  printJson,
  UsageError,
} from "./_cli.ts";
import type { Era, Examination, Plan } from "./check/server/examination.ts";
import { type Report, toReport } from "./check/report.ts";
import { CannotCheck } from "./check/verdicts.ts";
import { NO_SUCH_VERSION } from "./check/server/rule.ts";
import { checkCall } from "./check/server/rules_calls.ts";
import { examine, run, start } from "./check/server/steps.ts";

const HELP = `
Usage: check.ts [--json] [--timeout MS] [--call NAME JSON] -- COMMAND...

Starts a stdio server a few times, finds the eras that it speaks, and checks
its stdout, framing, ids, errors, results, notifications and exit against the
revision that it chooses.

  --json            Print the report as JSON
  --timeout MS      How long to wait for a response or the exit (default 5000),
                    and three times that for the start and for a list
  --call NAME JSON  Also call this tool with these arguments, twice in each era,
                    to check its result, its progress and, if it takes over
                    0.5 s, its cancellation. Without this, nothing has a side
                    effect

Exits with 1 if a MUST is broken or the server cannot be checked, 2 for wrong
usage, and otherwise 0. Needs --allow-run.

Example:
  deno task check -- deno run examples/server.ts
`;

/** Starts the server up to three times, and adds each process to `exams`. */
async function examineAll(plan: Plan, exams: Examination[]): Promise<void> {
  async function withProcess(
    era: Era,
    use: (exam: Examination) => Promise<void>,
  ): Promise<Examination> {
    const exam = start(plan, era);
    await using _ = exam.program;
    exams.push(exam);
    await use(exam);
    return exam;
  }

  const startTimeout = 3 * plan.timeout;
  let silence = "";
  const legacy = await withProcess("legacy", async (exam) => {
    await exam.open(startTimeout);
    await run("afterHandshake", exam);
    if (exam.speaksEra) await examine(exam);
    else if (!exam.firstResponse) {
      silence = exam.program.withStderr(await explainSilence(exam));
    }
  });
  const modern = await withProcess("modern", async (exam) => {
    if (!legacy.speaksEra) exam.initializeError = legacy.firstResponse;
    // A legacy server may ignore the probe, so wait only as its start suggests.
    const probeTimeout = 2 * legacy.startTime + plan.timeout / 2;
    await exam.open(legacy.speaksEra ? probeTimeout : startTimeout);
    await run("afterHandshake", exam);
    if (exam.speaksEra) await examine(exam);
  });
  if (!legacy.speaksEra && !modern.speaksEra) {
    const response = modern.firstResponse ?? legacy.firstResponse;
    throw new CannotCheck(
      "Neither initialize nor server/discover got a result: " +
        (response?.line.slice(0, 1000) ?? silence),
    );
  }
  await withProcess(legacy.speaksEra ? "legacy" : "modern", async (exam) => {
    await exam.open(startTimeout, NO_SUCH_VERSION);
    await run("afterHandshake", exam);
    if (exam.speaksEra) await run("riskyTest", exam);
  });
  checkCall(exams);
}

/** Says why the first request got no response in time. */
async function explainSilence(exam: Examination): Promise<string> {
  const { program, requests: [request], startTime } = exam;
  // Stdin is closed by now, unless the server responded or stopped first.
  if (!program.isStdinClosed) {
    return request.response
      ? "it did not end its response with a newline"
      : await program.ending() ?? "it still runs";
  }
  if (exam.verdicts.isBroken("stdout") && !request.response) {
    return "what it wrote is not a response";
  }
  return `it did not respond within ${(startTime / 1000).toFixed(1)} s. Does ` +
    "it flush stdout after each message? If it starts slowly, raise --timeout";
}

async function check(plan: Plan): Promise<Report> {
  const exams: Examination[] = [];
  try {
    await examineAll(plan, exams);
    return toReport(exams);
  } catch (error) {
    if (!(error instanceof CannotCheck)) throw error;
    return toReport(exams, error.message);
  }
}

function print({ eras, findings, passed, skipped, notSeen }: Report): void {
  const colours = { MUST: 31, SHOULD: 33, advice: 36 };
  console.log(`Eras: ${eras.join(", ") || "none"}\n`);
  for (const { level, check, problem, section, bytes, fix } of findings) {
    const label = paint(colours[level], level, Deno.stdout);
    console.log(`${label} ${check}: ${printable(problem)}`);
    console.log(`  Spec:  ${section}`);
    console.log(`  Bytes: ${printable(bytes)}`);
    console.log(`  Fix:   ${fix}\n`);
  }
  console.log(`Passed: ${passed.join(", ") || "none"}`);
  if (skipped.length > 0) console.log(`Not run: ${skipped.join(", ")}`);
  if (notSeen.length > 0) console.log(`Not seen: ${notSeen.join(", ")}`);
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
  const timeout = parseTimeout(flags.timeout ?? "5000");
  const call = flags.call === undefined
    ? undefined
    : { name: flags.call, arguments: parseObject(words[0], "The arguments") };
  const report = await interruptibly((signal) =>
    check({ command, timeout, call, signal })
  );
  if (flags.json) printJson(report);
  else print(report);
  if (report.failure) throw new Error(report.failure);
  return report.findings.some(({ level }) => level === "MUST") ? 1 : 0;
});
