// A client's conversation with one server process. It hides the revision: the
// caller's requests and handlers look the same in all of them.

import type { Frame } from "../framing.ts";
import {
  LegacyListeners,
  type Listeners,
  ModernListeners,
  type SubscriptionQueue,
} from "./client_listen.ts";
import {
  type ConnectionSettings,
  type Implementation,
  LOG,
  Meta,
  type MethodHandler,
  missingCapabilities,
  MODERN,
  needsInput,
  type Question,
  type RequestOptions,
  runRounds,
  type ServerDescription,
  severity,
  type SubscriptionFilter,
} from "./mcp.ts";
import {
  asObject,
  checkLimit,
  isObject,
  type JsonObject,
  type NotificationMessage,
  toParams,
  toPayload,
} from "./message.ts";
import { flushStderr } from "./report.ts";
import {
  asOwnError,
  Code,
  type Incoming,
  IncomingRequests,
  isBadRequest,
  RpcError,
  withLongIds,
} from "./rpc.ts";
import { isBadResponse, OutgoingRequests } from "./rpc_outgoing.ts";
import { abortable } from "./wait.ts";
import { type Channel, type Exit, Wire } from "./wire.ts";
import { Outbox } from "./wire_outbox.ts";

/** Responds to one kind of question from a server, like a server's `Handler`. */
export type ClientHandler = MethodHandler<{ signal: AbortSignal }>;

/** A client's options, checked and with their defaults. */
export interface ClientSettings extends ConnectionSettings {
  info: Implementation;
  capabilities: JsonObject;
  handlers: Record<string, ClientHandler>;
  timeout: number;
  probeTimeout: number;
  logLevel?: string;
}

/**
 * A session's life. While `probing`, it cannot know whether to respond to a
 * request. While `dying`, it reads the last output of a server that is gone.
 */
const STATES = ["probing", "initializing", "ready", "dying", "closed"] as const;
type State = typeof STATES[number];

export class ClientSession {
  /** Resolves when the process is gone, with the reason and how it had done. */
  readonly closed: Promise<{ error: Error; hasWorked: boolean }>;
  readonly #settings: ClientSettings;
  readonly #outbox: Outbox;
  readonly #wire: Wire;
  readonly #outgoing: OutgoingRequests;
  readonly #incoming: IncomingRequests;
  readonly #gone = new AbortController();
  readonly #probed = Promise.withResolvers<void>();
  #state: State = "probing";
  #server?: ServerDescription;
  #listeners?: Listeners;
  #hasWorked = false;
  readonly #modernMeta: JsonObject;
  /** The level below which a legacy server's logs are dropped. */
  #logLevel: unknown;
  /** Receives each line that makes no sense, until the session is ready. */
  #onNonsense?: (frame: Frame) => void;

  constructor(
    channel: Channel,
    settings: ClientSettings,
    onNonsense: (frame: Frame) => void,
  ) {
    this.#settings = settings;
    this.#onNonsense = onNonsense;
    this.#logLevel = settings.logLevel;
    this.#modernMeta = modernMeta(settings);
    const outbox = this.#outbox = new Outbox(channel.writable, settings);
    this.#outgoing = new OutgoingRequests(outbox, settings.report);
    this.#incoming = new IncomingRequests(outbox, settings.report);
    this.#wire = new Wire(channel, outbox, settings, this.#receive.bind(this));
    this.closed = this.#watch();
  }

  /** False from the first sign that the process is gone or going. */
  get isReady(): boolean {
    return this.#state === "ready";
  }

  get #isModern(): boolean {
    return this.#server?.protocolVersion === MODERN;
  }

  /** Sends a request of the handshake. Neither era lets one be cancelled. */
  handshake(
    method: string,
    params: JsonObject,
    timeout: number,
  ): Promise<JsonObject> {
    if (method === "initialize") this.#advance("initializing");
    return this.#outgoing.request(method, params, {
      timeout,
      isUncancellable: true,
    });
  }

  /** Ends the handshake. */
  begin(server: ServerDescription): void {
    const { timeout } = this.#settings;
    this.#server = server;
    this.#onNonsense = undefined;
    this.#listeners = this.#isModern
      ? new ModernListeners(this.#outgoing, timeout, this.#modernMeta)
      : new LegacyListeners(
        this.#outgoing,
        timeout,
        server.capabilities,
        this.#gone.signal,
      );
    this.#advance("ready");
    if (this.#isModern) return;
    this.#outbox.send({ jsonrpc: "2.0", method: "notifications/initialized" });
  }

  /** Sends a request, and runs any input rounds. It has waited `spent` ms. */
  async request(
    method: string,
    given: object | undefined,
    options: RequestOptions,
    spent = 0,
  ): Promise<JsonObject> {
    const params = this.#withMeta(toParams(given));
    const { timeout = this.#settings.timeout, signal, onProgress } = options;
    checkLimit("timeout", timeout);
    const call = {
      timeout: Math.max(0, timeout - spent),
      timeoutAfterProgress: options.resetTimeoutOnProgress
        ? timeout
        : undefined,
      signal,
      onProgress,
    };
    let result = await this.#outgoing.request(method, params, call);
    if (method === "logging/setLevel") this.#logLevel = params?.level;
    if (this.#isModern && needsInput(result) && !options.allowInputRequired) {
      const stop = AbortSignal.any([
        this.#gone.signal,
        signal ?? this.#gone.signal,
      ]);
      const declared = asObject(
        asObject(params?._meta)[Meta.clientCapabilities],
      );
      result = await runRounds(result, {
        method,
        params,
        signal: stop,
        ask: (question) => this.#ask(question, declared, stop),
        retry: (params) =>
          this.#outgoing.request(method, params, { ...call, timeout }),
      });
    }
    if (this.#isModern) this.#checkResultType(method, result);
    this.#hasWorked = true;
    return result;
  }

  async notify(method: string, given?: object): Promise<void> {
    const params = this.#isModern
      ? toParams(given)
      : withoutEra(toParams(given));
    const refusal = this.#outbox.refusal(`"${method}"`);
    if (refusal) throw refusal;
    const line = this.#outbox.notify(method, params);
    const room = this.#outbox.roomAfter(line, `"${method}"`);
    await (this.#outbox.full ? abortable(room, this.#gone.signal) : room);
  }

  listen(filter: SubscriptionFilter, queue: SubscriptionQueue): Promise<void> {
    return this.#listeners!.listen(filter, queue);
  }

  /** Cancels what is pending, and resolves when the channel is closed. */
  async close(reason: unknown): Promise<void> {
    this.#stop(reason);
    await this.closed;
  }

  /** How the process ended, if that is known. */
  exit(): Promise<Exit | undefined> {
    return this.#wire.exit();
  }

  #advance(state: State): void {
    if (STATES.indexOf(state) > STATES.indexOf(this.#state)) {
      this.#state = state;
    }
    this.#probed.resolve();
  }

  #stop(reason: unknown, isCleanExit = false): void {
    this.#advance("closed");
    this.#outgoing.end(reason, isCleanExit);
    this.#incoming.cancelAll("Connection closed");
    this.#gone.abort(reason);
    this.#wire.close();
  }

  async #watch(): Promise<{ error: Error; hasWorked: boolean }> {
    const { report } = this.#settings;
    const { signal: gone } = this.#gone;
    const cause = await Promise.race([
      this.#wire.interrupted(),
      new Promise((resolve) => gone.addEventListener("abort", resolve)),
    ]);
    if (!gone.aborted) {
      this.#advance("dying");
      const error = await this.#wire.explain(cause, this.#server?.info?.name);
      // With no caller to reject, nobody else would hear of the death.
      const hasCaller = !this.#server ||
        this.#outgoing.methods.some((each) => each !== "subscriptions/listen");
      if (!hasCaller && !gone.aborted) report(error);
      this.#outbox.abandon(); // First, so that no cancellation is written.
      this.#stop(error, error.exitCode === 0);
    }
    await this.#wire.close();
    this.#outbox.reportUnsent();
    await flushStderr();
    return { error: gone.reason, hasWorked: this.#hasWorked };
  }

  /** Adds what the revision needs, and keeps forwarded params from changing it. */
  #withMeta(params: JsonObject | undefined): JsonObject | undefined {
    if (!this.#isModern) return withoutEra(params);
    if (!params || !("_meta" in params)) {
      return { ...params, _meta: this.#modernMeta };
    }
    const { _meta: own, ...rest } = params;
    const _meta = {
      ...this.#modernMeta,
      ...asObject(own),
      [Meta.protocolVersion]: MODERN,
    };
    return { ...rest, _meta };
  }

  #checkResultType(method: string, { resultType }: JsonObject): void {
    if (resultType === "complete" || resultType === undefined) return;
    // An extension may add types. Whoever declared it knows which.
    if (
      resultType === "input_required" || this.#settings.capabilities.extensions
    ) return;
    throw new TypeError(
      `Invalid result of "${method}": its resultType is unknown: ` +
        JSON.stringify(resultType),
    );
  }

  /** A client never holds its input. Of bad lines, it responds only to requests. */
  #receive(given: Frame, isCut: boolean): void {
    const frame = withLongIds(given);
    if (!frame.ok) {
      const { error } = frame;
      this.#settings.report(error);
      this.#onNonsense?.(frame);
      // A server that died in mid-line is reported for its death instead.
      if (this.#outgoing.rescue(frame, isCut) || isCut) return;
      if (isBadResponse(error)) this.#outgoing.reject(error.id, error);
      else if (this.isReady && !this.#isModern && isBadRequest(frame)) {
        this.#incoming.refuseLine(error);
      }
    } else if (!("method" in frame.message)) {
      if (!this.#outgoing.receive(frame.message)) this.#onNonsense?.(frame);
    } else if ("id" in frame.message) {
      this.#incoming.run(frame.message, (request) => this.#respond(request));
    } else this.#route(frame.message);
  }

  #route(notification: NotificationMessage): void {
    const { method, params } = notification;
    if (
      method === "notifications/progress" && this.#outgoing.progress(params)
    ) return;
    if (this.#listeners?.route(notification)) return;
    if (method === "notifications/cancelled") {
      return this.#incoming.cancel(params);
    }
    // A legacy server may not have filtered its logs.
    const isUnwantedLog = method === LOG && !this.#isModern &&
      severity(params?.level) < severity(this.#logLevel);
    if (!isUnwantedLog) this.#settings.onNotification(notification);
  }

  /** Responds to a legacy server's request. A modern client writes no response. */
  async #respond(request: Incoming): Promise<JsonObject> {
    const { id, method, controller: { signal } } = request;
    const { report, capabilities } = this.#settings;
    await this.#probed.promise;
    if (this.#isModern) {
      report(
        new Error(`Ignored "${method}": a modern server sends no requests`),
      );
    }
    if (this.#isModern || this.#state === "dying" || this.#state === "closed") {
      this.#incoming.cancel({ requestId: id });
    }
    const refusal = this.#outbox.refusal("an answer");
    if (refusal) report(refusal);
    signal.throwIfAborted();
    if (refusal) throw new RpcError(Code.internalError, refusal.message);
    if (method === "ping") return {};

    // A person may be asked, and any request in flight may be the reason.
    const resume = this.#outgoing.pauseTimeouts();
    try {
      return await abortable(this.#ask(request, capabilities, signal), signal);
    } catch (error) {
      throw asOwnError(error);
    } finally {
      resume();
    }
  }

  /** Runs the handler for a question, if this client declared what it needs. */
  async #ask(
    question: Question,
    declared: JsonObject,
    signal: AbortSignal,
  ): Promise<JsonObject> {
    const { method, params } = question;
    const { handlers, versions } = this.#settings;
    if (!Object.hasOwn(handlers, method)) {
      const message = `The client has no handler for "${method}"`;
      throw new RpcError(Code.methodNotFound, message);
    }
    const version = this.#server?.protocolVersion ?? versions.legacy[0];
    const missing = missingCapabilities([question], declared, version);
    if (missing) {
      const lacksPart = Object.values(missing).some((parts) =>
        Object.keys(parts).length > 0
      );
      throw new RpcError(
        lacksPart ? Code.invalidParams : Code.methodNotFound,
        `Cannot run "${method}": the client lacks ${
          JSON.stringify(missing)
        } in revision ${version}`,
      );
    }
    return toPayload(await handlers[method](params, { signal }), "result");
  }
}

/** The `_meta` that every modern request carries. */
export function modernMeta(settings: ClientSettings): JsonObject {
  return {
    [Meta.protocolVersion]: MODERN,
    [Meta.clientCapabilities]: settings.capabilities,
    [Meta.clientInfo]: settings.info,
    [Meta.logLevel]: settings.logLevel,
  };
}

/** Removes the keys that would make a server take params for modern ones. */
function withoutEra(params: JsonObject | undefined): JsonObject | undefined {
  if (!isObject(params?._meta)) return params;
  const _meta = { ...params._meta };
  delete _meta[Meta.protocolVersion];
  delete _meta[Meta.clientCapabilities];
  return { ...params, _meta };
}
