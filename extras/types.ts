/**
 * Types for payloads, keyed by method. They are the official SDK's, so a type
 * check downloads that package. None of its code runs, and nothing checks a
 * payload at run time.
 *
 * @example
 * ```ts
 * import type { Handlers, TypedClient } from "mcp-stdio/extras/types.ts";
 * import { connect } from "mcp-stdio/client.ts";
 *
 * const handlers: Handlers = {
 *   "resources/read": ({ uri }) => ({ contents: [{ uri, text: "" }] }),
 * };
 * const client: TypedClient = await connect({ command: "my-server" });
 * const { tools } = await client.request("tools/list");
 * ```
 *
 * @module
 */

import type {
  HandlerResultTypeMap,
  RequestTypeMap,
  ResultTypeMap,
} from "npm:@modelcontextprotocol/server@2.6.0";
import type { Client, RequestOptions } from "../client.ts";
import type { Context } from "../server.ts";

/**
 * What a server may ask of a client.
 *
 * @internal
 */
type QuestionMethod =
  | "elicitation/create"
  | "sampling/createMessage"
  | "roots/list";

/**
 * What a client may ask of a server.
 *
 * @internal
 */
type ServerMethod = Exclude<keyof ResultTypeMap, QuestionMethod>;

/**
 * What `serve` handles itself, and takes no handler for.
 *
 * @internal
 */
type BuiltInMethod =
  | "server/discover"
  | "subscriptions/listen"
  | "initialize"
  | "ping"
  | "resources/subscribe"
  | "resources/unsubscribe";

/** @internal */
type Params<Method extends keyof RequestTypeMap> =
  RequestTypeMap[Method]["params"];

/** @internal */
type Result<Method extends keyof ResultTypeMap> = ResultTypeMap[Method];

/**
 * What a later input round adds to a request's params.
 *
 * @internal
 */
type Input<Method> = Method extends
  "tools/call" | "prompts/get" | "resources/read" ? {
    inputResponses?: Record<string, ResultTypeMap[QuestionMethod]>;
    requestState?: string;
  }
  : unknown;

/** @internal */
type Table<Methods extends keyof ResultTypeMap, Second> = {
  [Method in Methods]?: (
    params: NonNullable<Params<Method>> & Input<Method>,
    context: Second,
  ) => HandlerResultTypeMap[Method] | Promise<HandlerResultTypeMap[Method]>;
};

/** The `handlers` of `serve`. To add a method of your own, spread them. */
export type Handlers = Table<Exclude<ServerMethod, BuiltInMethod>, Context>;

/** The `handlers` of `connect`, which respond to a server's questions. */
export type ClientHandlers = Table<QuestionMethod, { signal: AbortSignal }>;

/** A `Client` whose `request` knows the params and the result of each method. */
export interface TypedClient extends Omit<Client, "request"> {
  /** Sends a request of the spec, and returns its result. */
  request<Method extends ServerMethod>(
    method: Method,
    ...rest: undefined extends Params<Method>
      ? [params?: Params<Method>, options?: RequestOptions]
      : [params: Params<Method> & Input<Method>, options?: RequestOptions]
  ): Promise<Result<Method>>;
}
