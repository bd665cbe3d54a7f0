// Runs tools/check.ts, with no more permission than it asks for.

import type { Command } from "../../mod.ts";
import { commandLine, run, script } from "./commands.ts";
import type { Json } from "./messages.ts";

export const checkCommand = (server: Command, ...flags: string[]) =>
  script("tools/check.ts", [...flags, "--", ...commandLine(server)], [
    "--allow-run",
  ]);

/** The JSON report, the exit code, and in `found` each level and rule. */
export async function checkReport(server: Command, ...flags: string[]) {
  const { code, stdout } = await run(checkCommand(server, "--json", ...flags));
  const report = JSON.parse(stdout);
  const found = report.findings
    .map(({ level, check }: Json) => `${level} ${check}`);
  return { ...report, code, found: [...new Set(found)] };
}

/** A server that speaks one revision, and is correct but for `flaw`. */
export const ruleBreaker = (revision: string, ...flaw: string[]) =>
  script("tests/fixtures/rule_breaker.ts", [revision, ...flaw], ["-A"]);
