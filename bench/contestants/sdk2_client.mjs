import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { measureClient } from "./measure.mjs";

await measureClient(
  (info) => new Client(info),
  (command) => new StdioClientTransport(command),
);
