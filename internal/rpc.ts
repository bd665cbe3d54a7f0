// Requests that arrive, and their responses. This file knows no role and no
// revision.
//
// A request gets exactly one response, or none if it was cancelled.

import type { Frame, FramingError } from "../framing.ts";
import {
  dropNullMembers,
  type ErrorMessage,
  exactId,
  isRounded,
  type JsonObject,
  parseExactly,
  problemWith,
  type RequestId,
  type RequestMessage,
} from "./message.ts";
import { type Report, toError } from "./report.ts";
import { notReadingError, type Outbox } from "./wire_outbox.ts";

/** The error codes of JSON-RPC. */
export const Code = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internalError: -32603,
} as const;

/**
 * An error response. A request rejects with one that the other side sent, and
 * a handler throws one to choose the code of its response.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { RpcError } from "mcp-stdio/mod.ts";
 *
 * assertEquals(new RpcError(-32602, "Unknown tool: shout").code, -32602);
 * ```
 */
export class RpcError extends Error {
  /** Always `"RpcError"`. */
  override readonly name = "RpcError";
  /** The JSON-RPC error code. */
  readonly code: number;
  /** Details, if the error has any. */
  readonly data: unknown;

  /** Makes an error from an integer code, one sentence, and any details. */
  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** The errors that came over some wire. Their codes are about another request. */
export const receivedErrors: WeakSet<RpcError> = new WeakSet();

/** Whether a handler made this error to choose its response. */
export function isChosenError(error: unknown): error is RpcError {
  return error instanceof RpcError && !receivedErrors.has(error);
}

/** Lets an error keep its code on the way to a caller, even a received one. */
export function asOwnError(error: unknown): unknown {
  if (!(error instanceof RpcError)) return error;
  return new RpcError(error.code, error.message, error.data);
}

/** The default of `maxInFlight`. */
export const MAX_IN_FLIGHT = 10_000;

/** A request that has arrived. */
export interface Incoming {
  readonly id: RequestId;
  /** The id as it is written in a response. See `withLongIds`. */
  readonly wireId: RequestId;
  readonly method: string;
  readonly params: JsonObject;
  readonly controller: AbortController;
  /** False after its response or cancellation: nothing more is sent for it. */
  open: boolean;
}

/** A result, now or later. */
export type Outcome = JsonObject | Promise<JsonObject>;

export class IncomingRequests {
  readonly #outbox: Outbox;
  readonly #report: Report;
  readonly #maxInFlight: number;
  readonly #running = new Map<unknown, Incoming>();
  /** How many requests in a row have found the outbox full. */
  #arrivedWhileFull = 0;
  #idle?: PromiseWithResolvers<void>;

  constructor(outbox: Outbox, report: Report, maxInFlight = MAX_IN_FLIGHT) {
    this.#outbox = outbox;
    this.#report = report;
    this.#maxInFlight = maxInFlight;
  }

  /**
   * Whether a side that holds its input should do so before this frame. With
   * room that costs one microtask, in which an async handler that is done can
   * queue its result, so that a full outbox is seen in time.
   */
  shouldHold(frame: Frame): boolean {
    if (!this.#outbox.full && this.#running.size === 0) return false;
    if (!frame.ok) return !frame.error.isResponse;
    return "method" in frame.message && "id" in frame.message;
  }

  /** Runs a handler, and responds with what it returns or throws. */
  run(message: RequestMessage, handle: (request: Incoming) => Outcome): void {
    const request = this.#admit(message);
    if (!request) return;
    try {
      const result = handle(request);
      if (!(result instanceof Promise)) return this.respond(request, result);
      this.#running.set(request.id, request);
      result.then(
        (result) => this.respond(request, result),
        (error) => this.#fail(request, error),
      );
    } catch (error) {
      this.#fail(request, error);
    }
  }

  /** Counts a request that others will handle. Returns false if it is refused. */
  track(message: RequestMessage): boolean {
    const request = this.#admit(message);
    if (request) this.#running.set(request.id, request);
    return request !== undefined;
  }

  /** Stops counting a tracked request, and returns the id for its response. */
  untrack(id: RequestId): RequestId {
    const request = this.#running.get(id);
    if (request) this.#finish(request);
    return request?.wireId ?? id;
  }

  /** Sends a request's result, unless the request is already over. */
  respond(request: Incoming, result: JsonObject): void {
    if (!request.open) return;
    try {
      this.#outbox.send({ jsonrpc: "2.0", id: request.wireId, result });
      this.#finish(request);
    } catch (error) {
      this.#fail(request, error);
    }
  }

  /** Sends the error response for a line that is not a message. */
  refuseLine({ id, kind, message }: FramingError): void {
    const unparsed = ["encoding", "header", "syntax"].includes(kind);
    const code = unparsed ? Code.parseError : Code.invalidRequest;
    this.#outbox.send({ jsonrpc: "2.0", id, error: { code, message } });
  }

  /** Acts on a cancellation. One that names no running request is ignored. */
  cancel({ requestId, reason }: JsonObject = {}): void {
    const request = this.#running.get(requestId);
    if (!request) return;
    this.#finish(request);
    const message = typeof reason === "string" ? reason : "Request cancelled";
    request.controller.abort(new DOMException(message, "AbortError"));
  }

  /** Aborts every running handler, and sends nothing. */
  cancelAll(reason: string): void {
    for (const requestId of this.#running.keys()) {
      this.cancel({ requestId, reason });
    }
  }

  /** Aborts every running handler, and sends an error response for each. */
  failAll(message: string): void {
    const error = { code: Code.internalError, message };
    for (const { wireId } of this.#running.values()) {
      this.#outbox.send({ jsonrpc: "2.0", id: wireId, error });
    }
    const requests = [...this.#running.values()];
    for (const request of requests) this.#finish(request);
    const reason = new DOMException(message, "AbortError");
    for (const { controller } of requests) controller.abort(reason);
  }

  /** Resolves when no request is running. */
  idle(): Promise<void> {
    if (this.#running.size === 0) return Promise.resolve();
    return (this.#idle ??= Promise.withResolvers()).promise;
  }

  #admit(message: RequestMessage): Incoming | undefined {
    // A side that never holds its input has only this to bound its responses.
    // Ending the connection also ends the wait of whoever sent the requests.
    this.#arrivedWhileFull = this.#outbox.full ? this.#arrivedWhileFull + 1 : 0;
    if (this.#arrivedWhileFull > 10 * MAX_IN_FLIGHT) {
      this.#outbox.abandon(notReadingError("an answer"));
    }
    const { id, method, params = {} } = message;
    const wireId = longIds.has(message) ? exactId(String(id)) : id;
    const error = this.#refusal(id);
    if (error) {
      return void this.#outbox.send({ jsonrpc: "2.0", id: wireId, error });
    }
    const controller = new AbortController();
    return { id, wireId, method, params, controller, open: true };
  }

  #refusal(id: RequestId): ErrorMessage["error"] | undefined {
    if (this.#running.has(id)) {
      const message = "Cannot run request: its id is already in flight";
      return { code: Code.invalidRequest, message };
    }
    if (this.#running.size >= this.#maxInFlight) {
      const message = `Cannot run request: the limit of ${this.#maxInFlight} ` +
        "requests in flight is reached (maxInFlight)";
      return { code: Code.internalError, message };
    }
  }

  #fail(request: Incoming, thrown: unknown): void {
    const { wireId, method, controller: { signal } } = request;
    const isChosen = isChosenError(thrown);
    const isAbort = signal.aborted &&
      (thrown === signal.reason || toError(thrown).name === "AbortError");
    if (!isChosen && !isAbort) {
      this.#report(thrown, `the handler for "${method}"`);
    }
    if (!request.open) return;
    const error = isChosen
      ? { code: thrown.code, message: thrown.message, data: thrown.data }
      : internalError(thrown);
    try {
      this.#outbox.send({ jsonrpc: "2.0", id: wireId, error });
      this.#finish(request);
    } catch (unsendable) {
      this.#fail(request, new Error(toError(unsendable).message));
    }
  }

  #finish(request: Incoming): void {
    request.open = false;
    this.#running.delete(request.id);
    if (this.#running.size > 0) return;
    this.#idle?.resolve();
    this.#idle = undefined;
  }
}

/** The first line of the cause goes on the wire. The stack stays here. */
function internalError(thrown: unknown): ErrorMessage["error"] {
  const [cause] = String(toError(thrown).message).split("\n", 1);
  return { code: Code.internalError, message: `Internal error: ${cause}` };
}

/** Whether a bad line is a request that someone waits on, and not just a log. */
export function isBadRequest({ line, error }: Frame & { ok: false }): boolean {
  if (error.id === undefined || error.isResponse) return false;
  return line.includes('"method"') &&
    (error.kind === "size" || line.includes('"jsonrpc"'));
}

/** The requests whose id is a number, given as the string of its digits. */
const longIds = new WeakSet<object>();

/**
 * Go clients send 64-bit ids, which a JavaScript number cannot hold, so the
 * framer refuses them. This turns such a request, or its cancellation, into one
 * whose id is the string of those digits. The response has the number again.
 */
export function withLongIds(frame: Frame): Frame {
  const { line } = frame;
  if (frame.ok) {
    const { message } = frame;
    const isCancellation = "method" in message &&
      message.method === "notifications/cancelled";
    if (isCancellation && isRounded(message.params?.requestId)) {
      message.params = parseExactly(line).params as JsonObject;
    }
    return frame;
  }
  if (frame.error.kind !== "invalid" || !/\d{16}/.test(line)) return frame;
  const message = JSON.parse(line);
  if (!isRounded(message?.id) || !("method" in message)) return frame;
  message.id = parseExactly(line).id;
  dropNullMembers(message);
  if (problemWith(message)) return frame;
  longIds.add(message);
  return { ok: true, message, line };
}
