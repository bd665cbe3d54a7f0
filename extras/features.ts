/**
 * A whole server with types: tools, resources and prompts, and the handlers that
 * serve them. It has no dependency; bring any Standard Schema library that can
 * produce JSON Schema, such as zod or ArkType.
 *
 * @module
 */

import { asObject, type JsonObject } from "../internal/wire/message.ts";
import type { Context, Handler } from "../server.ts";
import { complete } from "./features/completion.ts";
import { invalidParams } from "./features/errors.ts";
import { checked, findByName, listHandler } from "./features/lists.ts";
import type { DefinedPrompt } from "./features/prompt.ts";
import { type DefinedResource, resourceNotFound } from "./features/resource.ts";
import type { DefinedTool } from "./features/tool_types.ts";

export type { Completer } from "./features/completion.ts";
export { prompt, type PromptDefinition } from "./features/prompt.ts";
export { resource, type ResourceDefinition } from "./features/resource.ts";
export * from "./tools.ts";

/** What `tool`, `resource` or `prompt` returns. */
export type Feature = DefinedTool | DefinedResource | DefinedPrompt;

/**
 * Returns the handlers that list, call, read, get and complete `features`. They
 * imply only the capabilities that the array uses now. For a kind that comes
 * only later, give `serve` these handlers as they are, and its `capabilities`.
 *
 * They read the array at each request. To change what a server offers, change
 * the array, and send the `list_changed` notification of that kind.
 *
 * @example
 * ```ts
 * import { handlersFor, prompt, tool } from "mcp-stdio/extras/features.ts";
 * import { serve } from "mcp-stdio/server.ts";
 *
 * const handlers = handlersFor([
 *   tool({ name: "now", run: () => Date() }),
 *   prompt({ name: "plan", get: () => "Plan the rest of my day." }),
 * ]);
 * serve({ info: { name: "clock", version: "1.0.0" }, handlers });
 * ```
 *
 * @throws If two items of one list have the same name or URI.
 */
export function handlersFor(
  features: readonly Feature[],
): Record<string, Handler> {
  const tools = (): DefinedTool[] =>
    checked(features).filter((each) => "call" in each);
  const prompts = (): DefinedPrompt[] =>
    checked(features).filter((each) => "get" in each);
  const readable = (): DefinedResource[] =>
    checked(features).filter((each) => "read" in each);
  const fixed = (): DefinedResource[] =>
    readable().filter(({ listing }) => listing.uri);
  const templates = (): DefinedResource[] =>
    readable().filter(({ listing }) => !listing.uri);

  const handlers: Record<string, Handler> = {};
  /** `serve` implies a capability only from a handler that it can enumerate. */
  function add(enumerable: boolean, group: Record<string, Handler>): void {
    for (const [method, handler] of Object.entries(group)) {
      handlers[method] = handler;
      Object.defineProperty(handlers, method, { enumerable });
    }
  }

  add(tools().length > 0, {
    "tools/list": listHandler("tool", "tools", tools),
    "tools/call": (params: JsonObject, context: Context) =>
      findByName("tool", tools(), params.name).call(params, context),
  });
  add(prompts().length > 0, {
    "prompts/list": listHandler("prompt", "prompts", prompts),
    "prompts/get": (params: JsonObject, context: Context) =>
      findByName("prompt", prompts(), params.name).get(params, context),
  });
  add(readable().length > 0, {
    "resources/list": listHandler("resource", "resources", fixed),
    "resources/templates/list": listHandler(
      "resource",
      "resourceTemplates",
      templates,
    ),
    // A fixed URI comes before a template that it also fits.
    "resources/read": ({ uri }: JsonObject, context: Context) =>
      read([...fixed(), ...templates()], uri, context),
  });
  const completers = [...prompts(), ...templates()]
    .flatMap((each) => [...each.completers.values()]);
  add(completers.some(Boolean), {
    "completion/complete": (params: JsonObject, context: Context) => {
      const { completers } = findByRef(prompts(), readable(), params.ref);
      return complete(completers, params, context);
    },
  });
  return handlers;
}

function read(
  resources: DefinedResource[],
  uri: unknown,
  context: Context,
): Promise<object> {
  if (typeof uri !== "string") throw invalidParams('"uri" must be a string');
  for (const each of resources) {
    const result = each.read(uri, context);
    if (result) return result;
  }
  throw resourceNotFound(uri);
}

/** Returns what the `ref` of a completion request names. */
function findByRef(
  prompts: DefinedPrompt[],
  resources: DefinedResource[],
  ref: unknown,
): DefinedPrompt | DefinedResource {
  const { type, name, uri } = asObject(ref);
  if (type === "ref/prompt") return findByName("prompt", prompts, name);
  if (type !== "ref/resource" || typeof uri !== "string") {
    throw invalidParams('"ref" must name a prompt or a resource template');
  }
  const found = resources.find(({ listing }) =>
    (listing.uri ?? listing.uriTemplate) === uri
  );
  if (found) return found;
  throw invalidParams(`Unknown resource template: ${uri}`);
}
