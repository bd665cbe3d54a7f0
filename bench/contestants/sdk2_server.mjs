import { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { echo, info } from "./echo.mjs";

const server = new Server(info, { capabilities: { tools: {} } });
server.setRequestHandler("tools/call", ({ params }) => echo(params));
await server.connect(new StdioServerTransport());
