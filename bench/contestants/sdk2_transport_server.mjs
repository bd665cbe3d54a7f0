import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { serveTransport } from "./tools.mjs";

await serveTransport(new StdioServerTransport());
