/**
 * The exchange, which is the same on both sides: write a line, read a line, run
 * a request, match a response, cancel, and close. What a client and a server do
 * differently is their {@linkcode Role}, in `client.ts` and `server.ts`.
 *
 * - A request that is sent settles once: by its response, its signal, its
 *   timeout, or the end of the connection.
 * - A request that arrives gets one response, or none if it is cancelled.
 * - A bad line never ends the connection.
 *
 * This module is not public API.
 *
 * @module
 */

import { type Frame, MessageDecoder } from "./framing.ts";
import type { BadLine } from "./internal/wire/bad_lines.ts";
import type { Channel } from "./internal/wire/channel.ts";
import { closeChannel, endOutput } from "./internal/wire/closing.ts";
import type {
  ConnectionLike,
  IncomingRequest,
  Outcome,
  WireSettings,
} from "./internal/wire/connection_types.ts";
import { Inbox } from "./internal/wire/inbox.ts";
import type { Line } from "./internal/wire/line_queue.ts";
import type {
  JsonObject,
  Message,
  NotificationMessage,
  RequestMessage,
  ResponseMessage,
} from "./internal/wire/message.ts";
import { Outbox } from "./internal/wire/outbox.ts";
import {
  type CallOptions,
  type PendingRequest,
  PendingRequests,
} from "./internal/wire/pending.ts";
import { toError } from "./internal/util/report.ts";
import {
  duplicateIdError,
  isBug,
  MAX_IN_FLIGHT,
  receivedError,
  toErrorObject,
  tooManyRequestsError,
} from "./internal/wire/rpc.ts";
import {
  Guesses,
  KEEP_LONG_IDS,
  wireIdOf,
} from "./internal/wire/sloppy_peers.ts";
import { ignore, isTimeout, pace } from "./internal/util/wait.ts";

/** What one side does with the lines that a connection cannot settle alone. */
export interface Role {
  /**
   * Whether it stops reading while its output is full, which bounds its memory.
   * Only one side may, or each could wait for the other forever.
   */
  readonly holdsInput: boolean;
  /**
   * Returns the result or a promise of it, or throws. If it returns nothing, as
   * for a subscription, the request runs until someone calls `respond`.
   */
  onRequest(request: IncomingRequest): Outcome | undefined;
  /** Gets each notification, except progress for a request of ours. */
  onNotification(notification: NotificationMessage): void;
  /** Gets a response for which no request is waiting. */
  onUnmatchedResponse(response: ResponseMessage, line: string): void;
  /** Gets a line that is not a message. `isCut` marks one that EOF cut short. */
  onBadLine(bad: BadLine, isCut: boolean): void;
}

/** JSON-RPC in both directions, over one channel. It starts reading at once. */
export class Connection implements ConnectionLike {
  readonly channel: Channel;
  /** Reads the channel. */
  readonly inbox: Inbox;
  /** Writes the channel: whole lines, in order. */
  readonly outbox: Outbox;
  /** The requests that we sent, by id, until their responses come. */
  readonly pending: PendingRequests;
  /**
   * Likely responses from a sloppy peer, such as one inside a line of text. They
   * are used only in place of a failure. A port can do without them.
   */
  readonly guesses: Guesses;
  /** Resolves at EOF, after the last line, or with the error of a read. */
  readonly inputEnded: Promise<unknown>;
  /** Resolves at EOF, a failed write, the other process's exit, or `close`. */
  readonly interrupted: Promise<unknown>;

  readonly #settings: WireSettings;
  readonly #role: Role;
  /** The requests that arrived, by id, until we respond. */
  readonly #running = new Map<unknown, IncomingRequest>();
  readonly #closing = new AbortController();
  readonly #closed = Promise.withResolvers<void>();
  #lastId = 0;
  #isInterrupted = false;
  #requestsEnded?: { reason: unknown };
  #idle?: PromiseWithResolvers<void>;

  constructor(channel: Channel, settings: WireSettings, role: Role) {
    const { maxMessageBytes, report } = settings;
    // A JavaScript number cannot hold a 64-bit id, so those need a workaround.
    const limits = { maxMessageBytes, [KEEP_LONG_IDS]: true };
    const decoder = new MessageDecoder(limits);
    this.channel = channel;
    this.#settings = settings;
    this.#role = role;
    this.outbox = new Outbox(channel.writable, settings);
    this.inbox = new Inbox(channel, report);
    // The table calls back when a request's signal aborts or its timeout passes.
    this.pending = new PendingRequests(
      (id, why) => this.#cancel(id, why),
      report,
    );
    this.guesses = new Guesses({
      get: (id) => {
        const request = this.pending.get(id);
        return request?.options.isEndless ? undefined : request;
      },
      settle: (response) => this.#settle(response),
    });
    this.inputEnded = this.#read(decoder).catch((error) => error);

    const signs = [this.inputEnded, this.outbox.broken, this.closed];
    if (channel.status) signs.push(channel.status.then(ignore));
    this.interrupted = Promise.race(signs).catch((error) => error)
      .finally(() => this.#isInterrupted = true);
  }

  // Writing a line

  /**
   * Queues a message, or throws if it has no JSON form. The outbox writes the
   * bytes that `encodeMessage` would give: the JSON, then LF.
   */
  send(message: Message): Line {
    return this.outbox.add(message);
  }

  /** Queues a notification, and counts it, so that a close can say if it was lost. */
  notify(method: string, params?: JsonObject): Line {
    return this.outbox.count(this.send({ jsonrpc: "2.0", method, params }));
  }

  // Reading a line

  async #read(decoder: MessageDecoder): Promise<void> {
    for (let isEof = false; !isEof;) {
      const bytes = await this.inbox.read();
      isEof = bytes === undefined;
      // The decoder is called directly: through its stream, a burst is 44% slower.
      for (const frame of bytes ? decoder.push(bytes) : decoder.flush()) {
        if (this.inbox.isDiscarding) break;
        this.#settings.tap?.("in", frame.line);
        if (this.#shouldHold(frame)) await this.inbox.holdFor(this.outbox);
        this.#receive(frame, isEof);
        const turn = pace(); // A flood of lines must not stop the timers.
        if (turn) await turn;
      }
    }
  }

  /** Each line is a bad line, a response, a request or a notification. */
  #receive(frame: Frame, isCut: boolean): void {
    if (!frame.ok) {
      this.inbox.shrinkNextPiece(); // Junk is slow to decode.
      this.#settings.report(frame.error);
      return this.#role.onBadLine(frame, isCut);
    }
    const { message, line } = frame;
    if (!("method" in message)) this.#receiveResponse(message, line);
    else if ("id" in message) this.#receiveRequest(message, line);
    else this.#receiveNotification(message);
  }

  #receiveNotification(notification: NotificationMessage): void {
    const { method, params = {} } = notification;
    if (method === "notifications/progress") {
      if (this.pending.progress(params)) return;
    } else if (method === "notifications/cancelled") {
      this.abortHandler(params.requestId, params.reason);
    }
    this.#role.onNotification(notification);
  }

  /**
   * Whether to wait for room in the outbox before this line. Only a line that
   * needs a response waits. While handlers run it always yields once, so that
   * those that are done can queue their results, which may fill the outbox.
   */
  #shouldHold(frame: Frame): boolean {
    if (!this.outbox.isFull && this.#running.size === 0) return false;
    if (!this.#role.holdsInput) return false;
    if (!frame.ok) return !frame.error.isResponse;
    return "method" in frame.message && "id" in frame.message;
  }

  // Requests that we send

  /** Writes a request with a new id. Its `result` waits for the response. */
  request(
    method: string,
    params: JsonObject | undefined,
    options: CallOptions,
  ): PendingRequest {
    options.signal?.throwIfAborted();
    if (this.#requestsEnded) throw this.#requestsEnded.reason;
    this.outbox.checkRoomFor(method);
    const id = ++this.#lastId;
    params = this.pending.withProgressToken(id, params, options);
    const line = this.send({ jsonrpc: "2.0", id, method, params });
    return this.pending.add(id, method, params, line, options);
  }

  /** Whether this id is one that we gave out. A response can cross its cancellation. */
  hasSent(id: unknown): boolean {
    return typeof id === "number" && id >= 1 && id <= this.#lastId;
  }

  #receiveResponse(given: ResponseMessage, line: string): void {
    const response = this.guesses.withNumericId(given, this.#lastId);
    if (!this.#settle(response)) this.#role.onUnmatchedResponse(response, line);
  }

  /** A response finds its request by id, so responses may come in any order. */
  #settle(response: ResponseMessage): boolean {
    const request = this.pending.take(response.id);
    if ("result" in response) request?.resolve(response.result);
    else request?.reject(receivedError(response.error));
    return request !== undefined;
  }

  /** Rejects a request, and sends nothing. Returns whether it was waiting. */
  reject(id: unknown, reason: unknown): boolean {
    const request = this.pending.take(id);
    request?.reject(reason);
    return request !== undefined;
  }

  /**
   * Gives up on a request, as when its signal aborts or its timeout passes. It
   * rejects at once, and the other side is sent `notifications/cancelled`.
   */
  #cancel(id: number, reason: unknown): void {
    if (isTimeout(reason) && this.guesses.use(id)) return;
    const request = this.pending.take(id);
    if (!request) return;
    request.reject(reason);
    // A request that has not begun to leave is not sent at all.
    if (this.outbox.withdraw(request.line)) return;
    if (request.options.isUncancellable) return;
    this.send({
      jsonrpc: "2.0",
      method: "notifications/cancelled",
      params: { requestId: id, reason: toError(reason).message },
    });
  }

  /** Cancels each request that waits, and refuses new ones. */
  endRequests(reason: unknown): void {
    this.#requestsEnded ??= { reason };
    for (const { id } of this.pending.all()) this.#cancel(id, reason);
    this.pending.stopTimer();
  }

  // Requests that arrive

  /** Nothing waits for a handler, so requests run side by side. */
  #receiveRequest(message: RequestMessage, line: string): void {
    const { maxInFlight = MAX_IN_FLIGHT } = this.#settings;
    const { id, method, params = {} } = message;
    const wireId = wireIdOf(message); // The same as `id`, unless that has 64 bits.
    this.outbox.boundResponses(); // Against a peer that asks and never reads.
    if (this.#running.has(id) || this.#running.size >= maxInFlight) {
      const error = this.#running.has(id)
        ? duplicateIdError()
        : tooManyRequestsError(maxInFlight);
      return void this.send({ jsonrpc: "2.0", id: wireId, error });
    }
    const controller = new AbortController();
    const request = { id, wireId, method, params, message, line, controller };
    this.#running.set(id, request);
    try {
      const outcome = this.#role.onRequest(request);
      if (outcome instanceof Promise) {
        outcome.then(
          (result) => this.respond(request, result),
          (thrown) => this.#respondWithError(request, thrown),
        );
      } else if (outcome) this.respond(request, outcome);
    } catch (thrown) {
      this.#respondWithError(request, thrown);
    }
  }

  /** False after a request's response or cancellation: nothing more is sent for it. */
  isRunning(request: IncomingRequest): boolean {
    return this.#running.get(request.id) === request;
  }

  /** Writes a request's result, under the id that it came with. */
  respond(request: IncomingRequest, result: JsonObject): void {
    if (!this.isRunning(request)) return;
    try {
      this.send({ jsonrpc: "2.0", id: request.wireId, result });
      this.finish(request.id);
    } catch (unsendable) {
      this.#respondWithError(request, unsendable);
    }
  }

  #respondWithError(request: IncomingRequest, thrown: unknown): void {
    const { id, wireId, method, controller } = request;
    if (isBug(thrown, controller.signal)) {
      this.#settings.report(thrown, `the handler for "${method}"`);
    }
    if (!this.isRunning(request)) return;
    try {
      this.send({ jsonrpc: "2.0", id: wireId, error: toErrorObject(thrown) });
      this.finish(id);
    } catch (unsendable) {
      this.#respondWithError(request, new Error(toError(unsendable).message));
    }
  }

  /** Takes a request off the running ones, and returns it if it was one. */
  finish(id: unknown): IncomingRequest | undefined {
    const request = this.#running.get(id);
    this.#running.delete(id);
    if (this.#idle && this.#running.size === 0) {
      this.#idle.resolve();
      this.#idle = undefined;
    }
    return request;
  }

  /**
   * Where a cancellation arrives: the signal in the handler's context aborts, and
   * the request gets no response. An id that is unknown or done is ignored.
   */
  abortHandler(id: unknown, reason?: unknown): void {
    const message = typeof reason === "string" ? reason : "Request cancelled";
    this.finish(id)?.controller.abort(new DOMException(message, "AbortError"));
  }

  /** Aborts every running handler. With `code`, each request gets that error. */
  abortHandlers(message: string, code?: number): void {
    const requests = [...this.#running.values()];
    for (const { id, wireId } of requests) {
      this.finish(id);
      if (code === undefined) continue;
      this.send({ jsonrpc: "2.0", id: wireId, error: { code, message } });
    }
    const reason = new DOMException(message, "AbortError");
    for (const { controller } of requests) controller.abort(reason);
  }

  /** Resolves when no request is running. */
  idle(): Promise<void> {
    if (this.#running.size === 0) return Promise.resolve();
    return (this.#idle ??= Promise.withResolvers()).promise;
  }

  // Closing. A connection is open until it is `interrupted`. Its owner then calls
  // `close`, which aborts `closeSignal` at once and resolves `closed` at the end.

  /** False from the first sign that the connection is ending. */
  get isOpen(): boolean {
    return !this.#isInterrupted && !this.closeSignal.aborted;
  }

  /** Aborts when `close` is called, with its reason. */
  get closeSignal(): AbortSignal {
    return this.#closing.signal;
  }

  /** Resolves when `close` is done. */
  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  /** Ends the requests in both directions, and then the channel. */
  close(reason: unknown): Promise<void> {
    if (this.closeSignal.aborted) return this.closed;
    this.endRequests(reason);
    this.#closing.abort(reason);
    this.abortHandlers("Connection closed");
    this.#closed.resolve(this.#closeChannel());
    return this.closed;
  }

  async #closeChannel(): Promise<void> {
    // Reading goes on meanwhile, or the other side could block in a write.
    await endOutput(this.channel, this.outbox, this.inputEnded);
    await closeChannel(this.channel, this.#settings.report);
    this.inbox.cancel();
    await this.inputEnded;
  }
}
