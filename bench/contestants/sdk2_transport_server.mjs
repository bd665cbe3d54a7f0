import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { serveTransport } from "./echo.mjs";

await serveTransport(new StdioServerTransport());
