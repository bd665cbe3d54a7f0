// A client for Node or Bun, where the library cannot launch a server. It starts
// the command in its arguments itself, and lists that server's tools.
// node examples/node_channel.mjs deno run examples/server.ts

import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { Readable, Writable } from "node:stream";
import { connect } from "../client.ts";

async function openChannel(program, ...args) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn"); // Rejects if the program cannot be started.
  const exited = once(child, "exit");
  return {
    readable: Readable.toWeb(child.stdout),
    writable: Writable.toWeb(child.stdin),
    async close() {
      child.stdin.end();
      const term = setTimeout(() => child.kill("SIGTERM"), 2000);
      const kill = setTimeout(() => child.kill("SIGKILL"), 4000);
      await exited;
      clearTimeout(term);
      clearTimeout(kill);
      child.stdout.destroy(); // A descendant may still hold it open.
    },
  };
}

const client = await connect(() => openChannel(...process.argv.slice(2)));
try {
  const { tools } = await client.request("tools/list");
  for (const { name } of tools) console.log(name);
} finally {
  await client.close();
}
