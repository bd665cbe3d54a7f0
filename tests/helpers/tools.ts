// Typed tools in memory, under our client.

import {
  type CallToolResult,
  type DefinedTool,
  type Tool,
  toolHandlers,
} from "../../extras/tools.ts";
import type { ConnectOptions, RequestOptions } from "../../mod.ts";
import { clientAndServer } from "./in_memory.ts";
import { MODERN } from "./messages.ts";

export async function serving(
  tools: DefinedTool[],
  era = MODERN,
  options: ConnectOptions = {},
) {
  const handlers = toolHandlers(tools);
  const pair = await clientAndServer(era, { handlers }, options);
  return {
    ...pair,
    list: async () =>
      (await pair.client.request<{ tools: Tool[] }>("tools/list")).tools,
    call: (name: string, args?: unknown, options?: RequestOptions) =>
      pair.client.request<CallToolResult>(
        "tools/call",
        { name, arguments: args },
        options,
      ),
  };
}
