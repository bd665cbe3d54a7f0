// One line of text to one message, and back. Pure.
//
// Parsing never throws: a bad line becomes a value that says why it is bad.
// Only the JSON-RPC envelope is checked; payloads are the application's.

import {
  isId,
  isObject,
  type JsonObject,
  type Message,
  type RequestId,
} from "./_protocol.ts";
import { type Envelope, isEscaped, readEnvelope } from "./_salvage.ts";

/**
 * Why a line was refused.
 *
 * - `size`: it is longer than `maxMessageBytes`.
 * - `depth`: it nests deeper than `maxDepth`.
 * - `encoding`: it is not UTF-8.
 * - `header`: it is a `Content-Length` header, as in LSP.
 * - `syntax`: it is not JSON.
 * - `batch`: it is a JSON array.
 * - `empty`: it is JSON-RPC, but has no `method`, `result` or `error`.
 * - `invalid`: it breaks another rule of JSON-RPC.
 */
export type FramingErrorKind =
  | "size"
  | "depth"
  | "encoding"
  | "header"
  | "syntax"
  | "batch"
  | "empty"
  | "invalid";

/** A line that is not a message. */
export class FramingError extends Error {
  /** Always `"FramingError"`. */
  override readonly name = "FramingError";
  /** Why the line was refused. */
  readonly kind: FramingErrorKind;
  /** The line's id, if it could be read. */
  readonly id?: RequestId;
  /** Whether the line is a response, which must never be answered. */
  readonly isResponse: boolean;

  /** Makes an error, with what is known of the line. */
  constructor(
    kind: FramingErrorKind,
    message: string,
    options: { id?: RequestId; isResponse?: boolean } = {},
  ) {
    super(message);
    this.kind = kind;
    this.id = options.id;
    this.isResponse = options.isResponse ?? false;
  }
}

/**
 * One line that was read: a message, or the reason why it is none. `line` has
 * no BOM and no line ending, and is cut short if it was over the size limit.
 */
export type Frame =
  | { ok: true; message: Message; line: string }
  | { ok: false; error: FramingError; line: string };

/** Makes the frame of a bad line. Its message quotes how the line starts. */
export function refuse(
  line: string,
  kind: FramingErrorKind,
  problem: string,
  envelope: Envelope,
): Frame {
  const start = line.length > 200 ? `${line.slice(0, 200)}...` : line;
  const message = `Cannot read line: ${problem}: ${start}`;
  return { ok: false, error: new FramingError(kind, message, envelope), line };
}

/** The default of `maxDepth`. */
export const MAX_DEPTH = 1000;

/** Parses a line that is not blank. */
export function parseLine(line: string, maxDepth: number): Frame {
  if (nestsDeeperThan(maxDepth, line)) {
    const problem = `it nests deeper than the limit of ${maxDepth} levels`;
    return refuse(line, "depth", problem, readEnvelope(line, line));
  }
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    return refuseSyntax(line);
  }
  if (Array.isArray(value)) {
    const problem = "it is a batch, and MCP takes one message a line";
    const isResponse = value.length > 0 &&
      value.every((item) => envelopeOf(item).isResponse);
    return refuse(line, "batch", problem, { isResponse });
  }
  if (isObject(value)) dropNulls(value);
  const problem = problemWith(value);
  if (problem === undefined) {
    return { ok: true, message: value as Message, line };
  }
  const kind = problem === NO_CONTENT ? "empty" : "invalid";
  return refuse(line, kind, problem, envelopeOf(value));
}

/** Gives a message's line, with no newline. Throws if there can be none. */
export function formatMessage(message: Message): string {
  const problem = problemWith(message);
  if (problem) throw new TypeError(`Cannot encode message: ${problem}`);
  return toJson(message);
}

/** Gives a message's line in two parts, since joining would copy a long one. */
export type MetaFormat = (message: Message) => [start: string, end: string];

/**
 * Fast path: `_meta` is half of a short request, and the same in each. This
 * makes its JSON once, for a format that adds it. A message's last member must
 * then be `params`, a plain object with no `_meta`.
 */
export function formatWithMeta(meta: JsonObject): MetaFormat {
  const end = `"_meta":${toJson(meta)}}}`;
  return (message) => {
    const start = formatMessage(message).slice(0, -"}}".length);
    return [start, start.endsWith("{") ? end : `,${end}`];
  };
}

function toJson(value: object): string {
  const json = JSON.stringify(value);
  // That has escaped LF and CR. Some readers also split at these two.
  if (!/[\u2028\u2029]/.test(json)) return json;
  return json.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

/** The id and the direction of a parsed value, valid or not. */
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

function refuseSyntax(line: string): Frame {
  // A body has no newline, so the next header may be glued to its end.
  const isHeader = /^content-(length|type):/i.test(line) ||
    /\}content-length: *\d+$/i.test(line.slice(-40));
  const problem = isHeader
    ? "it has Content-Length header framing, but MCP uses one message a line"
    : "it is not JSON";
  const kind = isHeader ? "header" : "syntax";
  return refuse(line, kind, problem, readEnvelope(line));
}

/** Some serializers write null for a member that is absent. */
function dropNulls(value: JsonObject): void {
  if (value.params === null) delete value.params;
  if (value.error === null && value.result !== undefined) delete value.error;
  if (isObject(value.error)) {
    if (value.result === null) delete value.result;
    if (value.id === null) delete value.id;
  }
}

const NO_CONTENT = 'it has no "method", "result" or "error"';

/** The first rule of JSON-RPC, as MCP narrows it, that `value` breaks. */
function problemWith(value: unknown): string | undefined {
  if (!isObject(value)) return "it is not a JSON object";
  const { jsonrpc, id, method, params, result, error } = value;
  if (jsonrpc !== "2.0") return '"jsonrpc" must be "2.0"';
  if (id !== undefined && !isId(id)) {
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
  if (error === undefined) return NO_CONTENT;
  const isError = isPayload(error) && Number.isInteger(error.code) &&
    typeof error.message === "string";
  return isError ? undefined : '"error" must have a "code" and a "message"';
}

/** An object that is still one as JSON, which a Date, for one, is not. */
function isPayload(value: unknown): value is JsonObject {
  return isObject(value) && typeof value.toJSON !== "function";
}

/** Checks that what a handler gave, or a caller passed, can be a payload. */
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

/** Runs before JSON.parse, which would spend gigabytes on a line of `[`. */
function nestsDeeperThan(limit: number, line: string): boolean {
  if (line.length <= 2 * limit) return false; // A level takes two brackets.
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
