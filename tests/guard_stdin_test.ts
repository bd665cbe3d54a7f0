// The guard keeps stdin for the wire, and both pipes for a reload.

import { assertEquals } from "@std/assert";
import { connect } from "../mod.ts";
import {
  inlineScript,
  MODERN,
  parseLines,
  posixTest,
  processTest,
  request,
  run,
  script,
  startServer,
  tempFolder,
  until,
} from "./helpers.ts";

const SERVE =
  `serve({ info: { name: "a", version: "1" }, handlers: { echo: ({ n }) => ({ n }) } });`;
const program = (code: string, guard = "guard.ts") =>
  inlineScript(
    `
    import "~/${guard}";
    import { serve } from "~/server.ts";
    import fs from "node:fs";
    import { stdin } from "node:process";
    import { createInterface } from "node:readline";
    import { Readable } from "node:stream";
    ${code}`,
    "--allow-ffi",
  );

/** Makes requests one after another, and returns what the server logged. */
async function assertServes(code: string, guard?: string) {
  const server = startServer(program(code, guard));
  for (const n of [1, 2, 3]) {
    assertEquals(
      (await server.ask(request(n, "echo", { n })))?.result.n,
      n,
      code,
    );
  }
  await server.end();
  assertEquals(await server.rest(), []);
  assertEquals((await server.child.status).code, 0);
  return await server.stderr;
}

const READERS = {
  "a keep-alive": "process.stdin.resume();",
  "a stream of node:fs":
    "fs.createReadStream('', { fd: 0, autoClose: false }).resume(); await new Promise((r) => setTimeout(r));",
  "a pipe": "stdin.pipe(process.stdout);",
  "a readline": "createInterface({ input: stdin }).on('line', () => {});",
  "a readline that is closed":
    "{ const lines = createInterface({ input: stdin }); await new Promise((r) => setTimeout(r)); lines.close(); }",
  "Deno.stdin.readable": "Deno.stdin.readable.pipeTo(new WritableStream());",
};
for (const [name, code] of Object.entries(READERS)) {
  processTest(
    `${name} on stdin takes no request, before or after serve`,
    async () => {
      await assertServes(code + SERVE);
      await assertServes(SERVE + code);
    },
  );
}

processTest(
  "a request that other code read during a slow start is still served",
  async () => {
    await assertServes(
      `await new Promise((read) => stdin.on("data", read)); ${SERVE}`,
    );
    await assertServes(`Deno.stdin.readSync(new Uint8Array(5)); ${SERVE}`);
  },
);

processTest(
  "a read that would block finds EOF while the server runs",
  async () => {
    const logged = await assertServes(`${SERVE}
    await new Promise((r) => setTimeout(r));
    const bytes = new Uint8Array(9);
    console.log(String([Deno.stdin.readSync(bytes), fs.readSync(0, bytes), fs.readFileSync(0).length]));
    for await (const chunk of fs.createReadStream("", { fd: 0, autoClose: false })) console.log(chunk);`);
    assertEquals(logged, ",0,0\n");
  },
);

for (const guard of ["guard.ts", "extras/guard_fd.ts"]) {
  processTest(
    `a program's own end listener fires at EOF, with ${guard}`,
    async () => {
      const listen = `stdin.on("end", () => console.log("end")).resume();`;
      assertEquals(await assertServes(listen + SERVE, guard), "end\n");
      assertEquals(await assertServes(SERVE + listen, guard), "end\n");
    },
  );

  posixTest(
    `a server under --watch serves on the same pipes after a save, with ${guard}`,
    "a reload's SIGTERM",
    async () => {
      using folder = tempFolder();
      const root = import.meta.resolve("../");
      const save = (n: number) =>
        folder.write(
          "server.ts",
          `
        import "${root}${guard}";
        import { serve } from "${root}server.ts";
        serve({ info: { name: "a", version: "1" }, handlers: { edition: () => ({ n: ${n} }) } });
        console.log("edition ${n}");`,
        );
      const log: string[] = [];
      await using client = await connect({
        ...script(""),
        args: ["run", "--allow-ffi", "--watch", save(1)],
        gracePeriod: 100,
        stderr: (line) => log.push(line),
      }, { versions: [MODERN], restart: false });
      await using changes = await client.listen({});
      for (const n of [2, 3]) {
        assertEquals((await client.request("edition")).n, n - 1);
        // The watcher can miss a save that comes just after a start.
        const isLoaded = () => log.includes(`edition ${n}`);
        await until(() => {
          save(n);
          return until(isLoaded, 5000).then(() => true, () => false);
        });
      }
      assertEquals((await client.request("edition")).n, 3);
      const renewed = await changes[Symbol.asyncIterator]().next();
      assertEquals(
        renewed.value.method,
        "notifications/subscriptions/acknowledged",
      );
    },
  );
}

processTest(
  "a program may serve on process.stdin as its own channel",
  async () => {
    await assertServes(`
    const { claimStdio } = await import("~/server.ts");
    const channel = { readable: Readable.toWeb(stdin), writable: claimStdio().writable };
    ${SERVE.replace("{ info", "{ channel, info")}`);
  },
);

processTest(
  "a program may read a line of its own before it serves, or never serve",
  async () => {
    const key = `await Deno.stdin.read(new Uint8Array(4));`;
    const { stdout } = await run(
      program(key + SERVE),
      `key\n${request(1, "echo")}`,
    );
    assertEquals(parseLines(stdout).map(({ id }) => id), [1]);
    const copy = "console.log(await new Response(Deno.stdin.readable).text());";
    assertEquals((await run(program(copy), "text")).stderr, "text\n");
  },
);
