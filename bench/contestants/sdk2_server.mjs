import { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { callTool, info, listTools } from "./tools.mjs";

const server = new Server(info, { capabilities: { tools: {} } });
server.setRequestHandler("tools/call", ({ params }) => callTool(params));
server.setRequestHandler("tools/list", listTools);
await server.connect(new StdioServerTransport());
