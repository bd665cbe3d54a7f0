// One `Client` across the lives of several server processes.
//
// A dead server is relaunched when someone needs it, after a backoff, and only
// once its processes are gone. Everyone who waits shares one relaunch, and
// `close` wins against it. No request is ever sent again: it may have had its
// effect before the server died.

import type { Client, ClientSettings, Subscription } from "./client_api.ts";
import { SubscriptionQueue } from "./client_listen.ts";
import { negotiate, type Opened, type Opener } from "./client_negotiate.ts";
import type { ClientSession } from "./client_session.ts";
import { ConnectionClosedError } from "./exit_status.ts";
import type { RequestOptions, ServerDescription } from "./mcp.ts";
import { checkLimit, type JsonObject } from "./message.ts";
import { isFilter, LISTEN, type SubscriptionFilter } from "./subscriptions.ts";
import {
  abortable,
  delay,
  ignore,
  onAbort,
  startTimer,
  timeoutError,
  withTimeout,
} from "./wait.ts";

/** Makes the client for a first session, and for those that follow it. */
export function supervise(
  first: Opened,
  opener: Opener,
  settings: ClientSettings,
): Client {
  const supervisor = new Supervisor(first, opener, settings);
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

const FIRST_BACKOFF = 100;
const LONGEST_BACKOFF = 5000;
/** A process that ran this long makes the backoff start again. */
const HEALTHY_AGE = 10_000;
/** Subscriptions alone relaunch a failing server only this often in a row. */
const MAX_RENEWALS = 5;

class Supervisor {
  /** The latest session, which may be dead. */
  #latest: Opened;
  /** Resolves when that session is gone, and `#failure` says why. */
  #latestEnded: Promise<void>;
  readonly #opener: Opener;
  readonly #settings: ClientSettings;
  readonly #stop = new AbortController();
  readonly #closedByCaller = new ConnectionClosedError("The client is closed");
  readonly #closed = Promise.withResolvers<void>();
  #relaunch?: Promise<ClientSession>;
  /** The relaunches since the server last worked, and its latest failure. */
  #attempts = 0;
  #failure: { error?: unknown; at: number } = { at: 0 };

  constructor(first: Opened, opener: Opener, settings: ClientSettings) {
    this.#latest = first;
    this.#opener = opener;
    this.#settings = settings;
    this.#latestEnded = this.#recordEnd(first.session);
  }

  get server(): ServerDescription {
    return this.#latest.session.server!;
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
      session = await this.#sessionFor(LISTEN, { signal });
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
    const timer = new AbortController();
    const stopTimer = startTimer(
      () => timer.abort(timeoutError(method, limit, "maxTotalTimeout")),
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
    const error = await session.closed;
    const at = performance.now();
    if (session.hasWorked || at - born >= HEALTHY_AGE) this.#attempts = 0;
    this.#failure = { error, at };
    if (!this.#settings.restart) this.close(error);
  }

  async #launch(): Promise<ClientSession> {
    const { signal } = this.#stop;
    await this.#latestEnded;
    if (!this.#settings.restart) throw signal.reason;
    const doubled = FIRST_BACKOFF * 2 ** this.#attempts++;
    const due = this.#failure.at + Math.min(doubled, LONGEST_BACKOFF);
    await delay(due - performance.now(), signal);
    try {
      const options = { signal, probes: this.#latest.probesAgain };
      this.#latest = await negotiate(this.#opener, this.#settings, options);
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
