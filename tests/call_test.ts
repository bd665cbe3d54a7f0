// tools/call.ts, and what the three commands have in common.

import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import {
  childrenOf,
  commandLine,
  isAlive,
  type Json,
  LEGACY,
  linesOf,
  MODERN,
  ourServer,
  processTest,
  rogue,
  run,
  script,
  start,
  stdFlags,
  tempFolder,
} from "./helpers.ts";

const call = (args: string[], server: Json = ourServer()) =>
  script("tools/call.ts", [...args, "--", ...commandLine(server)], [
    "--allow-run",
  ]);

for (const name of ["call", "tap", "check"]) {
  processTest(
    `${name} has help, and fails with a plain message and the right code`,
    async () => {
      using folder = tempFolder();
      const tool = (...args: string[]) =>
        run(script(`tools/${name}.ts`, args, ["-A"]));
      const help = await tool("--help");
      assertEquals([help.code, help.stderr], [0, ""]);
      assertStringIncludes(help.stdout, `Example:\n  deno task ${name} `);

      const needed = name === "tap" ? ["--out", `${folder.path}/out`] : [];
      for (
        const [args, code, text] of [
          [needed, 2, "See --help"],
          [["--nope", "--", "a"], 2, "--nope"],
          [[...needed, "--", "no-such-program"], 1, "was not found"],
        ] as Json[]
      ) {
        const outcome = await tool(...args);
        assertEquals([
          outcome.code,
          outcome.stdout,
          /^\s+at /m.test(outcome.stderr),
        ], [code, "", false]);
        assertStringIncludes(outcome.stderr, text);
      }
    },
  );
}

processTest(
  "call prints the result as JSON, with params from an argument or stdin",
  async () => {
    const json = JSON.stringify({ value: "é\x1b\x9b\u202e" });
    for (
      const { code, stdout } of [
        await run(call(["echo", json])),
        await run(call(["echo", "-"]), `\uFEFF${json}\r\n`),
      ]
    ) {
      assertEquals([code, JSON.parse(stdout).value], [
        0,
        JSON.parse(json).value,
      ]);
      assertStringIncludes(stdout, "é\\u001b\\u009b\\u202e");
    }
  },
);

processTest(
  "call with no method describes the server, through every page",
  async () => {
    for (
      const [flags, ...expected] of [[[], "modern", MODERN], [
        ["--protocol", LEGACY],
        "legacy",
        LEGACY,
      ]] as Json[]
    ) {
      const { era, protocolVersion, capabilities, tools } = JSON.parse(
        (await run(call(flags))).stdout,
      );
      assertEquals([era, protocolVersion, capabilities.tools, tools.length], [
        ...expected,
        { listChanged: true },
        6,
      ]);
    }
  },
);

processTest("call says why it failed", async () => {
  for (
    const [command, code, text] of [
      [call(["nope"]), 1, "answered -32601"],
      [
        call(["tools/call", '{"name":"fail"}']),
        1,
        "The tool reported an error",
      ],
      [call(["crash"]), 1, "exited with code 7"],
      [call(["--timeout", "1000", "hang"]), 1, "timeout of 1000 ms"],
      [call(["echo", "{oops"]), 2, "not JSON"],
      [call(["echo", "[]"]), 2, "a JSON object"],
    ] as const
  ) {
    const outcome = await run(command);
    assertEquals(outcome.code, code);
    assertStringIncludes(outcome.stderr, text);
  }
});

processTest(
  "call traces the wire on stderr, with control characters escaped",
  async () => {
    const { stdout, stderr } = await run(
      call(["--trace", "pid"], rogue("banner")),
    );
    assert(JSON.parse(stdout).pid && !stderr.includes("\x1b"));
    for (
      const text of [
        '--> {"jsonrpc"',
        '<-- {"jsonrpc"',
        "<-- Server \\u001b[32mready",
      ]
    ) assertStringIncludes(stderr, text);
  },
);

processTest(
  "call shows progress, and Ctrl-C cancels and cleans up",
  async () => {
    const child = start(call(["tools/call", '{"name":"wait"}']));
    const lines = [];
    let children: Json[] = [];
    for await (const line of linesOf(child.stderr)) {
      if (lines.push(line) > 1) continue;
      children = childrenOf(child.pid);
      child.kill("SIGINT");
    }
    await child.stdin.close();
    assertEquals(lines, [
      "progress 1/2 waiting",
      "stderr wait was cancelled",
      "stderr onClose ran",
      "call: Cancelled",
    ]);
    assertEquals([
      await new Response(child.stdout).text(),
      (await child.status).code,
    ], ["", 1]);
    assert(children.length > 0 && !children.some(({ pid }) => isAlive(pid)));
  },
);

processTest("call takes its server from a config file", async () => {
  using folder = tempFolder();
  const { command, args } = rogue();
  const servers = {
    a: { command, args, env: { KEY: "${input:key}" } },
    far: { url: "https://example.com" },
  };
  const file = folder.write("mcp.json", JSON.stringify({ servers }));
  const named = (name: string) =>
    run(
      script("tools/call.ts", [
        "env",
        "--config",
        file,
        "--server",
        name,
        "--input",
        "key=a=b",
      ], ["-A", ...stdFlags()]),
    );
  assertEquals(JSON.parse((await named("a")).stdout).env.KEY, "a=b");
  assertStringIncludes((await named("far")).stderr, "it is remote");
  assertEquals((await named("nope")).code, 2);
});
