/**
 * Typed tools: the part of `features.ts` that a server with only tools needs.
 * It has no dependency; bring any Standard Schema library that can produce JSON
 * Schema, such as zod or ArkType.
 *
 * @module
 */

import type { Context, Handler, JsonObject } from "../server.ts";
import { checked, findByName, listHandler } from "./features/lists.ts";
import type { DefinedTool } from "./features/tool_types.ts";

export { tool } from "./features/tool.ts";
export type * from "./features/tool_types.ts";

/**
 * Returns the handlers for `tools/list` and `tools/call`. Pass them to `serve`,
 * or spread them among other handlers. An unknown tool or cursor is error -32602.
 *
 * They read the array at each request. To change a server's tools, change the
 * array, and send `notifications/tools/list_changed`.
 *
 * @throws If two tools have the same name.
 */
export function toolHandlers(
  tools: readonly DefinedTool[],
): Record<"tools/list" | "tools/call", Handler> {
  return {
    "tools/list": listHandler("tool", "tools", () => checked(tools)),
    "tools/call": (params: JsonObject, context: Context) =>
      findByName("tool", tools, params.name).call(params, context),
  };
}
