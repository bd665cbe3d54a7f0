import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import type { Command } from "../mod.ts";
import { RULES } from "../tools/_rules.ts";
import {
  commandLine,
  isAlive,
  type Json,
  processTest,
  referenceServer,
  rogue,
  run,
  script,
  tempFolder,
} from "./helpers.ts";

const check = (server: Command, ...flags: string[]) =>
  run(
    script("tools/check.ts", [...flags, "--", ...commandLine(server)], [
      "--allow-run",
    ]),
  );

async function report(server: Command, ...flags: string[]) {
  const { code, stdout } = await check(server, "--json", ...flags);
  const all = JSON.parse(stdout);
  return {
    ...all,
    code,
    found: [
      ...new Set(
        all.findings.map(({ level, check }: Json) => `${level} ${check}`),
      ),
    ],
  };
}

const CALL = ["--call", "slow", "{}"];
/** The rogue server's faults, the one finding, and words of its problem or bytes. */
const CASES = [
  ["banner", "MUST stdout", "at start"],
  ["bom legacy", "MUST stdout", "BOM"],
  ["chatty modern", "MUST stdout", "while serving"],
  ["farewell legacy", "MUST stdout", "at exit"],
  ["null-error legacy", "MUST stdout", "is null"],
  ["latin1 legacy", "MUST utf-8", "\\xE9"],
  ["numeric-ids legacy", "MUST id-echo", '"id":7'],
  ["drops-zero legacy", "MUST id-echo", '"id":0'],
  ["twice modern", "MUST id-echo", "twice"],
  ["splits-characters modern", "MUST split-write", "\uFFFD"],
  ["first-line-only legacy", "MUST merged-writes", "2 got no answer"],
  ["answers-anything legacy", "MUST unknown-method", "got a result"],
  ["drops-unknown modern", "MUST unknown-method", "no answer"],
  ["wrong-code legacy", "advice unknown-method-code", "-32603"],
  ["answers-notifications legacy", "MUST notification", "What?"],
  ["answers-notifications modern", "MUST notification", "What?"],
  ["ignores-junk legacy", "advice malformed-line", "{oops"],
  ["dies-on-junk modern", "advice malformed-line", "code 1"],
  ["any-version legacy", "MUST version", "1900-01-01"],
  ["any-version modern", "MUST version", "-32022"],
  ["no-hint modern", "SHOULD version-hint", "-32601"],
  ["any-meta modern", "MUST required-meta", "clientCapabilities"],
  ["no-hints modern", "MUST result-fields", "ttlMs, cacheScope"],
  ["anonymous legacy", "MUST result-fields", "serverInfo"],
  ["anonymous modern", "SHOULD server-info", "name itself"],
  ["no-ping legacy", "MUST ping", "-32601"],
  ["asks modern", "MUST no-requests", "roots/list"],
  ["ignores-cancel modern", "MUST cancellation", '"content"'],
  ["ignores-cancel legacy", "SHOULD cancellation", '"content"'],
  ["ignore-eof ignore-term modern", "SHOULD exit-at-eof", "still runs"],
  ["stubborn-child legacy", "advice leftover-process", "deno"],
];

for (const [faults, finding, text] of CASES) {
  processTest(
    `check finds only ${finding} in a server with: ${faults}`,
    async () => {
      using folder = tempFolder();
      const log = `${folder.path}/log`;
      const flags = [
        "--timeout",
        "2000",
        ...(faults.includes("cancel") ? CALL : []),
      ];
      const { code, found, findings } = await report(
        rogue(...faults.split(" "), `log=${log}`),
        ...flags,
      );
      assertEquals([found, code], [
        [finding],
        finding.startsWith("MUST") ? 1 : 0,
      ]);
      const [{ problem, bytes, section, cure }] = findings;
      assertStringIncludes(`${problem} ${bytes}`, text);
      assert(/^202[56]-/.test(section) && bytes && cure);
      const started = [
        ...Deno.readTextFileSync(log).matchAll(/^(?:start|helper) (\d+)/gm),
      ];
      assert(
        started.length > 0 && !started.some(([, pid]) => isAlive(Number(pid))),
      );
    },
  );
}

Deno.test("each rule of check has a server that breaks it", () => {
  assertEquals(
    new Set(CASES.map(([, finding]) => finding.split(" ")[1])),
    new Set(Object.keys(RULES)),
  );
});

processTest(
  "check passes a sound server, finds its eras, and calls no tool",
  async () => {
    using folder = tempFolder();
    for (
      const [faults, eras] of [
        [[], ["modern", "legacy"]],
        [["modern"], ["modern"]],
        [["legacy", "exit-on-probe", "asks"], ["legacy"]],
        [["legacy", "ignore-probe"], ["legacy"]],
      ]
    ) {
      const outcome = await report(rogue(...faults, `log=${folder.path}/log`));
      assertEquals([outcome.code, outcome.found, outcome.eras], [0, [], eras]);
    }
    assert(!Deno.readTextFileSync(`${folder.path}/log`).includes("tools/call"));
    const { found, passed } = await report(rogue(), ...CALL);
    assertEquals([found, passed.includes("cancellation")], [[], true]);
  },
);

processTest("the example server passes every check", async () => {
  const { code, found, eras, skipped } = await report(
    script("examples/server.ts"),
    "--call",
    "count_words",
    '{"text":"a"}',
  );
  assertEquals([code, found, eras, skipped], [0, [], ["modern", "legacy"], [
    "version-hint",
    "cancellation",
  ]]);
});

processTest(
  "check accuses the reference servers of nothing but silence at a bad line",
  async () => {
    using folder = tempFolder();
    for (const name of ["everything", "filesystem", "memory"]) {
      const { code, found, eras } = await report(
        await referenceServer(
          name,
          ...(name === "filesystem" ? [folder.path] : []),
        ),
      );
      assertEquals([code, found, eras], [0, ["advice malformed-line"], [
        "legacy",
      ]]);
    }
  },
);

processTest(
  "check says why nothing answered, and escapes what it prints",
  async () => {
    const dead = await check(rogue("no-key"));
    assertEquals(dead.code, 1);
    assertStringIncludes(
      dead.stderr,
      "code 3. Its stderr ended:\nAPI_KEY is missing",
    );
    const { stdout } = await check(rogue("banner", "legacy"));
    assertStringIncludes(stdout, "Bytes: Server \\u001b[32mready");
    assert(!stdout.includes("\x1b"));
  },
);
