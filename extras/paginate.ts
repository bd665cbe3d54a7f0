/**
 * Reads every page of a server's tools, prompts, resources or templates.
 *
 * @module
 */

import type { Client, JsonObject, RequestOptions } from "../client.ts";
import type { Tool } from "./_tool_types.ts";

/** The item of each list method. This is the spec's claim: nothing checks it. */
export interface ListItems {
  /** A tool. */
  "tools/list": Tool;
  /** A prompt. */
  "prompts/list": JsonObject & { name: string };
  /** A resource. */
  "resources/list": JsonObject & { name: string; uri: string };
  /** A resource template. */
  "resources/templates/list": JsonObject & {
    name: string;
    uriTemplate: string;
  };
}

/** The member of each method's result that holds its items. */
const MEMBERS = new Map<keyof ListItems, string>([
  ["tools/list", "tools"],
  ["prompts/list", "prompts"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
]);

/**
 * Yields the items of a list method, and requests each page when it is needed.
 * `params` and `options` apply to every request, so a timeout is for one page.
 *
 * @example
 * ```ts
 * import { connect } from "mcp-stdio/client.ts";
 * import { paginate } from "mcp-stdio/extras/paginate.ts";
 *
 * await using client = await connect({ command: "my-server" });
 * for await (const tool of paginate(client, "tools/list")) {
 *   console.log(tool.name);
 * }
 * ```
 *
 * @throws If a request fails, a page is malformed, or a cursor repeats.
 */
export async function* paginate<Method extends keyof ListItems>(
  client: Pick<Client, "request">,
  method: Method,
  params: object = {},
  options?: RequestOptions,
): AsyncGenerator<ListItems[Method], void, undefined> {
  const fail = (problem: string): TypeError =>
    new TypeError(`Cannot paginate "${method}": ${problem}`);
  const member = MEMBERS.get(method);
  if (!member) throw fail(`choose from ${[...MEMBERS.keys()].join(", ")}`);

  const used = new Set("cursor" in params ? [params.cursor] : []);
  while (true) {
    const page = await client.request(method, params, options);
    const { [member]: items, nextCursor: cursor } = page;
    if (!Array.isArray(items)) throw fail(`a page has no "${member}" array`);
    yield* items;

    // A cursor is opaque, so an empty string is one too.
    if (cursor === undefined || cursor === null) return;
    if (typeof cursor !== "string") throw fail('"nextCursor" is not a string');
    if (used.has(cursor)) {
      throw fail(`the server repeated the cursor ${JSON.stringify(cursor)}`);
    }
    used.add(cursor);
    params = { ...params, cursor };
  }
}
