/**
 * Typed tools: the handlers for `tools/list` and `tools/call`, made from
 * schemas and functions. It has no dependency; bring any Standard Schema
 * library that can produce JSON Schema, such as zod or ArkType.
 *
 * An error that a model can fix, such as a bad argument, is a result with
 * `isError`. An error in the request or in the server is a protocol error.
 *
 * @module
 */

import { isObject, type JsonObject } from "../internal/message.ts";
import { toError } from "../internal/report.ts";
import { type Context, type Handler, RpcError } from "../server.ts";
import type {
  CallToolResult,
  DefinedTool,
  Schema,
  Tool,
  ToolContext,
  ToolDefinition,
  Validation,
} from "./_tool_types.ts";

export type * from "./_tool_types.ts";

const INVALID_PARAMS = -32602;

/**
 * Defines a tool. `run` returns text, a result, or `input_required`. If it
 * throws, the client gets the message as an `isError` result; an `RpcError`
 * stays a protocol error.
 *
 * @example
 * ```ts
 * import { tool, toolHandlers } from "mcp-stdio/extras/tools.ts";
 * import { serve } from "mcp-stdio/server.ts";
 * import { z } from "npm:zod@4.6.7";
 *
 * const shout = tool({
 *   name: "shout",
 *   description: "Repeats a text in capitals",
 *   input: z.object({ text: z.string() }),
 *   run: ({ text }) => text.toUpperCase(),
 * });
 * const info = { name: "shouter", version: "1.0.0" };
 * serve({ info, handlers: toolHandlers([shout]) });
 * ```
 *
 * @throws If a schema has no JSON Schema, or does not describe an object.
 */
export function tool<Args = Record<string, never>, Structured = never>(
  definition: ToolDefinition<Args, Structured>,
): DefinedTool {
  const { input, output, run, ...members } = definition;
  const { name } = members;
  if (typeof name !== "string" || !name || typeof run !== "function") {
    throw cannotDefine(name, 'it needs a "name" and a "run" function');
  }
  if ("inputSchema" in members || "outputSchema" in members) {
    throw cannotDefine(name, 'pass its schemas as "input" and "output"');
  }
  const listing: Tool = {
    ...members,
    inputSchema: input
      ? toJsonSchema(name, "input", input)
      : { type: "object", properties: {} },
  };
  if (output) listing.outputSchema = toJsonSchema(name, "output", output);

  async function call(params: JsonObject, context: Context): Promise<object> {
    let returned: unknown;
    try {
      const args = input
        ? await input["~standard"].validate(params.arguments ?? {})
        : { value: {} as Args };
      if (args.issues) {
        return failure(`Invalid arguments for ${name}: ${describe(args)}`);
      }
      returned = await run(args.value, toToolContext(params, context));
    } catch (error) {
      if (error instanceof RpcError || context.signal.aborted) throw error;
      return failure(toError(error).message || `The tool ${name} failed`);
    }
    return await toResult(name, returned, output);
  }
  return { listing, call };
}

/**
 * Returns the handlers for `tools/list` and `tools/call`. Pass them to `serve`,
 * or spread them among other handlers. An unknown tool is error -32602.
 *
 * @throws If two tools have the same name.
 */
export function toolHandlers(
  tools: readonly DefinedTool[],
): Record<"tools/list" | "tools/call", Handler> {
  const byName = new Map<unknown, DefinedTool>();
  for (const each of tools) {
    if (!each?.listing) {
      throw new TypeError("Cannot serve a tool that tool() did not make");
    }
    const { name } = each.listing;
    if (byName.has(name)) {
      throw cannotDefine(name, "two tools have that name; rename one of them");
    }
    byName.set(name, each);
  }
  const listings = tools.map(({ listing }) => listing);
  return {
    "tools/list": () => ({ tools: listings }),
    "tools/call": (params: JsonObject, context) => {
      const found = byName.get(params.name);
      if (found) return found.call(params, context);
      throw new RpcError(INVALID_PARAMS, `Unknown tool: ${params.name}`);
    },
  };
}

function toJsonSchema(
  name: string,
  role: "input" | "output",
  schema: Schema,
): JsonObject {
  const converter = schema["~standard"]?.jsonSchema;
  if (!converter) {
    const problem = `"${role}" is not a Standard Schema with a JSON Schema; ` +
      "use z.object({ ... }) of zod 4.2 or later, an ArkType type, or " +
      "Valibot's toStandardJsonSchema(schema)";
    throw cannotDefine(name, problem);
  }
  let json: JsonObject;
  try {
    json = converter[role]({ target: "draft-2020-12" });
  } catch (cause) {
    const problem = `"${role}" has no JSON Schema; use only types that JSON ` +
      `has, such as a string for a date: ${toError(cause).message}`;
    throw cannotDefine(name, problem, { cause });
  }
  // Only 2026-07-28 allows another type of output, and a client of an older
  // revision may reject the whole list for it.
  if (describesObject(json, json)) return { ...json, type: "object" };
  const problem = `"${role}" does not describe an object; wrap it in one, ` +
    "as in z.object({ value: ... })";
  throw cannotDefine(name, problem);
}

/** A union of objects, or a reference to one, has no `type` of its own. */
function describesObject(schema: unknown, root: JsonObject): boolean {
  if (!isObject(schema)) return false;
  if (schema.type !== undefined) return schema.type === "object";
  if (typeof schema.$ref === "string" && isObject(root.$defs)) {
    const target = root.$defs[schema.$ref.replace("#/$defs/", "")];
    return describesObject(target, root);
  }
  const parts = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  return Array.isArray(parts) &&
    parts.every((part) => describesObject(part, root));
}

function toToolContext(params: JsonObject, context: Context): ToolContext {
  const inputResponses = params.inputResponses ?? undefined;
  const requestState = params.requestState ?? undefined;
  if (inputResponses !== undefined && !isObjectOfObjects(inputResponses)) {
    const problem = '"inputResponses" must be an object of objects';
    throw new RpcError(INVALID_PARAMS, problem);
  }
  if (requestState !== undefined && typeof requestState !== "string") {
    throw new RpcError(INVALID_PARAMS, '"requestState" must be a string');
  }
  return { ...context, inputResponses, requestState };
}

function isObjectOfObjects(
  value: unknown,
): value is Record<string, JsonObject> {
  return isObject(value) && Object.values(value).every(isObject);
}

/** Completes what `run` returned. It throws for a bug in the tool. */
async function toResult(
  name: string,
  returned: unknown,
  output: Schema | undefined,
): Promise<object> {
  const invalid = (problem: string): TypeError =>
    new TypeError(`Invalid result of tool "${name}": ${problem}`);
  const result = typeof returned === "string" ? text(returned) : returned;
  if (!isObject(result)) throw invalid("it is neither text nor an object");
  if (result.resultType === "input_required") return result;

  let { structuredContent } = result;
  if (output && !result.isError) {
    if (structuredContent === undefined) {
      throw invalid('it has no structuredContent, which "output" requires');
    }
    const parsed = await output["~standard"].validate(structuredContent);
    if (parsed.issues) throw invalid(describe(parsed));
    structuredContent = parsed.value;
  }
  if (structuredContent === undefined) {
    if (Array.isArray(result.content)) return result;
    throw invalid("it has neither a content array nor structuredContent");
  }
  // Clients before 2025-06-18, and many models, read only the content.
  const content = result.content ??
    text(JSON.stringify(structuredContent)).content;
  return { ...result, content, structuredContent };
}

/** Lists a failed validation's issues, each after the path of its value. */
function describe({ issues = [] }: Validation<unknown>): string {
  return Array.from(issues, ({ message, path = [] }) => {
    const keys = Array.from(
      path,
      (step) => String(typeof step === "object" ? step.key : step),
    );
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  }).join("; ");
}

function text(text: string): CallToolResult {
  return { content: [{ type: "text", text }] };
}

function failure(message: string): CallToolResult {
  return { ...text(message), isError: true };
}

function cannotDefine(
  name: unknown,
  problem: string,
  options?: ErrorOptions,
): TypeError {
  return new TypeError(`Cannot define tool "${name}": ${problem}`, options);
}
