import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { measureTransport } from "./measure.mjs";

await measureTransport((command) => new StdioClientTransport(command));
