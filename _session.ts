// A client's conversation with one server process. It hides the era: the
// caller's requests and handlers look the same in both.
//
// A session owns its channel from the start, so a failed opening leaves no
// process. On the modern wire it never writes a response.

import {
  type Channel,
  checkLimit,
  Code,
  ConnectionClosedError,
  type ConnectionOptions,
  type JsonObject,
  MODERN,
  type NotificationMessage,
  RpcError,
} from "./_protocol.ts";
import type { RequestOptions } from "./_calls.ts";
import { needsInput, runRounds } from "./_input.ts";
import {
  LegacyListeners,
  type Listener,
  type Listeners,
  ModernListeners,
} from "./_listen.ts";
import {
  initialize,
  modernMeta,
  type Offer,
  probe,
  type ServerDescription,
} from "./_negotiate.ts";
import { toParams, toPayload } from "./_message.ts";
import { type Incoming, Peer } from "./_peer.ts";
import type { Report } from "./internal/report.ts";
import { abortable, ignore, inTime } from "./internal/wait.ts";
import { closeChannel } from "./_wire.ts";

/**
 * Answers one kind of question from a server. As with a server's `Handler`,
 * `params` may be annotated with a narrower type, which nothing checks.
 */
export type ClientHandler = {
  handle(
    params: JsonObject,
    context: { signal: AbortSignal },
  ): object | Promise<object>;
}["handle"];

/** A client's options, checked and with their defaults. */
export interface Settings
  extends Offer, Pick<ConnectionOptions, "maxMessageBytes" | "tap"> {
  open(): Channel | Promise<Channel>;
  handlers: Record<string, ClientHandler>;
  onNotification(notification: NotificationMessage): void;
  report: Report;
}

export class Session {
  /** Set before `Session.open` resolves. */
  server!: ServerDescription;
  /** False from the first sign that the process is gone or going. */
  usable = true;
  /** Whether a caller's request has succeeded. */
  succeeded = false;
  /** Resolves with the reason, once the process is gone. */
  readonly closed: Promise<Error>;
  readonly #settings: Settings;
  readonly #peer: Peer;
  readonly #gone = new AbortController();
  readonly #probed = Promise.withResolvers<void>();
  #isModern = false;
  #listeners?: Listeners;

  /** Launches a server and negotiates with it. */
  static async open(
    settings: Settings,
    signal?: AbortSignal,
  ): Promise<Session> {
    const { modern, legacy } = settings.versions;
    const first = await Session.#launch(settings, signal);
    try {
      return await first.#negotiate(modern, signal);
    } catch (error) {
      const died = error instanceof ConnectionClosedError;
      if (!died || !modern || legacy.length === 0) throw error;
      // Some legacy servers exit at any first request but `initialize`.
      const second = await Session.#launch(settings, signal).catch(() => {
        throw signal?.aborted ? signal.reason : error;
      });
      return await second.#negotiate(false, signal);
    }
  }

  static async #launch(
    settings: Settings,
    signal?: AbortSignal,
  ): Promise<Session> {
    signal?.throwIfAborted();
    const { open, timeout, report } = settings;
    const opening = open();
    const channel = "then" in opening
      ? await inTime(abortable(opening, signal), "open", timeout).catch(
        (error) => {
          opening.then((late) => closeChannel(late, report), ignore);
          throw error;
        },
      )
      : opening;
    try {
      return new Session(channel, settings);
    } catch (error) {
      await closeChannel(channel, report);
      throw error;
    }
  }

  private constructor(channel: Channel, settings: Settings) {
    this.#settings = settings;
    this.#peer = new Peer(channel, {
      ...settings,
      isServer: false,
      onRequest: (request) => this.#answer(request),
      onNotification: (notification) => this.#route(notification),
    });
    this.closed = this.#watch();
  }

  /** Sends a request, and sees it through any input rounds. */
  async request(
    method: string,
    given: object | undefined,
    options: RequestOptions,
  ): Promise<JsonObject> {
    const params = toParams(given);
    const { timeout = this.#settings.timeout } = options;
    checkLimit("timeout", timeout);
    const { calls } = this.#peer;
    let result = await calls.request(method, params, timeout, options);
    if (this.#isModern && needsInput(result)) {
      const { signal: gone } = this.#gone;
      const signal = AbortSignal.any([gone, options.signal ?? gone]);
      result = await runRounds(result, {
        method,
        params,
        signal,
        ask: (method, params) => this.#runHandler(method, params, signal),
        retry: (params) => calls.request(method, params, timeout, options),
      });
    }
    if (this.#isModern) this.#checkResultType(method, result);
    this.succeeded = true;
    return result;
  }

  notify(method: string, params?: object): Promise<void> {
    this.#peer.notify(method, toParams(params));
    return abortable(this.#peer.wire.outbox.room(), this.#gone.signal);
  }

  listen(listener: Listener): Promise<void> {
    return this.#listeners!.listen(listener);
  }

  /** Cancels what is pending, then closes the channel. */
  close(reason: unknown): Promise<void> {
    this.usable = false;
    this.#probed.resolve();
    this.#peer.calls.end(reason);
    this.#peer.abortAll(new DOMException("Connection closed", "AbortError"));
    this.#gone.abort(reason);
    return this.#peer.wire.close();
  }

  async #negotiate(probes: boolean, signal?: AbortSignal): Promise<Session> {
    try {
      await abortable(this.#findEra(probes), signal);
      return this;
    } catch (error) {
      await this.close(new ConnectionClosedError("The client gave up"));
      throw error;
    }
  }

  async #findEra(probes: boolean): Promise<void> {
    const peer = this.#peer;
    const settings = this.#settings;
    const found = probes ? await probe(peer, settings) : "legacy";
    if (found === "legacy" || found === "silent") {
      this.#probed.resolve();
      this.server = await initialize(peer, settings, found === "silent");
    } else this.server = found;

    const { protocolVersion, capabilities } = this.server;
    const { timeout } = settings;
    this.#isModern = protocolVersion === MODERN;
    if (this.#isModern) peer.calls.carry(modernMeta(settings));
    this.#listeners = this.#isModern
      ? new ModernListeners(peer.calls, timeout)
      : new LegacyListeners(
        peer.calls,
        capabilities,
        timeout,
        this.#gone.signal,
      );
    this.#probed.resolve();
  }

  async #watch(): Promise<Error> {
    const { wire, calls } = this.#peer;
    const cause = await wire.interrupted();
    if (this.usable) {
      this.usable = false;
      const error = await wire.explain(cause, this.server?.info?.name);
      // With no caller to reject, nobody else would hear of the death.
      const hasCaller = !this.server ||
        calls.waiting.some(({ method }) => method !== "subscriptions/listen");
      if (!hasCaller && !this.#gone.signal.aborted) {
        this.#settings.report(error);
      }
      wire.close(); // First, so that no cancellation is written to the dead.
      this.close(error);
    }
    await wire.close();
    return this.#gone.signal.reason;
  }

  #checkResultType(method: string, { resultType }: JsonObject): void {
    if (resultType === "complete" || resultType === undefined) return;
    // An extension may add types. Whoever declared it knows which.
    if (this.#settings.capabilities.extensions) return;
    throw new TypeError(
      `Invalid result of "${method}": its resultType is unknown: ` +
        JSON.stringify(resultType),
    );
  }

  #route(notification: NotificationMessage): void {
    if (this.#listeners?.route(notification)) return;
    const { method, params } = notification;
    if (method === "notifications/cancelled") this.#peer.cancel(params);
    else this.#settings.onNotification(notification);
  }

  /** Answers a legacy server's request. */
  async #answer(request: Incoming): Promise<JsonObject> {
    const { id, method, params, controller: { signal } } = request;
    await this.#probed.promise; // Only the era tells whether to answer.
    if (this.#isModern) {
      const problem = `Ignored "${method}": a modern server sends no requests`;
      this.#settings.report(new Error(problem));
    }
    if (this.#isModern || !this.usable) this.#peer.cancel({ requestId: id });
    signal.throwIfAborted();
    if (method === "ping") return {};

    // A person may be asked, and any request in flight may be the reason.
    const release = this.#peer.calls.holdTimeouts();
    try {
      return await abortable(this.#runHandler(method, params, signal), signal);
    } finally {
      release();
    }
  }

  async #runHandler(
    method: string,
    params: JsonObject,
    signal: AbortSignal,
  ): Promise<JsonObject> {
    const { handlers } = this.#settings;
    if (!Object.hasOwn(handlers, method)) {
      const message = `The client has no handler for "${method}"`;
      throw this.#isModern
        ? new Error(message)
        : new RpcError(Code.methodNotFound, message);
    }
    return toPayload(await handlers[method](params, { signal }), "result");
  }
}
