// The library as others get it: by URL, from git, and as a tarball.

import { assert, assertEquals } from "@std/assert";
import { pathToFileURL } from "node:url";
import {
  copyLibrary,
  type Folder,
  installTarball,
  parseLines,
  path,
  processTest,
  request,
  run,
  succeed,
  tempFolder,
} from "./helpers.ts";

/** Runs a client and a server that import the library from `base`. */
async function converse(
  folder: Folder,
  base: (name: string) => string,
  flags: string[] = [],
) {
  folder.write(
    "app/server.ts",
    `
    import "${base("guard")}";
    import { serve } from "${base("server")}";
    console.log("noise");
    serve({ info: { name: "a", version: "1" }, handlers: { hello: () => ({ text: "world" }) } });`,
  );
  folder.write(
    "app/client.ts",
    `
    import { connect } from "${base("client")}";
    const args = ["run", ...Deno.args, "server.ts"];
    await using client = await connect({ command: Deno.execPath(), args }, { onError: console.log });
    console.log((await client.request("hello")).text);`,
  );
  const args = [
    "run",
    "--check",
    "--allow-run",
    "--allow-env",
    ...flags,
    "client.ts",
    ...flags,
  ];
  assertEquals(
    await succeed(`${folder.path}/app`, Deno.execPath(), ...args),
    "world\n",
  );
}

processTest(
  "client, server and tools work by URL, from a folder with no deno.json",
  async () => {
    using folder = tempFolder();
    const options = { hostname: "127.0.0.1", port: 0, onListen() {} };
    await using site = Deno.serve(
      options,
      async ({ url }) =>
        new Response(
          await Deno.readFile(path(new URL(url).pathname.slice(1))),
          {
            headers: { "content-type": "application/typescript" },
          },
        ),
    );
    const host = `127.0.0.1:${site.addr.port}`;
    const flags = [`--allow-import=${host}`, `--reload=http://${host}`];
    await converse(folder, (name) => `http://${host}/${name}.ts`, flags);

    // An empty cache and one allowed host: a tool that needed a download would fail.
    const server = ["--", Deno.execPath(), "run", ...flags, "server.ts"];
    for (
      const [tool, ...args] of [
        ["call", "hello"],
        ["tap", "--out", "capture"],
        ["check", "--json"],
      ]
    ) {
      const { code, stdout, stderr } = await run({
        command: Deno.execPath(),
        args: [
          "run",
          "--no-npm",
          "--allow-run",
          "--allow-read",
          "--allow-write",
          ...flags,
          `http://${host}/tools/${tool}.ts`,
          ...args,
          ...server,
        ],
        cwd: `${folder.path}/app`,
        env: { DENO_DIR: `${folder.path}/cache` },
      }, request(1, "hello"));
      assert(code === 0, stderr);
      assert(JSON.parse(stdout), stdout);
    }
    assertEquals(
      parseLines(Deno.readTextFileSync(`${folder.path}/app/capture`))[0].v,
      1,
    );
  },
);

processTest("client and server work from a clone of a git URL", async () => {
  using folder = tempFolder();
  const origin = copyLibrary(folder, "origin");
  await succeed(origin, "git", "init");
  await succeed(origin, "git", "add", ".");
  await succeed(
    origin,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgsign=false",
    "commit",
    "-m",
    "All",
  );
  await succeed(
    folder.path,
    "git",
    "clone",
    pathToFileURL(origin).href,
    "clone",
  );
  await converse(folder, (name) => `../clone/${name}.ts`);
}, ["git"]);

processTest(
  "client and server work from a tarball, and its framer runs under Node",
  async () => {
    using folder = tempFolder();

    const config = JSON.parse(Deno.readTextFileSync(path("deno.json")));
    assertEquals(Object.keys(config.exports), [
      ".",
      "./framing",
      "./client",
      "./server",
      "./guard",
      "./guard-fd",
      "./sdk",
      "./config",
      "./tools",
      "./paginate",
    ]);
    const installed = await installTarball(folder);
    // Slow types would have left the declarations out.
    assert(Deno.statSync(`${installed}/client.d.ts`).isFile);
    await converse(folder, (name) => `${config.name}/${name}`);

    folder.write(
      "app/framer.js",
      `
    import { MessageDecoderStream, MessageEncoderStream } from "${config.name}/framing";
    const { readable, writable } = new MessageEncoderStream();
    writable.getWriter().write({ jsonrpc: "2.0", method: "é" });
    const { value } = await readable.pipeThrough(new MessageDecoderStream()).getReader().read();
    console.log(value.message.method);`,
    );
    assertEquals(
      await succeed(`${folder.path}/app`, "node", "framer.js"),
      "é\n",
    );
  },
  ["node", "tar"],
);
