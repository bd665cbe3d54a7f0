// Runs the official conformance suite on our server and our client, through
// two bridges between HTTP and stdio: deno task conformance
//
// Every scenario that the suite lists is either run or named in LEFT_OUT. One
// passes if it has a successful check, and no failure and no warning.

import { assert, assertEquals } from "@std/assert";
import {
  type Folder,
  type Json,
  path,
  run,
  script,
  tempFolder,
} from "../helpers.ts";
import { httpToStdio } from "./http_to_stdio.ts";

/** The scenarios that do not count, by the start of their name, and why. */
const LEFT_OUT = {
  "auth/": "Authorization applies to HTTP only",
  "dns-rebinding-protection": "It tests the Host and Origin headers of HTTP",
  "http-": "They test the Mcp-* headers of HTTP",
  "server-session-lifecycle": "It tests the Mcp-Session-Id header of HTTP",
  "server-sse-": "They test the event streams of HTTP",
  "sse-retry": "It tests reconnecting to an event stream of HTTP",
  "tasks-": "Tasks are an extension, in no revision; handlers would add it",
  "sep-2640-": "Skills are an extension, in no revision; handlers would add it",
};
/** The suite has nothing but HTTP and authorization for the two before these. */
const REVISIONS = ["2025-06-18", "2025-11-25", "2026-07-28"];

/** Runs the suite, which may use the network on loopback only. */
function suite(...args: string[]) {
  const command = script("tests/conformance/suite.ts", args, [
    "--allow-net=127.0.0.1,localhost",
    ...["env", "read", "write", "run", "sys"].map((name) => `--allow-${name}`),
  ]);
  return run({ ...command, cwd: path("") });
}

async function listScenarios(side: string) {
  const { stdout, stderr } = await suite("list", `--${side}`);
  const rows = [...stdout.matchAll(/^ {2}- (\S+) \[(.*)\]$/gm)];
  assert(rows.length > 0, stderr);
  return rows
    .map(([, name, revisions]) => ({ name, revisions: revisions.split(",") }))
    .filter(({ name }) =>
      !Object.keys(LEFT_OUT).some((x) => name.startsWith(x))
    );
}

/** Reads the checks that the suite saved in a folder named `name`-DATE. */
function assertPassed(results: Folder, name: string) {
  const saved = [...Deno.readDirSync(results.path)]
    .find((entry) => entry.name.replace(/-\d{4}-\d\d-\d\dT.*/, "") === name);
  assert(saved, "The suite saved no result");
  const checks: Json[] = JSON.parse(
    Deno.readTextFileSync(`${results.path}/${saved.name}/checks.json`),
  );
  const problems = checks
    .filter(({ status }) => status === "FAILURE" || status === "WARNING")
    .map((check) => `${check.id}: ${check.errorMessage ?? check.description}`);
  assertEquals(problems, []);
  assert(checks.some(({ status }) => status === "SUCCESS"), "No check ran");
}

const scenarios = {
  server: await listScenarios("server"),
  client: await listScenarios("client"),
};
const namesFor = (side: "server" | "client", revision: string) =>
  scenarios[side].filter(({ revisions }) => revisions.includes(revision))
    .map(({ name }) => name);

Deno.test("every scenario is run in some revision, or is left out with a reason", () => {
  const missed = [...scenarios.server, ...scenarios.client]
    .filter(({ revisions }) => !revisions.some((x) => REVISIONS.includes(x)));
  assertEquals(missed, []);
});

for (const revision of REVISIONS) {
  const forServer = namesFor("server", revision);
  Deno.test(`our server passes ${forServer.length} scenarios of ${revision}`, async (t) => {
    using results = tempFolder();
    // Most legacy scenarios offer 2025-11-25 whichever revision is asked for,
    // so the server must speak none that is later.
    const versions = REVISIONS.filter((each) => each <= revision);
    await using bridge = httpToStdio({
      ...script("tests/conformance/server.ts", versions),
      stderr: "inherit",
    });
    // One run of all is much faster than a run for each, so those that are left
    // out run too, and their results are not read.
    await suite(
      ...["server", "--url", bridge.url, "--suite", "all"],
      ...["--spec-version", revision, "--output-dir", results.path],
    );
    for (const name of forServer) {
      await t.step(name, () => assertPassed(results, `server-${name}`));
    }
  });

  const forClient = namesFor("client", revision);
  Deno.test(`our client passes ${forClient.length} scenarios of ${revision}`, async (t) => {
    using results = tempFolder();
    const client = `"${Deno.execPath()}" run --allow-run --allow-env ` +
      "tests/conformance/client.ts";
    for (const name of forClient) {
      await t.step(name, async () => {
        const { code, stderr } = await suite(
          ...["client", "--command", client, "--scenario", name],
          ...["--spec-version", revision, "--output-dir", results.path],
        );
        assert(code === 0, stderr);
        assertPassed(results, name);
      });
    }
  });
}
