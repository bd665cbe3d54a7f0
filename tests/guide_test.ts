// Runs the programs of docs/guide.md and docs/recipes.md as they are printed.

import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { pathToFileURL } from "node:url";
import { type Command, connect } from "../mod.ts";
import {
  ERAS,
  type Json,
  MODERN,
  ourServer,
  path,
  posixTest,
  processTest,
  request,
  run,
  script,
  stdoutOf,
  tempFolder,
} from "./helpers.ts";

const sectionsOf = (page: string) =>
  Deno.readTextFileSync(path(`docs/${page}.md`)).split("\n## ");

/** A user's project, which maps `mcp-stdio/` as the guide says. */
function project() {
  const folder = tempFolder();
  const offline = Deno.env.has("STD_IMPORT_MAP");
  const imports = {
    "mcp-stdio/": pathToFileURL(path("")).href,
    "@std/assert": offline
      ? pathToFileURL(path("tests/offline/assert.ts")).href
      : "jsr:@std/assert@^1",
  };
  folder.write("deno.json", JSON.stringify({ imports, lock: false }));
  const deno = (...args: string[]): Command => ({
    ...script(""),
    args,
    cwd: folder.path,
  });
  let count = 0;

  /** Saves a section's program, with `server` in place of "my-server". */
  function save(heading: string, index = 0, server?: Command) {
    const section = ["guide", "recipes"].flatMap(sectionsOf)
      .find((text) => text.startsWith(`${heading}\n`));
    assert(section, `No section "${heading}"`);
    const [, code] = [...section.matchAll(/```ts\n([^]*?)```/g)][index];
    const command = () => JSON.stringify(server);
    const program = code.replace('{ command: "my-server" }', command);
    return folder.write(`program_${count++}.ts`, program);
  }
  return { ...folder, deno, save };
}

async function assertDivides(server: Command) {
  await using client = await connect(server);
  const divide = (a: number, b: number) =>
    client.request<Json>("tools/call", { name: "divide", arguments: { a, b } });
  assertEquals((await divide(6, 4)).structuredContent, { quotient: 1.5 });
  assertEquals((await divide(6, 0)).content[0].text, "b must not be 0");
}

processTest(
  "the guide's typed server runs, and so does its bundle with no package",
  async () => {
    using user = project();
    const server = user.save("A typed server");
    await assertDivides(user.deno("run", server));

    using elsewhere = tempFolder();
    const bundle = `${elsewhere.path}/server.js`;
    await stdoutOf(user.deno("bundle", "-o", bundle, server));
    await assertDivides({
      ...user.deno("run", "--no-npm", "--no-remote", bundle),
      cwd: elsewhere.path,
    });
  },
);

processTest(
  "the guide's test in memory passes with no permission",
  async () => {
    using user = project();
    const test = user.deno("test", user.save("Testing a server in memory"));
    assertStringIncludes(await stdoutOf(test), "1 passed");
  },
);

processTest(
  "the guide's client responds to its server's question",
  async () => {
    using user = project();
    const server = user.deno("run", user.save("Asking for input"));
    const client = user.save("Asking for input", 1, server);
    assertEquals(
      await stdoutOf(user.deno("run", "-A", client)),
      '[ { type: "text", text: "You chose accept" } ]\n',
    );
  },
);

processTest(
  "the guide's server adds a tool, and its client hears of it",
  async () => {
    for (const era of ERAS) {
      using user = project();
      const server = user.save("Subscriptions");
      // The slow start-up ends when the test says so.
      const wait =
        'setInterval(() => Deno.stat("go").then(done, () => {}), 10)';
      const program = Deno.readTextFileSync(server);
      Deno.writeTextFileSync(
        server,
        program.replace("setTimeout(done, 1000)", wait),
      );
      await using client = await connect(user.deno("run", "-R", server), {
        versions: [era],
      });
      const names = async () =>
        (await client.request<Json>("tools/list")).tools.map((x: Json) =>
          x.name
        );
      await using changes = await client.listen({ toolsListChanged: true });
      assertEquals(await names(), ["now"]);
      user.write("go", "");
      await changes[Symbol.asyncIterator]().next();
      assertEquals(await names(), ["now", "today"]);
    }
  },
);

processTest(
  "a stray error ends a server, unless it has the guide's listeners",
  async () => {
    using user = project();
    const listeners = user.save("A stray rejected promise");
    const server = user.write(
      "server.ts",
      `
    import { serve } from "mcp-stdio/server.ts";
    const fail = () => { throw new Error("Stray"); };
    const later = () => new Promise((done) => setTimeout(done, 10, {}));
    serve({
      info: { name: "careless", version: "1" },
      handlers: {
        promise: () => (Promise.resolve().then(fail), later()),
        timer: () => (setTimeout(fail), later()),
      },
      onClose: () => console.error("Cleaned up"),
    });`,
    );
    for (const method of ["promise", "timer"]) {
      for (const flags of [[], ["--preload", listeners]]) {
        const command = user.deno("run", ...flags, server);
        const { code, stdout, stderr } = await run(command, request(1, method));
        const lives = flags.length > 0;
        assertStringIncludes(stderr, "Error: Stray");
        assertEquals(code, lives ? 0 : 1);
        assertEquals(stdout.includes('"result"'), lives);
        assertEquals(stderr.includes("Cleaned up"), lives);
      }
    }
  },
);

processTest(
  "the recipe for paged lists prints the tools of every page",
  async () => {
    using user = project();
    const server = script("tests/fixtures/upstream.ts", [MODERN]);
    const client = user.save("Paged lists", 0, server);
    assertEquals(
      await stdoutOf(user.deno("run", "-A", client)),
      "echo\npid\nfail\nwait\ncancelled\nask\nchange\ncrash\n",
    );
  },
);

processTest("a handler with the SDK's types compiles and runs", async () => {
  using user = project();
  const server = user.save("The SDK's types");
  await stdoutOf(user.deno("check", server));
  await using client = await connect(user.deno("run", server));
  const params = { name: "review", arguments: { code: "x" } };
  const { messages } = await client.request<Json>("prompts/get", params);
  assertEquals(messages[0].content.text, "Review this code: x");
});

posixTest("the recipe for other channels echoes", "Unix sockets", async () => {
  using user = project();
  const program = user.deno("run", "-A", user.save("Other channels"));
  assertEquals(await stdoutOf(program), "hello\n");
});

/** Runs `code` with the `client` and `call` that a recipe exports. */
async function useRecipe(heading: string, code: string) {
  using user = project();
  const recipe = pathToFileURL(user.save(heading, 0, ourServer()));
  const main = user.write(
    "main.js",
    `import { call, client } from "${recipe}"; ${code}; await client.close();`,
  );
  return await stdoutOf(user.deno("run", "-A", main));
}

processTest(
  "the recipe replaces a server after two timeouts in a row",
  async () => {
    const output = await useRecipe(
      "Replacing a frozen server",
      `
    const first = client.pid;
    for (const _ of [1, 2]) {
      await call("hang", 1).catch(() => {});
      console.log(client.pid === first);
    }
    console.log((await call("pid")).pid === client.pid)`,
    );
    assertEquals(output, "true\nfalse\ntrue\n");
  },
);

processTest(
  "the recipe stops an idle server, and starts it on next use",
  async () => {
    const output = await useRecipe(
      "Stopping an idle server",
      `
    const pids = new Set();
    for (const _ of [1, 2]) {
      pids.add((await call("pid", 1)).pid);
      while (client.pid) await new Promise((resolve) => setTimeout(resolve, 5));
    }
    console.log(pids.size)`,
    );
    assertEquals(output, "2\n");
  },
);
