// Our client for Node and Bun, on the channel of examples/node_channel.mjs.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { connect } from "../../client.ts";
import { measureOurs, serverCommand } from "./measure.mjs";

await measureOurs(connect, () => {
  const { command, args } = serverCommand;
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  return {
    pid: child.pid,
    readable: Readable.toWeb(child.stdout),
    writable: Writable.toWeb(child.stdin),
    async close() {
      child.stdin.end();
      await exited;
    },
  };
});
