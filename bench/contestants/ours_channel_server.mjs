// Our server for Node and Bun, on the channel that docs/platforms.md gives.

import process from "node:process";
import { Readable, Writable } from "node:stream";
import { serve } from "../../server.ts";
import { callTool, info, listTools } from "./tools.mjs";

serve({
  info,
  handlers: { "tools/call": callTool, "tools/list": listTools },
  channel: {
    readable: Readable.toWeb(process.stdin),
    writable: Writable.toWeb(process.stdout),
  },
});
