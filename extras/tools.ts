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

import { MODERN } from "../internal/mcp/protocol.ts";
import { isObject, type JsonObject } from "../internal/wire/message.ts";
import { type Report, toError } from "../internal/util/report.ts";
import type { ServerContext } from "../internal/server/api.ts";
import { type Context, type Handler, RpcError } from "../server.ts";
import { cannotDefine, toJsonSchema } from "./_tool_schema.ts";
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
/** What the spec says that a tool's name should be. */
const GOOD_NAME = /^[A-Za-z0-9_.-]{1,128}$/;

/**
 * Defines a tool. `run` returns text, a result, or `input_required`. If it
 * throws, the client gets the message as an `isError` result, and the error goes
 * to the server's `onError`. An `RpcError` stays a protocol error.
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
 * @throws If a schema cannot validate, has no JSON Schema, or does not describe
 * an object.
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
  if (!GOOD_NAME.test(name)) {
    console.warn(
      `mcp-stdio: a host may refuse the tool ${JSON.stringify(name)}: a name ` +
        'should have at most 128 ASCII letters, digits, "_", "-" and "."',
    );
  }
  const listing: Tool = {
    ...members,
    inputSchema: input
      ? toJsonSchema(name, "input", input)
      : { type: "object", properties: {} },
  };
  if (output) listing.outputSchema = toJsonSchema(name, "output", output);

  async function call(params: JsonObject, context: Context): Promise<object> {
    const given = params.arguments ?? {};
    if (!isObject(given)) {
      throw new RpcError(INVALID_PARAMS, '"arguments" must be an object');
    }
    let returned: unknown;
    try {
      const args = input
        ? await input["~standard"].validate(given)
        : { value: {} as Args };
      if (args.issues) {
        return failure(`Invalid arguments for ${name}: ${describe(args)}`);
      }
      returned = await run(args.value, toToolContext(params, context));
    } catch (error) {
      if (error instanceof RpcError || context.signal.aborted) throw error;
      reportOf(context)(error, `the tool "${name}"`);
      return failure(toError(error).message || `The tool ${name} failed`);
    }
    return await toResult(name, returned, output, context.protocolVersion);
  }
  return { listing, call };
}

/**
 * Returns the handlers for `tools/list` and `tools/call`. Pass them to `serve`,
 * or spread them among other handlers. An unknown tool is error -32602.
 *
 * They read the array at each request. To change a server's tools, change the
 * array, and send `notifications/tools/list_changed`.
 *
 * @throws If two tools have the same name.
 */
export function toolHandlers(
  tools: readonly DefinedTool[],
): Record<"tools/list" | "tools/call", Handler> {
  listingsOf(tools); // A mistake shows at the start, and not at the first list.
  return {
    "tools/list": () => ({ tools: listingsOf(tools) }),
    "tools/call": (params: JsonObject, context) => {
      const found = tools.find(({ listing }) => listing.name === params.name);
      if (found) return found.call(params, context);
      throw new RpcError(INVALID_PARAMS, `Unknown tool: ${params.name}`);
    },
  };
}

function listingsOf(tools: readonly DefinedTool[]): Tool[] {
  const byName = new Map<string, Tool>();
  for (const each of tools) {
    if (!each?.listing) {
      throw new TypeError("Cannot serve a tool that tool() did not make");
    }
    const { name } = each.listing;
    if (byName.has(name)) {
      throw cannotDefine(name, "two tools have that name; rename one of them");
    }
    byName.set(name, each.listing);
  }
  return [...byName.values()];
}

/** A context that `serve` did not make, as over HTTP, has no `onError`. */
function reportOf(context: Context): Report {
  return (context as Partial<ServerContext>).report ??
    ((error, origin) => console.error(`mcp-stdio: ${origin} failed:`, error));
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
  revision: string,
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
  return withStructured(result, structuredContent, revision);
}

/** Adds a structured value to a result, in the forms that the client can read. */
function withStructured(
  result: JsonObject,
  value: unknown,
  revision: string,
): object {
  if (revision >= MODERN || isJsonObject(value)) {
    // Clients before 2025-06-18, and many models, read only the content.
    const content = result.content ?? text(JSON.stringify(value)).content;
    return { ...result, content, structuredContent: value };
  }
  // A legacy client rejects any other value, so it gets only the text.
  const { structuredContent: _, ...rest } = result;
  const json = JSON.stringify(value);
  const content = Array.isArray(rest.content) ? [...rest.content] : [];
  if (!content.some((block) => block?.text === json)) {
    content.push({ type: "text", text: json });
  }
  return { ...rest, content };
}

/** Whether a value is sent as an object. A `Date`, for one, is not. */
function isJsonObject(value: unknown): boolean {
  if (!isObject(value)) return false;
  return typeof value.toJSON !== "function" || isObject(value.toJSON());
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
