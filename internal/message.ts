// One JSON-RPC message: its types, the rules of its envelope, its JSON text,
// and what can still be read from text that is not a message.
//
// Only the envelope is checked. Params and results belong to the application.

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

/** Some serializers write null for a member that is absent. */
export function dropNullMembers(value: unknown): void {
  if (!isObject(value)) return;
  if (value.params === null) delete value.params;
  if (value.error === null && value.result !== undefined) delete value.error;
  if (isObject(value.error)) {
    if (value.result === null) delete value.result;
    if (value.id === null) delete value.id;
  }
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

// JSON text

/** Returns a message's line, with no newline. Throws if it can have none. */
export function formatMessage(message: Message): string {
  const problem = problemWith(message);
  if (problem) throw new TypeError(`Cannot encode message: ${problem}`);
  let json = JSON.stringify(message);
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

/** The part of `JSON` that reads and writes a number's exact digits. */
const exactJson = JSON as unknown as {
  rawJSON(digits: string): RequestId;
  isRawJSON(value: unknown): boolean;
  parse(
    text: string,
    reviver: (key: string, value: unknown, at: { source?: string }) => unknown,
  ): JsonObject;
};

/** Whether `value` is an integer that `JSON.parse` may have rounded. */
export function isRounded(value: unknown): boolean {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

/** Parses an object, with each integer past 2^53 as a string of its digits. */
export function parseExactly(json: string): JsonObject {
  return exactJson.parse(
    json,
    (_, value, { source = "" }) =>
      isRounded(value) && /^-?\d+$/.test(source) ? source : value,
  );
}

/** Returns an id that is written as the number with these digits. */
export function exactId(digits: string): RequestId {
  return exactJson.rawJSON(digits);
}

export const TOO_DEEP: unique symbol = Symbol("too deep");
/** On a longer line of `[`, `JSON.parse` could spend gigabytes. */
const SAFE_TO_PARSE = 2 * 1024 * 1024;

/** Returns the value of JSON text, `TOO_DEEP`, or undefined if it is not JSON. */
export function parseJson(json: string, maxDepth: number): unknown {
  if (json.length <= 2 * maxDepth) return tryParse(json); // Two brackets a level.
  if (json.length >= SAFE_TO_PARSE) {
    return nestsDeeperThan(maxDepth, json) ? TOO_DEEP : tryParse(json);
  }
  // Fast path, which gains 5% on a long text: a value's depth is found faster
  // than its text's, where every escaped quote is a stop.
  const value = tryParse(json);
  if (value && hasDepthWithin(Math.min(maxDepth, 100), value)) return value;
  return nestsDeeperThan(maxDepth, json) ? TOO_DEEP : value;
}

/** Returns the value of JSON text, or undefined if it is not JSON. */
export function tryParse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function hasDepthWithin(limit: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (limit < 1) return false;
  if (Array.isArray(value)) {
    return value.every((item) => hasDepthWithin(limit - 1, item));
  }
  for (const key in value) {
    if (!hasDepthWithin(limit - 1, (value as JsonObject)[key])) return false;
  }
  return true;
}

function nestsDeeperThan(limit: number, line: string): boolean {
  let depth = 0;
  for (let index = 0; index < line.length; index++) {
    const char = line[index];
    if (char === '"') index = endOfString(line, index);
    else if (char === "}" || char === "]") depth--;
    else if ((char === "{" || char === "[") && ++depth > limit) return true;
  }
  return false;
}

function endOfString(line: string, start: number): number {
  let end = line.indexOf('"', start + 1);
  while (end !== -1 && isEscaped(line, end)) end = line.indexOf('"', end + 1);
  return end === -1 ? line.length : end;
}

/** Whether an odd number of backslashes stands before `text[index]`. */
function isEscaped(text: string, index: number): boolean {
  let start = index;
  while (text[start - 1] === "\\") start--;
  return (index - start) % 2 === 1;
}

// Text that is not a message

/** What a bad line says about itself, so that the right request can fail. */
export interface Envelope {
  id?: RequestId;
  isResponse: boolean;
}

/** The envelope of a parsed value, valid or not. */
export function envelopeOf(value: unknown): Envelope {
  if (!isObject(value)) return { isResponse: false };
  // A JSON log may have an "id" and an "error" too, but among other members.
  const isRpc = "jsonrpc" in value ||
    Object.keys(value).every((key) => ["id", "result", "error"].includes(key));
  const hasOutcome = "result" in value || "error" in value;
  return {
    id: isId(value.id) ? value.id : undefined,
    isResponse: isRpc && hasOutcome && !("method" in value),
  };
}

/** How much of each end of a line `guessEnvelope` searches. */
export const EDGE_LENGTH = 1024;

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const PLAIN = String.raw`${STRING}|[-+.\w]+`;
const MEMBER = String.raw`\s*${STRING}\s*:\s*(?:${PLAIN})\s*`;
/** The plain members that open an object, and the key that follows them. */
const OPENING = new RegExp(
  String.raw`^\s*\{((?:${MEMBER}[,}])*)\s*(${STRING})?`,
);
/** The plain members that close an object. */
const CLOSING = new RegExp(String.raw`((?:,${MEMBER})+)\}\s*$`);
const KEY_AND_VALUE = new RegExp(String.raw`(${STRING})\s*:\s*(${PLAIN})`, "g");

/**
 * The envelope of a line that cannot be parsed, from its start and, if it is
 * whole, its end. An id counts only where it is certainly the top-level one:
 * before the first nested value, or after the last.
 */
export function guessEnvelope(start: string, end = ""): Envelope {
  if (!start.includes("{") && !end) return { isResponse: false };
  const head = start.slice(0, EDGE_LENGTH);
  const [, opening = "", nextKey = ""] = OPENING.exec(head) ?? [];
  const [, closing = ""] = CLOSING.exec(end.slice(-EDGE_LENGTH)) ?? [];
  const found = new Map([[nextKey, ""]]);
  for (const [, key, value] of (opening + closing).matchAll(KEY_AND_VALUE)) {
    found.set(key, value);
  }
  const json = found.get('"id"');
  const id = json && !json.includes("\uFFFD") ? tryParse(json) : undefined;
  return {
    id: isId(id) ? id : undefined,
    isResponse: !found.has('"method"') &&
      (found.has('"result"') || found.has('"error"')),
  };
}

/** Yields the start and end of each outermost `{...}` in `line`, last first. */
export function* findObjects(line: string): Generator<[number, number]> {
  let end = 0;
  let depth = 0;
  let inString = false;
  for (let index = line.length - 1; index >= 0; index--) {
    const char = line[index];
    if (depth > 0 && char === '"' && !isEscaped(line, index)) {
      inString = !inString;
    } else if (inString) continue;
    else if (char === "}" && depth++ === 0) end = index + 1;
    else if (char === "{" && depth > 0 && --depth === 0) yield [index, end];
  }
}

/** Returns the response that `json` holds, if it holds one. */
export function parseResponse(json: string): ResponseMessage | undefined {
  const value = parseJson(json, 1000);
  dropNullMembers(value);
  const isResponse = !problemWith(value) && !("method" in asObject(value));
  return isResponse ? value as ResponseMessage : undefined;
}
