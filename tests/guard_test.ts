// Both tiers of the stdout guard, over pipes and over Node's socket pairs.

import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import type { Command } from "../mod.ts";
import {
  commandLine,
  parseLines,
  path,
  processTest,
  rawPeer,
  request,
  run,
  script,
  start,
  tempFolder,
} from "./helpers.ts";

const GUARD = { 1: "guard.ts", 2: "extras/guard_fd.ts" };
const leaky = (guard: string) =>
  script("tests/fixtures/leaky.ts", [], ["-A", "--preload", path(guard)]);
const underNode = (command: Command) => ({
  command: "node",
  args: [path("tests/fixtures/node_host.mjs"), ...commandLine(command)],
});
const evaluate = (code: string, ...flags: string[]) => {
  const source = code.replaceAll("~/", new URL("..", import.meta.url).href);
  return {
    command: Deno.execPath(),
    args: [
      "run",
      "--no-prompt",
      ...flags,
      `data:text/javascript,${encodeURIComponent(source)}`,
    ],
  };
};

for (const tier of [1, 2] as const) {
  for (const medium of ["pipes", "socket pairs"]) {
    processTest(
      `tier ${tier} of the guard diverts each way to stdout, over ${medium}`,
      async () => {
        const command = leaky(GUARD[tier]);
        const child = start(medium === "pipes" ? command : underNode(command));
        const stderr = new Response(child.stderr).text();
        const peer = rawPeer({ readable: child.stdout, writable: child.stdin });
        // Stdin stays open, so a child that could read it would never finish.
        const answer = await peer.ask(request(1, "leak", { tier }));
        await peer.end();
        assertEquals([
          answer.error,
          await peer.rest(),
          (await child.status).code,
        ], [undefined, [], 0]);
        assertEquals(answer.result.tried.length, tier === 1 ? 37 : 44);
        for (
          const way of [
            "import console.log",
            "import fs.writeSync",
            ...answer.result.tried,
          ]
        ) {
          assertStringIncludes(await stderr, `[${way}]`);
        }
      },
      medium === "pipes" ? [] : ["node"],
    );
  }
}

processTest(
  "the first tier does not cover a worker, as documented",
  async () => {
    const { stdout } = await run(
      leaky(GUARD[1]),
      request(1, "leak", { tier: 2, only: "worker" }),
    );
    assertStringIncludes(stdout, "[worker]\n");
  },
);

processTest("the second tier works on regular files", async () => {
  using folder = tempFolder();
  folder.write("in", request(1, "leak", { tier: 2 }));
  await run({
    command: "sh",
    args: ["-c", '"$@" <in >out', "sh", ...commandLine(leaky(GUARD[2]))],
    cwd: folder.path,
  });
  assertEquals(
    parseLines(Deno.readTextFileSync(`${folder.path}/out`))[0].result.tried
      .length,
    44,
  );
});

processTest(
  "the second tier stands back where stdout and stderr are one file",
  async () => {
    const command = script("examples/server.ts", [], [
      "--allow-ffi",
      "--preload",
      path(GUARD[2]),
    ]);
    const { stdout } = await run({
      command: "sh",
      args: ["-c", '"$@" 2>&1', "sh", ...commandLine(command)],
    }, request(1, "tools/list"));
    assertEquals(parseLines(stdout)[0].id, 1);
  },
);

processTest("the second tier names --allow-ffi when it lacks it", async () => {
  const { code, stdout, stderr } = await run(script(GUARD[2]));
  assertEquals([code, stdout], [1, ""]);
  assertStringIncludes(
    stderr,
    "Cannot guard descriptor 1: it needs --allow-ffi",
  );
});

processTest("the guard's first tier needs no permission", async () => {
  const { code, stdout, stderr } = await run(evaluate(`
    import "~/guard.ts";
    console.log("%s!", "log"); console.table([1]); console.dir({ a: 1 }); console.count(); process.stdout.write("end");
  `));
  assertEquals([code, stdout], [0, ""]);
  assert(/^log!\n.*Values.*\{ a: 1 \}\ndefault: 1\nend$/s.test(stderr), stderr);
});

processTest(
  "copies of the guard from two URLs are harmless, and share one claim",
  async () => {
    using folder = tempFolder();
    for (const { name, isFile } of Deno.readDirSync(path(""))) {
      if (isFile && name.endsWith(".ts")) {
        folder.write(name, Deno.readFileSync(path(name)));
      }
    }
    folder.write(GUARD[2], Deno.readFileSync(path(GUARD[2])));
    for (const guard of Object.values(GUARD)) {
      const { code, stdout, stderr } = await run(
        evaluate(
          `
      import "~/${guard}"; import "file://${folder.path}/${guard}"; import "~/${guard}?again";
      import { serve } from "file://${folder.path}/server.ts";
      import { claimStdio } from "~/server.ts";
      serve({ info: { name: "a", version: "1" }, handlers: {} });
      try { claimStdio(); } catch (error) { console.log(error.message); }
    `,
          "--allow-ffi",
        ),
        request(1, "server/discover"),
      );
      assertEquals([code, parseLines(stdout)[0].id, stderr], [
        0,
        1,
        "Cannot claim stdin and stdout: they are already claimed\n",
      ]);
    }
  },
);

processTest(
  "importing mod.ts has no side effect, and serve alone installs the guard",
  async () => {
    const { stdout, stderr } = await run(evaluate(`
    import { serve } from "~/mod.ts";
    console.log("before");
    serve({ info: { name: "a", version: "1" }, handlers: {} });
    console.log("after");
  `));
    assertEquals([stdout, stderr], ["before\n", "after\n"]);
  },
);
