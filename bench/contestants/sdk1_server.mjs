import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { echo, info } from "./echo.mjs";

const server = new Server(info, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, ({ params }) => echo(params));
await server.connect(new StdioServerTransport());
