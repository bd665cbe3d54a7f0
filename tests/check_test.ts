// tools/check.ts as a whole. check_rules_test.ts has a case for each rule.

import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import {
  isAlive,
  isWindows,
  LEGACY,
  MODERN,
  path,
  processTest,
  referenceServer,
  rogue,
  run,
  script,
  shim,
  tempFolder,
  until,
  windowsTest,
} from "./helpers.ts";
import { checkCommand, checkReport, ruleBreaker } from "./helpers/check.ts";

const SLOW_CALL = ["--call", "work", '{"time":700}'];

processTest(
  "check passes a correct server, finds its eras, and calls no tool",
  async () => {
    using folder = tempFolder();
    const log = `${folder.path}/log`;
    for (
      const [flaws, expected] of [
        [[], ["modern", "legacy"]],
        [["modern"], ["modern"]],
        [["legacy", "exit-on-probe"], ["legacy"]],
        [["legacy", "ignore-probe"], ["legacy"]],
      ]
    ) {
      const { code, found, eras } = await checkReport(
        rogue(...flaws, `log=${log}`),
      );
      assertEquals({ code, found, eras }, {
        code: 0,
        found: [],
        eras: expected,
      });
    }
    assert(!Deno.readTextFileSync(log).includes("tools/call"));
  },
);

processTest("check allows what the negotiated revision allows", async () => {
  const servers = [
    ruleBreaker(MODERN, "array-output"),
    ruleBreaker(LEGACY, "audio"),
    ruleBreaker("2025-06-18"),
    ruleBreaker("2025-03-26", "batch"),
    ruleBreaker("2024-11-05", "no-structure"),
  ];
  const reports = await Promise.all(
    servers.map((server) => checkReport(server, ...SLOW_CALL)),
  );
  for (const { code, findings, passed } of reports) {
    assertEquals({ code, findings }, { code: 0, findings: [] });
    for (const rule of ["cancellation", "progress-order", "result-fields"]) {
      assert(passed.includes(rule), `${rule} is not in ${passed}`);
    }
  }
});

processTest("check does not pass what it could not show", async () => {
  for (
    const [server, rule, flags] of [
      // It reads the cancellation only after its response.
      [ruleBreaker(MODERN, "blocks"), "cancellation", SLOW_CALL],
      [ruleBreaker(MODERN, "extension"), "result-type", []],
    ] as const
  ) {
    const { found, skipped } = await checkReport(server, ...flags);
    assertEquals(found, []);
    assert(skipped.includes(rule), `${rule} is not in ${skipped}`);
  }
  const { notSeen } = await checkReport(ruleBreaker(LEGACY));
  assert(notSeen.includes("progress-order"));
  assertEquals((await checkReport(rogue("no-key"))).passed, []);
});

processTest("the example server passes every check", async () => {
  const { code, found, eras, skipped } = await checkReport(
    script("examples/server.ts"),
    "--call",
    "count_words",
    '{"text":"a"}',
  );
  assertEquals({ code, found, eras, skipped }, {
    code: 0,
    found: [],
    eras: ["modern", "legacy"],
    skipped: [
      "version-hint",
      "cancellation",
      ...(isWindows ? ["leftover-process"] : []),
    ],
  });
});

processTest("check finds nothing in the other example servers", async () => {
  for (const name of ["typed_server", "sdk_server"]) {
    const server = script(`examples/${name}.ts`);
    await run({ ...server, args: ["cache", path(`examples/${name}.ts`)] });
    const { eras, findings } = await checkReport(server);
    assertEquals({ name, eras, findings }, {
      name,
      eras: ["modern", "legacy"],
      findings: [],
    });
  }
});

processTest(
  "check finds nothing in the reference servers but silence at a bad line",
  async () => {
    using folder = tempFolder();
    for (const name of ["everything", "filesystem", "memory"]) {
      const args = name === "filesystem" ? [folder.path] : [];
      const { code, found, eras } = await checkReport(
        await referenceServer(name, ...args),
      );
      assertEquals({ name, code, found, eras }, {
        name,
        code: 0,
        found: ["advice malformed-line"],
        eras: ["legacy"],
      });
    }
  },
);

processTest("check says why a server cannot be checked", async () => {
  const impatient = ["--timeout", "1500"];
  const cases = [
    [rogue("no-key"), "code 3. Its stderr ended:\nAPI_KEY is missing", []],
    [rogue("mute"), "Does it flush stdout", impatient],
    [
      ruleBreaker(LEGACY, "pretty"),
      "what it wrote is not a response",
      impatient,
    ],
    [ruleBreaker(LEGACY, "lacks-tools/call"), "--call failed", SLOW_CALL],
  ] as const;
  await Promise.all(cases.map(async ([server, cause, flags]) => {
    const { code, stderr } = await run(checkCommand(server, ...flags));
    assertStringIncludes(stderr, cause);
    assertEquals(code, 1);
  }));
});

windowsTest("check finds a .cmd and ends the server behind it", async () => {
  using folder = tempFolder();
  const log = folder.write("log", "");
  const server = rogue("modern", "ignore-eof", `log=${log}`);
  const { command } = shim(folder, "shim.cmd", server);
  const bare = command.replace(/\.cmd$/, "");
  const { found } = await checkReport({ command: bare });
  assertEquals(found, ["SHOULD exit-at-eof"]);
  const pids = Deno.readTextFileSync(log).match(/(?<=^start )\d+/gm)!;
  await until(() => !pids.map(Number).some(isAlive));
});

processTest("check escapes what it prints", async () => {
  const { stdout } = await run(checkCommand(rogue("banner", "legacy")));
  assertStringIncludes(stdout, "Bytes: Server \\u001b[32mready");
  assert(!stdout.includes("\x1b"));
});
