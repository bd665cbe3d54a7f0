// `deno task test`: runs each test file in a process of its own, several at a
// time, since they mostly wait. `deno test --parallel` would use threads, and
// some tests count the children of their process. DENO_JOBS sets how many.
//
// One file, a folder, or any option such as --filter, makes it one `deno test`.

import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";

/** These start first, in this order, so that no slow file runs alone at the end. */
const SLOWEST = [
  "check_client_test.ts",
  "check_test.ts",
  "check_rules_test.ts",
  "commands_test.ts",
  "distribution_test.ts",
  "minimal_client_test.ts",
  "flow_control_test.ts",
  "gateway_lists_test.ts",
  "guide_test.ts",
  "server_bad_lines_test.ts",
  "restart_test.ts",
  "runner_test.ts",
  "runtimes_test.ts",
  "subscriptions_test.ts",
];

/** Ends a file that hangs outside its tests, where they have no deadline. */
const FILE_TIMEOUT = 600_000;

/** How long to read on after an exit, if a leftover process holds the pipes. */
const DRAIN_TIMEOUT = 2000;

const SUMMARY = /^(?:ok|FAILED) \| \d+ passed.*$/gm;

interface Counts {
  passed: number;
  failed: number;
  ignored: number;
}

function denoTest(args: string[], options?: Deno.CommandOptions) {
  const map = Deno.env.get("STD_IMPORT_MAP");
  const deadline = fileURLToPath(import.meta.resolve("./deadline.ts"));
  return new Deno.Command(Deno.execPath(), {
    args: [
      ...["test", "-A", "--preload", deadline],
      ...(map ? ["--import-map", map] : []),
      ...args,
    ],
    ...options,
  }).spawn();
}

async function outputOf(child: Deno.ChildProcess): Promise<string> {
  let output = "";
  const stop = new AbortController();
  const reading = Promise.allSettled(
    [child.stdout, child.stderr].map((stream) =>
      stream.pipeThrough(new TextDecoderStream()).pipeTo(
        new WritableStream({ write: (text) => void (output += text) }),
        { signal: stop.signal },
      )
    ),
  );
  await child.status;
  const timer = setTimeout(() => stop.abort(), DRAIN_TIMEOUT);
  await reading;
  clearTimeout(timer);
  return stripVTControlCharacters(output);
}

function describe({ passed, failed, ignored }: Counts, start: number): string {
  const seconds = Math.round((performance.now() - start) / 1000);
  const rest = ignored > 0 ? ` | ${ignored} ignored` : "";
  return `${passed} passed | ${failed} failed${rest} (${seconds}s)`;
}

/** Runs a file and prints its line. The report is what to show if it failed. */
async function runFile(file: string): Promise<Counts & { report: string }> {
  const start = performance.now();
  const child = denoTest(["--no-check", file], {
    stdin: "null",
    stdout: "piped",
    stderr: "piped",
    signal: AbortSignal.timeout(FILE_TIMEOUT),
  });
  const output = await outputOf(child);
  const { success, code, signal } = await child.status;

  const summary = output.match(SUMMARY)?.at(-1) ?? "";
  const count = (word: string) =>
    Number(summary.match(`(\\d+) ${word}`)?.[1] ?? 0);
  const [passed, failed, ignored] = ["passed", "failed", "ignored"].map(count);
  // `Deno.exit(0)` at the top of a file is a success to Deno, with no test run.
  const crashed = failed === 0 && (!success || passed + ignored === 0);
  const counts = { passed, failed: crashed ? 1 : failed, ignored };
  const verdict = counts.failed > 0 ? "FAILED" : "ok";
  console.log(`${file} ... ${verdict}: ${describe(counts, start)}`);

  const heading = crashed
    ? `${file} ended abnormally, with ${signal ?? `code ${code}`}:`
    : `${file} failed:`;
  // The indent leaves the total as the only line that starts like a summary.
  const body = output.replace(/^.* \.\.\. ok \(.*\n/gm, "").trimEnd()
    .replace(/^(?=.)/gm, "    ");
  return { ...counts, report: `\n${heading}\n\n${body}` };
}

/** Resolves with whether every file passed. */
async function runFiles(files: string[]): Promise<boolean> {
  const start = performance.now();
  const total = { passed: 0, failed: 0, ignored: 0 };
  const reports: string[] = [];

  const rank = (file: string) => SLOWEST.toReversed().indexOf(basename(file));
  const queue = files.toSorted((a, b) => rank(b) - rank(a));
  const work = async () => {
    for (let file; (file = queue.shift());) {
      const { passed, failed, ignored, report } = await runFile(file);
      total.passed += passed;
      total.failed += failed;
      total.ignored += ignored;
      if (failed > 0) reports.push(report);
    }
  };
  const length = Math.max(0, Number(Deno.env.get("DENO_JOBS"))) ||
    Math.min(8, 2 * navigator.hardwareConcurrency);

  // This checks the types and downloads the packages, once for all the files.
  const { success } = await denoTest(["--no-run", ...files]).status;
  if (success) await Promise.all(Array.from({ length }, work));
  else total.failed++;

  for (const report of reports) console.log(report);
  const verdict = total.failed > 0 ? "FAILED" : "ok";
  console.log(`\n${verdict} | ${describe(total, start)}`);
  return total.failed === 0;
}

const isTestFile = (name: string) => /^[^-].*_test\.ts$/.test(name);

const args = Deno.args.length > 0
  ? Deno.args
  : readdirSync("tests", { recursive: true, encoding: "utf8" })
    .filter(isTestFile).sort().map((name) => `tests/${name}`);

if (args.length > 1 && args.every(isTestFile)) {
  Deno.exit(await runFiles(args) ? 0 : 1);
}
Deno.exit((await denoTest(args).status).code);
