// A client's conversation with one server process. It hides the revision: the
// caller's requests and handlers look the same in all of them.

import type { ClientSettings } from "./api.ts";
import { echoError, Evidence, isEcho } from "./evidence.ts";
import {
  LegacyListeners,
  type Listeners,
  ModernListeners,
  type SubscriptionQueue,
} from "./listen.ts";
import type {
  ConnectionLike,
  IncomingRequest,
} from "../wire/connection_types.ts";
import { exitOrClose } from "../wire/exit_status.ts";
import {
  missingCapabilities,
  needsInput,
  type Question,
  runRounds,
} from "../mcp/input_rounds.ts";
import { findObjects, parseLossless } from "../wire/json.ts";
import {
  LOG,
  Meta,
  MODERN,
  type RequestOptions,
  type ServerDescription,
  severity,
} from "../mcp/protocol.ts";
import {
  asObject,
  checkLimit,
  isObject,
  type JsonObject,
  type NotificationMessage,
  toParams,
  toPayload,
} from "../wire/message.ts";
import type { CallOptions, PendingRequest } from "../wire/pending.ts";
import { asOwnError, Code, RpcError } from "../wire/rpc.ts";
import { parseResponse } from "../wire/sloppy_peers.ts";
import { flushStderr } from "../util/stderr.ts";
import type { SubscriptionFilter } from "../mcp/subscriptions.ts";
import { abortable } from "../util/wait.ts";

export class ClientSession {
  readonly connection: ConnectionLike;
  readonly evidence: Evidence = new Evidence();
  /** Resolves when the process is gone, with the reason. */
  readonly closed: Promise<Error>;
  /** What the server said about itself, once the handshake is done. */
  server?: ServerDescription;
  /** Whether any request has succeeded. */
  hasWorked = false;
  readonly #settings: ClientSettings;
  /** Until the probe is over, it is not known whether to respond to a request. */
  readonly #probed = Promise.withResolvers<void>();
  #listeners?: Listeners;
  #hasExited = false;
  readonly #modernMeta: JsonObject;
  /** The level below which a legacy server's logs are dropped. */
  #logLevel: unknown;

  constructor(connection: ConnectionLike, settings: ClientSettings) {
    this.connection = connection;
    this.#settings = settings;
    this.#logLevel = settings.logLevel;
    this.#modernMeta = modernMeta(settings);
    exitOrClose(connection).then(() => this.#hasExited = true);
    this.closed = connection.closed.then(async () => {
      connection.outbox.reportUnsent();
      await flushStderr();
      return connection.closeSignal.reason;
    });
  }

  /** False from the first sign that the process is gone or going. */
  get isReady(): boolean {
    return this.server !== undefined && this.connection.isOpen;
  }

  /** The id of the server's process, while that runs. */
  get pid(): number | undefined {
    const { pid } = this.connection.channel as { pid?: unknown };
    return typeof pid === "number" && !this.#hasExited ? pid : undefined;
  }

  get isLegacy(): boolean {
    return this.server !== undefined && !this.#isModern;
  }

  get #isModern(): boolean {
    return this.server?.protocolVersion === MODERN;
  }

  /** Whether someone waits for the handshake, or for a request's result. */
  get hasCaller(): boolean {
    const isCall = ({ options }: PendingRequest): boolean => !options.isEndless;
    return !this.server || this.connection.pending.all().some(isCall);
  }

  /** Whether a whole response has come, but not the newline that would end it. */
  get hasUnfinishedResponse(): boolean {
    const text = this.connection.inbox.unfinishedLine();
    const [last] = findObjects(text);
    return last !== undefined &&
      parseResponse(text.slice(...last)) !== undefined;
  }

  /** Sends a request of the handshake. Neither era lets one be cancelled. */
  async handshake(
    method: string,
    params: JsonObject,
    timeout: number,
  ): Promise<JsonObject> {
    if (method === "initialize") this.#probed.resolve();
    const options = { timeout, isUncancellable: true };
    return await this.connection.request(method, params, options).result;
  }

  /** Ends the handshake. */
  begin(server: ServerDescription): void {
    const { connection } = this;
    const { timeout } = this.#settings;
    this.server = server;
    this.#probed.resolve();
    for (const { id } of connection.pending.all()) {
      connection.reject(id, new Error("It lost the race of the handshake"));
    }
    this.#listeners = this.#isModern
      ? new ModernListeners(connection, timeout, this.#modernMeta)
      : new LegacyListeners(connection, timeout, server.capabilities);
    if (this.#isModern) return;
    connection.send({ jsonrpc: "2.0", method: "notifications/initialized" });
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
    const sent = this.connection.request(method, params, call);
    let result = await sent.result;
    // The caller may have changed its params by now, so those are read back.
    if (method === "logging/setLevel") this.#logLevel = paramsOf(sent).level;
    if (this.#isModern && needsInput(result) && !options.allowInputRequired) {
      result = await this.#giveInput(result, sent, { ...call, timeout });
    }
    if (this.#isModern) this.#checkResultType(method, result);
    this.hasWorked = true;
    return result;
  }

  /** Runs the input rounds of a request whose `result` asks for input. */
  #giveInput(
    result: JsonObject,
    sent: PendingRequest,
    call: CallOptions,
  ): Promise<JsonObject> {
    const { connection } = this;
    const { method } = sent;
    const signal = AbortSignal.any([
      connection.closeSignal,
      call.signal ?? connection.closeSignal,
    ]);
    const meta = asObject(paramsOf(sent)._meta);
    const declared = asObject(meta[Meta.clientCapabilities]);
    return runRounds(result, {
      method,
      params: () => paramsOf(sent),
      signal,
      ask: (question) => this.#ask(question, declared, signal),
      retry: (params) => connection.request(method, params, call).result,
    });
  }

  async notify(method: string, given?: object): Promise<void> {
    const params = this.#isModern
      ? toParams(given)
      : withoutEra(toParams(given));
    const { outbox, closeSignal: signal } = this.connection;
    outbox.checkRoomFor(method);
    const line = this.connection.notify(method, params);
    const room = outbox.roomAfter(line, `"${method}"`);
    await (outbox.isFull ? abortable(room, signal) : room);
  }

  listen(filter: SubscriptionFilter, queue: SubscriptionQueue): Promise<void> {
    return this.#listeners!.listen(filter, queue);
  }

  /** Cancels what is pending, and resolves when the channel is closed. */
  async close(reason: unknown): Promise<void> {
    this.connection.close(reason);
    await this.closed;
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

  /** Hands a notification to its subscriptions, or to the caller. */
  route(notification: NotificationMessage): void {
    const { method, params } = notification;
    if (this.#listeners?.route(notification)) return;
    if (method === "notifications/cancelled") return;
    // A legacy server may not have filtered its logs.
    const isUnwantedLog = method === LOG && !this.#isModern &&
      severity(params?.level) < severity(this.#logLevel);
    if (!isUnwantedLog) this.#settings.onNotification(notification);
  }

  /** Responds to a legacy server's request. A modern client writes no response. */
  async respondTo(request: IncomingRequest): Promise<JsonObject> {
    const { id, method, controller: { signal } } = request;
    const { report, capabilities } = this.#settings;
    const { connection } = this;
    if (isEcho(method) && connection.pending.get(id)?.method === method) {
      this.#stopEcho(request);
    }
    if (!this.server) await abortable(this.#probed.promise, signal);
    if (this.#isModern) {
      report(
        new Error(`Ignored "${method}": a modern server sends no requests`),
      );
    }
    if (this.#isModern || !connection.isOpen) connection.abortHandler(id);
    const noRoom = connection.outbox.noRoomError("an answer");
    if (noRoom) report(noRoom);
    signal.throwIfAborted();
    if (noRoom) throw new RpcError(Code.internalError, noRoom.message);
    if (method === "ping") return {};

    // A person may be asked, and any request in flight may be the reason.
    const resume = connection.pending.pauseTimeouts();
    try {
      return await abortable(this.#ask(request, capabilities, signal), signal);
    } catch (error) {
      throw asOwnError(error);
    } finally {
      resume();
    }
  }

  /**
   * A modern client writes no response, so an echo only makes noise. A legacy one
   * would respond to its own requests, and take those responses for the server's.
   */
  #stopEcho({ id, method }: IncomingRequest): void {
    this.connection.abortHandler(id);
    this.evidence.noteEcho();
    if (method === "initialize") this.connection.close(echoError(method));
    else this.#settings.report(echoError(method));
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
    const version = this.server?.protocolVersion ?? versions.legacy[0];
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

/** A request's params, as they were written. */
function paramsOf({ line }: PendingRequest): JsonObject {
  return asObject(parseLossless(line.text).params);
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
