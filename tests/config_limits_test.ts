// Reading a config takes bounded memory, never blocks, and needs few permissions.

import {
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { join } from "node:path";
import { parseConfig, readConfig } from "../extras/config.ts";
import {
  type Json,
  posixTest,
  processTest,
  run,
  stdFlags,
  tempFolder,
} from "./helpers.ts";

const MIB = 1024 * 1024;

/** Returns why `bad` is skipped, and checks that the next entry is still read. */
function reasonFor(bad: Json, options = {}) {
  const servers = {
    bad: { command: "run", ...bad },
    good: { command: "${env:V}" },
  };
  const config = parseConfig(JSON.stringify({ servers }), {
    env: { V: "run", LONG: "x".repeat(100_000) },
    ...options,
  });
  assertEquals(Object.keys(config.servers), ["good"]);
  return config.skipped[0].reason;
}

Deno.test("an entry that expands without bound is skipped alone", () => {
  const args = Array(50_000).fill("${LONG}");
  assertStringIncludes(reasonFor({ args }), "more than 1 MiB");
  assertStringIncludes(reasonFor({ args: [args.join("")] }), "more than 1 MiB");
});

Deno.test("variables that are never closed skip their entry alone", () => {
  for (const start of ["${A:-", "${env:", "${input:"]) {
    const args = [start.repeat(200_000)];
    assertStringIncludes(reasonFor({ args }), "another variable inside");
  }
});

Deno.test("all entries together may expand by 16 MiB", () => {
  const entries = Array(20).fill({ command: "${LONG}" });
  const { servers, skipped } = parseConfig(
    JSON.stringify({ mcpServers: { ...entries, plain: { command: "run" } } }),
    { env: { LONG: "x".repeat(MIB) } },
  );
  assertEquals(skipped.map(({ name }) => name), ["16", "17", "18", "19"]);
  assertStringIncludes(skipped[0].reason, "more than 16 MiB");
  assertEquals(servers.plain.command, "run");
});

Deno.test("a deeply nested entry is skipped alone, or named as the cause", () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  const text = `{"servers":{"bad":${deep},"good":{"command":"run"}}}`;
  assertEquals(Object.keys(parseConfig(text).servers), ["good"]);
  assertThrows(
    () => parseConfig(`// A comment\n${text}`),
    SyntaxError,
    "nested too deeply",
  );
});

processTest("a file that is too large is not read", async () => {
  using folder = tempFolder();
  const file = folder.write("large", "");
  Deno.truncateSync(file, 32 * MIB + 1);
  await assertRejects(() => readConfig(file), RangeError, "larger than 32 MiB");
  assertStringIncludes(reasonFor({ envFile: file }), "more than 1 MiB");
});

processTest("a folder is neither a config nor an envFile", async () => {
  using folder = tempFolder();
  await assertRejects(
    () => readConfig(folder.path),
    TypeError,
    "not a regular file",
  );
  assertStringIncludes(
    reasonFor({ envFile: folder.path }),
    "not a regular file",
  );
});

posixTest("a named pipe or a device is not opened", "mkfifo", async () => {
  using folder = tempFolder();
  const pipe = join(folder.path, "pipe");
  await run({ command: "mkfifo", args: [pipe] });
  for (const file of [pipe, "/dev/zero"]) {
    await assertRejects(
      () => readConfig(file),
      TypeError,
      "not a regular file",
    );
    assertStringIncludes(reasonFor({ envFile: file }), "not a regular file");
  }
});

processTest(
  "permission to read the one file is enough for entries with no variable",
  async () => {
    using folder = tempFolder();
    const module = import.meta.resolve("../extras/config.ts");
    const program = folder.write(
      "main.ts",
      `import { readConfig } from "${module}";
    console.log(JSON.stringify(await readConfig(Deno.args[0])));`,
    );
    const plain = {
      command: "run",
      args: ["~/a", "$PATH"],
      env: { PATH: "/a" },
    };
    const entries = { plain, variable: { command: "${env:V}${V}" } };
    const files = {
      ".vscode/mcp.json": "servers",
      ".gemini/settings.json": "mcpServers",
    };
    for (const [name, key] of Object.entries(files)) {
      const file = folder.write(name, JSON.stringify({ [key]: entries }));
      const flags = [
        "--quiet",
        "--no-prompt",
        `--allow-read=${file}`,
        ...stdFlags(),
      ];
      const { stdout } = await run({
        command: Deno.execPath(),
        args: ["run", ...flags, program, file],
      });
      assertEquals(JSON.parse(stdout), {
        servers: { plain: { ...plain, cwd: folder.path } },
        skipped: [{
          name: "variable",
          reason: "reading the variable V needs --allow-env",
        }],
      });
    }
  },
);
