// One `Client` across the lives of several server processes.
//
// A dead server is relaunched when someone needs it, after a backoff, and only
// once its processes are gone. Everyone who waits shares one relaunch, and
// `close` wins against it. No request is ever sent again: it may have had its
// effect before the server died.

import { type Subscription, SubscriptionQueue } from "./client_listen.ts";
import {
  type OpenChannel,
  type Opened,
  openSession,
} from "./client_negotiate.ts";
import type {
  ClientHandler,
  ClientSession,
  ClientSettings,
} from "./client_session.ts";
import {
  checkConnectionOptions,
  type ConnectionOptions,
  type Implementation,
  INPUT_CAPABILITY,
  isFilter,
  LOG_LEVELS,
  type RequestOptions,
  type ServerDescription,
  severity,
  type SubscriptionFilter,
} from "./mcp.ts";
import { checkLimit, type JsonObject } from "./message.ts";
import {
  abortable,
  delay,
  ignore,
  onAbort,
  startTimer,
  withTimeout,
} from "./wait.ts";
import { ConnectionClosedError } from "./wire.ts";

/** The options of `connect`. */
export interface ConnectOptions extends ConnectionOptions {
  /** This client's name and version. Defaults to the library's. */
  info?: Implementation;
  /** What this client can do. Defaults to what `handlers` imply. */
  capabilities?: object;
  /**
   * A handler for each kind of question from a server: `elicitation/create`,
   * `sampling/createMessage` or `roots/list`. No timeout runs meanwhile.
   */
  handlers?: Record<string, ClientHandler>;
  /** Asks for the server's logs from this level up, for `onNotification`. */
  logLevel?:
    | "debug"
    | "info"
    | "notice"
    | "warning"
    | "error"
    | "critical"
    | "alert"
    | "emergency";
  /** Milliseconds to wait for each response. Defaults to 60,000. */
  timeout?: number;
  /** Milliseconds of silence that suggest a legacy server. Defaults to 5,000. */
  probeTimeout?: number;
  /** Whether to relaunch a server that has died. Defaults to true. */
  restart?: boolean;
  /** Aborts connecting. It has no effect afterwards. */
  signal?: AbortSignal;
}

/** A connection to a server, made by `connect`. */
export interface Client extends AsyncDisposable {
  /** What the server said about itself. A restart can change it. */
  readonly server: ServerDescription;
  /** Resolves when the client is closed and its server is gone. */
  readonly closed: Promise<void>;
  /**
   * Sends a request, and returns its result. Nothing checks that the result is
   * of the type `Result`.
   *
   * It rejects with an `RpcError` if the server refuses, a `FramingError` if
   * the response cannot be read, a `ConnectionClosedError` if the server dies, a
   * `DOMException` named `TimeoutError`, or the reason of its `signal`.
   */
  request<Result extends object = JsonObject>(
    method: string,
    params?: object,
    options?: RequestOptions,
  ): Promise<Result>;
  /**
   * Sends a notification. It waits while too much output is unwritten, and
   * rejects if the server then stops reading.
   */
  notify(method: string, params?: object): Promise<void>;
  /** Subscribes to changes, and resolves when the server has acknowledged. */
  listen(
    filter: SubscriptionFilter,
    options?: { signal?: AbortSignal },
  ): Promise<Subscription>;
  /** Cancels what is pending and ends the server. It may be called again. */
  close(): Promise<void>;
}

/** Connects over the channel that `open` returns, and again after each death. */
export async function openClient(
  open: OpenChannel,
  options: ConnectOptions,
): Promise<Client> {
  const settings = checkOptions(options);
  const reopen = (probes: boolean, signal?: AbortSignal): Promise<Opened> =>
    openSession(open, settings, probes, signal);
  const first = await reopen(settings.versions.modern, options.signal);
  const supervisor = new Supervisor(
    first,
    (options.restart ?? true) && reopen,
    settings,
  );
  // A plain object, so that its methods work when they are taken off it.
  return {
    get server(): ServerDescription {
      return supervisor.server;
    },
    closed: supervisor.closed,
    request: supervisor.request.bind(supervisor) as Client["request"],
    notify: supervisor.notify.bind(supervisor),
    listen: supervisor.listen.bind(supervisor),
    close: () => supervisor.close(),
    [Symbol.asyncDispose]: () => supervisor.close(),
  };
}

function checkOptions(options: ConnectOptions): ClientSettings {
  const { handlers = {}, logLevel } = options;
  if (logLevel !== undefined && severity(logLevel) === -1) {
    throw new RangeError(
      `Cannot use ${logLevel} as logLevel: choose from ${
        LOG_LEVELS.join(", ")
      }`,
    );
  }
  const implied = Object.keys(handlers)
    .filter((method) => INPUT_CAPABILITY.has(method))
    .map((method) => [INPUT_CAPABILITY.get(method), {}]);
  return {
    ...checkConnectionOptions(options),
    info: options.info ?? { name: "mcp-stdio", version: "0.1.0" },
    capabilities: { ...(options.capabilities ?? Object.fromEntries(implied)) },
    handlers,
    timeout: checkLimit("timeout", options.timeout ?? 60_000),
    probeTimeout: checkLimit("probeTimeout", options.probeTimeout ?? 5000),
    logLevel,
  };
}

const FIRST_BACKOFF = 100;
const LONGEST_BACKOFF = 5000;
/** A process that ran this long makes the backoff start again. */
const HEALTHY_AGE = 10_000;
/** Subscriptions alone relaunch a failing server only this often in a row. */
const MAX_RENEWALS = 5;

type Reopen = (probes: boolean, signal: AbortSignal) => Promise<Opened>;

class Supervisor {
  /** The latest session, which may be dead. */
  #latest: Opened;
  /** Resolves when that session is gone, and `#failure` says why. */
  #latestEnded: Promise<void>;
  readonly #reopen: Reopen | false;
  readonly #settings: ClientSettings;
  readonly #stop = new AbortController();
  readonly #closedByCaller = new ConnectionClosedError("The client is closed");
  readonly #closed = Promise.withResolvers<void>();
  #relaunch?: Promise<ClientSession>;
  /** The relaunches since the server last worked, and its latest failure. */
  #attempts = 0;
  #failure: { error?: unknown; at: number } = { at: 0 };

  constructor(first: Opened, reopen: Reopen | false, settings: ClientSettings) {
    this.#latest = first;
    this.#reopen = reopen;
    this.#settings = settings;
    this.#latestEnded = this.#recordEnd(first.session);
  }

  get server(): ServerDescription {
    return this.#latest.server;
  }

  /** Resolves when there is no process, and will be none. */
  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  request(
    method: string,
    params?: object,
    options: RequestOptions = {},
  ): Promise<JsonObject> {
    if (options.maxTotalTimeout !== undefined) {
      return this.#requestWithin(method, params, options);
    }
    const { session } = this.#latest;
    if (session.isReady) return session.request(method, params, options);
    const start = performance.now();
    return this.#sessionFor(method, options).then((session) => {
      const spent = Math.floor(performance.now() - start);
      return session.request(method, params, options, spent);
    });
  }

  async notify(method: string, params?: object): Promise<void> {
    let { session } = this.#latest;
    if (!session.isReady) session = await this.#sessionFor(method);
    await session.notify(method, params);
  }

  async listen(
    filter: SubscriptionFilter,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<Subscription> {
    if (!isFilter(filter)) {
      throw new TypeError("Cannot listen: that is not a SubscriptionFilter");
    }
    filter = structuredClone(filter);
    let { session } = this.#latest;
    if (!session.isReady) {
      session = await this.#sessionFor("subscriptions/listen", { signal });
    }
    signal?.throwIfAborted();
    const queue = new SubscriptionQueue();
    const unwatch = signal &&
      onAbort(signal, () => queue.end({ error: signal.reason }));
    this.#keepListening(session, filter, queue).then(
      () => queue.end(),
      (error) => {
        const isClean = queue.isOpen &&
          this.#stop.signal.reason === this.#closedByCaller;
        queue.end(isClean ? undefined : { error });
      },
    ).finally(unwatch);
    await queue.opened;
    this.#attempts = 0;
    return queue;
  }

  /** Ends the client: for its caller, or for a death that is final. */
  close(reason: Error = this.#closedByCaller): Promise<void> {
    if (!this.#stop.signal.aborted) {
      this.#stop.abort(reason);
      const relaunch = this.#relaunch?.catch(ignore);
      Promise.all([this.#latest.session.close(reason), relaunch])
        .then(() => this.#closed.resolve());
    }
    return this.closed;
  }

  async #requestWithin(
    method: string,
    params: object | undefined,
    { maxTotalTimeout, ...options }: RequestOptions,
  ): Promise<JsonObject> {
    const limit = checkLimit("maxTotalTimeout", maxTotalTimeout!);
    const message =
      `No answer to "${method}" within the maxTotalTimeout of ${limit} ms`;
    const timer = new AbortController();
    const stopTimer = startTimer(
      () => timer.abort(new DOMException(message, "TimeoutError")),
      limit,
    );
    const signal = AbortSignal.any([
      options.signal ?? timer.signal,
      timer.signal,
    ]);
    return await this.request(method, params, { ...options, signal }).finally(
      stopTimer,
    );
  }

  async #keepListening(
    session: ClientSession,
    filter: SubscriptionFilter,
    queue: SubscriptionQueue,
  ): Promise<void> {
    while (true) {
      try {
        return await session.listen(filter, queue);
      } catch (error) {
        const hasDied = error instanceof ConnectionClosedError;
        if (!hasDied || !queue.isOpen || queue.signal.aborted) throw error;
      }
      session = await this.#revive(queue.signal);
    }
  }

  /** Waits for a relaunch, which counts toward the timeout of `method`. */
  #sessionFor(
    method: string,
    options: RequestOptions = {},
  ): Promise<ClientSession> {
    const { signal, timeout = this.#settings.timeout } = options;
    return withTimeout(this.#readySession(signal), method, timeout);
  }

  async #readySession(signal?: AbortSignal): Promise<ClientSession> {
    signal?.throwIfAborted();
    this.#stop.signal.throwIfAborted();
    if (this.#latest.session.isReady) return this.#latest.session;
    this.#relaunch ??= this.#launch().finally(() => this.#relaunch = undefined);
    return await abortable(
      abortable(this.#relaunch, this.#stop.signal),
      signal,
    );
  }

  /** Relaunches for a subscription, which has no caller to try again. */
  async #revive(signal: AbortSignal): Promise<ClientSession> {
    while (true) {
      if (!this.#latest.session.isReady) {
        await abortable(this.#latestEnded, signal);
      }
      this.#stop.signal.throwIfAborted();
      const isSpent = this.#attempts >= MAX_RENEWALS && !this.#relaunch;
      if (isSpent && !this.#latest.session.isReady) throw this.#failure.error;
      try {
        return await this.#readySession(signal);
      } catch {
        signal.throwIfAborted();
      }
    }
  }

  async #recordEnd(session: ClientSession): Promise<void> {
    const born = performance.now();
    const { error, hasWorked } = await session.closed;
    const at = performance.now();
    if (hasWorked || at - born >= HEALTHY_AGE) this.#attempts = 0;
    this.#failure = { error, at };
    if (!this.#reopen) this.close(error);
  }

  async #launch(): Promise<ClientSession> {
    const { signal } = this.#stop;
    await this.#latestEnded;
    if (!this.#reopen) throw signal.reason;
    const doubled = FIRST_BACKOFF * 2 ** this.#attempts++;
    const due = this.#failure.at + Math.min(doubled, LONGEST_BACKOFF);
    await delay(due - performance.now(), signal);
    try {
      this.#latest = await this.#reopen(this.#latest.probesAgain, signal);
    } catch (error) {
      this.#failure = { error, at: performance.now() };
      throw error;
    }
    const { session } = this.#latest;
    this.#latestEnded = this.#recordEnd(session);
    if (signal.aborted) await session.close(signal.reason);
    return session;
  }
}
