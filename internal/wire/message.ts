// One JSON-RPC message: its types, the rules of its envelope, and its JSON text.
//
// Only the envelope is checked. Params and results belong to the application.

import { exactJson, parseLossless, stringify } from "./json.ts";

/** A JSON object whose members have not been checked. */
export type JsonObject = Record<string, unknown>;

/** A string or a safe integer. `1` and `"1"` are different ids. */
export type RequestId = string | number;

/** A message that expects no response. */
export interface NotificationMessage {
  /** The JSON-RPC version. */
  jsonrpc: "2.0";
  /** The method's name, such as `tools/call`. */
  method: string;
  /** The method's arguments. */
  params?: JsonObject;
}

/** A message that expects one response. */
export interface RequestMessage extends NotificationMessage {
  /** The id that the response will carry. */
  id: RequestId;
}

/** The response to a request that succeeded. */
export interface ResultMessage {
  /** The JSON-RPC version. */
  jsonrpc: "2.0";
  /** The request's id. */
  id: RequestId;
  /** What the method returned. */
  result: JsonObject;
}

/** The response to a request that failed. */
export interface ErrorMessage {
  /** The JSON-RPC version. */
  jsonrpc: "2.0";
  /** The request's id, absent if it could not be read. */
  id?: RequestId;
  /** What went wrong. */
  error: { code: number; message: string; data?: unknown };
}

export type ResponseMessage = ResultMessage | ErrorMessage;

/** What one line on the wire holds. */
export type Message =
  | RequestMessage
  | NotificationMessage
  | ResultMessage
  | ErrorMessage;

/** Whether `value` is what JSON calls an object. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const EMPTY: Readonly<JsonObject> = Object.freeze({});

/** Returns `value` if it is an object, and otherwise an empty one. */
export function asObject(value: unknown): Readonly<JsonObject> {
  return isObject(value) ? value : EMPTY;
}

/** Whether `value` is an id that survives `JSON.parse` unchanged. */
export function isId(value: unknown): value is RequestId {
  return typeof value === "string" || Number.isSafeInteger(value);
}

/** Checks an option that is a size, a count or a time. Infinity is allowed. */
export function checkLimit(name: string, value: number, least = 0): number {
  if (typeof value === "number" && value >= least) return value;
  throw new RangeError(
    `Cannot use ${value} as ${name}: it must be a number, ${least} or more`,
  );
}

// The envelope

export const EMPTY_PROBLEM = 'it has no "method", "result" or "error"';

/** The first rule of JSON-RPC, as MCP narrows it, that `value` breaks. */
export function problemWith(value: unknown): string | undefined {
  if (!isObject(value)) return "it is not a JSON object";
  const { jsonrpc, id, method, params, result, error } = value;
  if (jsonrpc !== "2.0") return '"jsonrpc" must be "2.0"';
  if (id !== undefined && !isId(id) && !exactJson.isRawJSON(id)) {
    return '"id" must be a string or a safe integer';
  }
  if (method !== undefined) {
    if (typeof method !== "string") return '"method" must be a string';
    if (params === undefined || isPayload(params)) return undefined;
    return '"params" must be an object';
  }
  if (result !== undefined) {
    if (error !== undefined) return 'it has both "result" and "error"';
    if (id === undefined) return 'a result must have an "id"';
    return isPayload(result) ? undefined : '"result" must be an object';
  }
  if (error === undefined) return EMPTY_PROBLEM;
  const isError = isPayload(error) && Number.isInteger(error.code) &&
    typeof error.message === "string";
  return isError ? undefined : '"error" must have a "code" and a "message"';
}

/** An object that is still an object as JSON. A Date is not. */
function isPayload(value: unknown): value is JsonObject {
  return isObject(value) && typeof value.toJSON !== "function";
}

/** Checks that a user's value can be sent as params or as a result. */
export function toPayload(value: unknown, role: string): JsonObject {
  const tag = Object.prototype.toString.call(value); // A Map would be sent as {}.
  if (tag === "[object Object]" && isPayload(value)) return value;
  const found = tag === "[object Object]"
    ? "an object with toJSON"
    : tag.slice(8, -1);
  throw new TypeError(
    `Cannot send ${role}: it is ${found}, not a plain object`,
  );
}

/** Like `toPayload`, for params, which may be absent. */
export function toParams(params: unknown): JsonObject | undefined {
  return params === undefined ? undefined : toPayload(params, "params");
}

/** Copies a payload as it would be sent now, for one that must be sent later. */
export function snapshot(payload: JsonObject): JsonObject {
  return parseLossless(stringify(payload));
}

// JSON text

/** Returns a message's line, with no newline. Throws if it can have none. */
export function formatMessage(message: Message): string {
  const problem = problemWith(message);
  if (problem) throw new TypeError(`Cannot encode message: ${problem}`);
  let json = stringify(message);
  // That has escaped LF and CR. Some readers also end a line at these two.
  if (json.includes("\u2028")) json = json.replaceAll("\u2028", "\\u2028");
  if (json.includes("\u2029")) json = json.replaceAll("\u2029", "\\u2029");
  // It has also escaped each half of a cut emoji, which strict parsers refuse.
  if (!json.includes("\\ud")) return json;
  return json.replace(
    /\\(?:\\|ud[89a-f]..)/g,
    (escape) => escape === "\\\\" ? escape : "\uFFFD",
  );
}
