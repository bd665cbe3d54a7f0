// One connection, for either role: it sorts what arrives into answers,
// notifications and requests, and sees each request through its handler.
//
// A request that arrived gets exactly one answer, or none if it was cancelled.
// A peer lives as long as its channel, and is never reopened.

import {
  type Channel,
  Code,
  type ConnectionOptions,
  type ErrorMessage,
  type JsonObject,
  type Message,
  type NotificationMessage,
  type RequestId,
  type RequestMessage,
  RpcError,
} from "./_protocol.ts";
import { Calls, wasReceived } from "./_calls.ts";
import { notReadingError } from "./_outbox.ts";
import { type Report, toError } from "./internal/report.ts";
import { Wire } from "./_wire.ts";

/** A request that has arrived. */
export interface Incoming {
  readonly id: RequestId;
  readonly method: string;
  readonly params: JsonObject;
  readonly controller: AbortController;
  /** False once it is answered or cancelled: nothing more may be sent for it. */
  open: boolean;
}

/** What a role adds to a peer. */
export interface PeerOptions
  extends Pick<ConnectionOptions, "maxMessageBytes" | "tap"> {
  isServer: boolean;
  maxInFlight?: number;
  report: Report;
  onRequest(request: Incoming): JsonObject | Promise<JsonObject>;
  onNotification(notification: NotificationMessage): void;
}

/** The default of `maxInFlight`. */
export const MAX_IN_FLIGHT = 10_000;
/** How long a server's requests get to finish after EOF, by default. */
export const GRACE_PERIOD = 5000;

export class Peer {
  readonly wire: Wire;
  /** The requests that this side has sent. */
  readonly calls: Calls;
  readonly #options: PeerOptions;
  readonly #running = new Map<unknown, Incoming>();
  #onIdle?: () => void;

  constructor(channel: Channel, options: PeerOptions) {
    this.#options = options;
    this.wire = new Wire(channel, {
      ...options,
      onMessage: (message) => this.#receive(message),
      isBusy: () => this.#running.size > 0,
      awaits: (id) => this.calls.has(id),
      onBadAnswer: (id, error) => this.calls.reject(id, error),
    });
    this.calls = new Calls(this.wire, options.report);
  }

  notify(method: string, params?: JsonObject): void {
    this.wire.send({ jsonrpc: "2.0", method, params });
  }

  /** Answers a request, unless it is already over. */
  respond(request: Incoming, result: JsonObject): void {
    if (!request.open) return;
    try {
      this.wire.send({ jsonrpc: "2.0", id: request.id, result });
      this.#finish(request);
    } catch (error) {
      this.#fail(request, error);
    }
  }

  /** Acts on a cancellation. One that names no running request is ignored. */
  cancel({ requestId, reason }: JsonObject = {}): void {
    const request = this.#running.get(requestId);
    if (!request) return;
    this.#finish(request);
    const message = typeof reason === "string" ? reason : "Request cancelled";
    request.controller.abort(new DOMException(message, "AbortError"));
  }

  /** Aborts every running handler. A server also answers for them. */
  abortAll(reason: Error): void {
    const answer = new RpcError(Code.internalError, reason.message);
    for (const request of this.#running.values()) {
      if (this.#options.isServer) this.#fail(request, answer);
      else this.#finish(request);
      request.controller.abort(reason);
    }
  }

  /** Resolves when no request is running. For one caller at a time. */
  idle(): Promise<void> {
    if (this.#running.size === 0) return Promise.resolve();
    return new Promise((resolve) => this.#onIdle = resolve);
  }

  #receive(message: Message): void {
    if (!("method" in message)) return this.calls.receive(message);
    if ("id" in message) return this.#run(message);
    const isProgress = message.method === "notifications/progress";
    if (isProgress && this.calls.progress(message.params)) return;
    this.#options.onNotification(message);
  }

  #run({ id, method, params = {} }: RequestMessage): void {
    // A client never stops reading, so this is what bounds its answers.
    if (!this.#options.isServer && this.wire.outbox.stuck) {
      return this.#options.report(notReadingError("an answer"));
    }
    const refusal = this.#refusal(id);
    if (refusal) return this.wire.send({ jsonrpc: "2.0", id, error: refusal });

    const controller = new AbortController();
    const request: Incoming = { id, method, params, controller, open: true };
    try {
      const result = this.#options.onRequest(request);
      // A result that is ready is queued now, so a full outbox is seen before
      // the next request is run.
      if (!(result instanceof Promise)) return this.respond(request, result);
      this.#running.set(id, request);
      result.then(
        (result) => this.respond(request, result),
        (error) => this.#fail(request, error),
      );
    } catch (error) {
      this.#fail(request, error);
    }
  }

  #refusal(id: RequestId): ErrorMessage["error"] | undefined {
    const { maxInFlight = MAX_IN_FLIGHT } = this.#options;
    if (this.#running.has(id)) {
      const message = "Cannot run request: its id is already in flight";
      return { code: Code.invalidRequest, message };
    }
    if (this.#running.size >= maxInFlight) {
      const message = `Cannot run request: the limit of ${maxInFlight} ` +
        "requests in flight is reached (maxInFlight)";
      return { code: Code.internalError, message };
    }
  }

  #fail(request: Incoming, thrown: unknown): void {
    const { id, method, controller: { signal } } = request;
    const isChosen = thrown instanceof RpcError && !wasReceived(thrown);
    const isAbort = signal.aborted &&
      (thrown === signal.reason || toError(thrown).name === "AbortError");
    if (!isChosen && !isAbort) {
      this.#options.report(thrown, `the handler for "${method}"`);
    }
    if (!request.open) return;
    const error = isChosen
      ? { code: thrown.code, message: thrown.message, data: thrown.data }
      : internalError(thrown);
    try {
      this.wire.send({ jsonrpc: "2.0", id, error });
      this.#finish(request);
    } catch (unsendable) {
      this.#fail(request, new Error(toError(unsendable).message));
    }
  }

  #finish(request: Incoming): void {
    request.open = false;
    this.#running.delete(request.id);
    if (this.#running.size === 0) this.#onIdle?.();
  }
}

/** The first line of the cause goes on the wire. The stack stays here. */
function internalError(thrown: unknown): ErrorMessage["error"] {
  const [cause] = String(toError(thrown).message).split("\n", 1);
  return { code: Code.internalError, message: `Internal error: ${cause}` };
}
