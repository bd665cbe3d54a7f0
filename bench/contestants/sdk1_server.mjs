import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import {
  CallToolRequestSchema,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { callTool, info, listTools } from "./tools.mjs";

const server = new Server(info, { capabilities: { tools: {} } });
server.setRequestHandler(
  CallToolRequestSchema,
  ({ params }) => callTool(params),
);
server.setRequestHandler(ListToolsRequestSchema, listTools);
await server.connect(new StdioServerTransport());
