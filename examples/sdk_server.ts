// Typed tools from the official SDK and zod, on this transport.
// deno run examples/sdk_server.ts

import "../guard.ts";
import { McpServer } from "npm:@modelcontextprotocol/server@2.6.0";
import { serveStdio } from "npm:@modelcontextprotocol/server@2.6.0/stdio";
import { z } from "npm:zod@4.6.7";
import { toTransport } from "../extras/sdk.ts";
import { claimStdio } from "../server.ts";

function createServer(): McpServer {
  const server = new McpServer({ name: "calculator", version: "1.0.0" });
  server.registerTool("add", {
    description: "Adds two numbers",
    inputSchema: z.object({ a: z.number(), b: z.number() }),
  }, ({ a, b }) => {
    console.log(`Adding ${a} and ${b}`); // Goes to stderr.
    return { content: [{ type: "text", text: String(a + b) }] };
  });
  return server;
}

// The `transport` option is the whole change from a plain SDK server.
serveStdio(createServer, { transport: toTransport(claimStdio()) });
