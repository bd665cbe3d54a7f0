import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { measureClient } from "./measure.mjs";

await measureClient(
  (info) => new Client(info),
  (command) => new StdioClientTransport(command),
);
