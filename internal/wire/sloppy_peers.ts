// Pardons for peers that bend the rules: null members, ids that are too long or
// echoed as strings, and responses that share a line with other text. With a
// peer that does none of this, nothing here has any effect.
//
// A guess may replace a failure, but never a right result.

import type { BadLine } from "./bad_lines.ts";
import {
  exactJson,
  findObjects,
  isRounded,
  parseExactly,
  parseJson,
} from "./json.ts";
import {
  asObject,
  isObject,
  type JsonObject,
  problemWith,
  type RequestId,
  type RequestMessage,
  type ResponseMessage,
} from "./message.ts";
import { withoutEscapes } from "../util/quote.ts";

// Envelopes

/** Mends the envelope of a parsed line, before it is checked. */
export type Repair = (value: unknown, line: string) => void;

/** A private option of the decoder. Only a connection can echo a long id. */
export const KEEP_LONG_IDS: unique symbol = Symbol("keep long ids");

/** Returns the repair for a decoder with these options. */
export function repairFor(options: object): Repair {
  return (value, line) => {
    if (!isObject(value)) return;
    dropNullMembers(value);
    if (KEEP_LONG_IDS in options) keepLongIds(value, line);
  };
}

/** Some serializers write null for a member that is absent. */
function dropNullMembers(value: JsonObject): void {
  if (value.params === null) delete value.params;
  if (value.error === null && value.result !== undefined) delete value.error;
  if (isObject(value.error)) {
    if (value.result === null) delete value.result;
    if (value.id === null) delete value.id;
  }
}

/** The requests whose id is a number, given as the string of its digits. */
const longIds = new WeakSet<object>();

/**
 * Go clients send 64-bit ids, which a JavaScript number cannot hold. In a
 * request or a cancellation, such an id becomes the string of its digits.
 */
function keepLongIds(message: JsonObject, line: string): void {
  const { id, method, params } = message;
  if (method === "notifications/cancelled") {
    if (!isRounded(asObject(params).requestId)) return;
    message.params = parseExactly(line, String).params;
  } else if (method !== undefined && isRounded(id)) {
    if (problemWith({ ...message, id: 0 })) return;
    message.id = parseExactly(line, String).id;
    longIds.add(message);
  }
}

/** A request's id as its response must have it: a long id is a number again. */
export function wireIdOf(message: RequestMessage): RequestId {
  const { id } = message;
  return typeof id === "string" && longIds.has(message)
    ? exactJson.rawJSON(id)
    : id;
}

// Responses

/** Returns the response that `json` holds, if it holds one. */
export function parseResponse(json: string): ResponseMessage | undefined {
  const value = parseJson(json, 1000);
  if (!isObject(value) || "method" in value) return undefined;
  dropNullMembers(value);
  return problemWith(value) ? undefined : value as unknown as ResponseMessage;
}

/** The requests that a response may belong to. */
interface Requests {
  /** The object that stands for a waiting request, unless it takes no guess. */
  get(id: unknown): object | undefined;
  settle(response: ResponseMessage): void;
}

/**
 * Responses that may not be what they seem. A server that prints `working...`
 * with no newline glues that to its next response, which must not be lost. But
 * a log such as `replied: {...}` may quote someone else's.
 *
 * So a glued response is accepted at once. Any other is kept as a guess, for
 * when its request would otherwise fail. A request in such a line is never run.
 */
export class Guesses {
  readonly #requests: Requests;
  /** The latest guess for each request. */
  readonly #kept = new WeakMap<object, ResponseMessage>();
  #echoesNumbers = false;

  constructor(requests: Requests) {
    this.#requests = requests;
  }

  /** Returns whether a bad line has a response to a request that waits. */
  search({ line, error: { kind } }: BadLine, isCut: boolean): boolean {
    if (kind !== "syntax" && kind !== "encoding") return false;
    if (!line.includes('"jsonrpc"')) return false;
    const text = withoutEscapes(line).trimEnd();
    let isFound = false;
    let failures = 0;
    for (const [start, end] of findObjects(text)) {
      const json = text.slice(start, end);
      if (kind === "encoding" && json.includes("\uFFFD")) continue;
      if (!json.includes('"jsonrpc"')) continue;
      const response = parseResponse(json);
      if (!response && ++failures > 10) break; // A failed parse is slow.
      if (!response || !this.#requests.get(response.id)) continue;
      isFound = true;
      if (isGlued(text, start, end)) this.#requests.settle(response);
      else if (!isCut) this.#keep(response);
    }
    return isFound;
  }

  /**
   * Some peers echo the id 2 as "2", and this returns their response with the
   * number. From a peer that has echoed a number, "2" is only a guess.
   */
  withNumericId(response: ResponseMessage, lastId: number): ResponseMessage {
    const id = Number(response.id);
    if (!(Number.isInteger(id) && id >= 1 && id <= lastId)) return response;
    if (id === response.id) this.#echoesNumbers = true;
    else if (!this.#echoesNumbers) return { ...response, id };
    else this.#keep({ ...response, id });
    return response;
  }

  /** Settles a request with its guess. Returns false if it has none. */
  use(id: unknown): boolean {
    const request = this.#requests.get(id);
    const guess = request && this.#kept.get(request);
    if (guess) this.#requests.settle(guess);
    return guess !== undefined;
  }

  #keep(response: ResponseMessage): void {
    const request = this.#requests.get(response.id);
    if (request) this.#kept.set(request, response);
  }
}

/** A line's start, the dots or the CR of a progress line, or a cut-off `{`. */
const BEFORE_GLUED = /^\.{0,2}$|\.{3} ?$|[\r\b{]$/;
/** A line's end, or the next print with nothing between. */
const AFTER_GLUED = /^[\w{\r]?$/;

/** Whether the text around an object reads as other prints, not as its caption. */
function isGlued(text: string, start: number, end: number): boolean {
  const before = text.slice(Math.max(0, start - 4), start);
  const followsJson = text.startsWith('{"') && before.endsWith("}");
  return (followsJson || BEFORE_GLUED.test(before)) &&
    AFTER_GLUED.test(text.charAt(end));
}
