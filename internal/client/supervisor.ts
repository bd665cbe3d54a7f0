// The server processes of one client, one after another.
//
// A dead server is relaunched when someone needs it, after a backoff, and only
// once its processes are gone. Everyone who waits shares one relaunch, and
// `close` wins against it. No request is ever sent again: it may have had its
// effect before the server died.

import type { ClientSettings } from "./api.ts";
import { negotiate, type Opened, type Opener } from "./handshake.ts";
import type { ClientSession } from "./session.ts";
import {
  ConnectionClosedError,
  stderrOf,
  withStderr,
} from "../wire/exit_status.ts";
import type { RequestOptions, ServerDescription } from "../mcp/protocol.ts";
import {
  abortable,
  delay,
  ignore,
  settlesWithin,
  timeoutError,
} from "../util/wait.ts";

const FIRST_BACKOFF = 100;
const LONGEST_BACKOFF = 5000;
/** A process that ran this long makes the backoff start again. */
const HEALTHY_AGE = 10_000;
/** Subscriptions alone relaunch a failing server only this often in a row. */
const MAX_RENEWALS = 5;

/** A launch after the first, from its backoff to the end of its handshake. */
interface Relaunch {
  readonly done: Promise<ClientSession>;
  readonly controller: AbortController;
  /** How many callers wait for it, and so will hear if it fails. */
  callers: number;
}

export class Supervisor {
  /** The latest session that finished its handshake. It may be dead. */
  #latest: Opened;
  /** The latest session of all, which may still be in its handshake. */
  #newest: ClientSession;
  /** Resolves when the latest process is gone. */
  #gone: Promise<void>;
  readonly #opener: Opener;
  readonly #settings: ClientSettings;
  /** Why the client is closed, if it is. */
  #endedBy?: Error;
  #wasCloseCalled = false;
  readonly #closedByCaller = new ConnectionClosedError("The client is closed");
  readonly #restarted = new ConnectionClosedError("The server was restarted");
  #closed = Promise.withResolvers<void>();
  #relaunch?: Relaunch;
  #restarting?: Promise<void>;
  /** The relaunches since the server last worked, and its latest failure. */
  #attempts = 0;
  #failure: { error?: unknown; at: number } = { at: -Infinity };

  constructor(first: Opened, opener: Opener, settings: ClientSettings) {
    this.#latest = first;
    this.#newest = first.session;
    this.#opener = {
      open: opener.open,
      start: (channel) => this.#newest = opener.start(channel),
    };
    this.#settings = settings;
    this.#gone = this.#recordEnd(first.session);
  }

  /** The session, unless its process is gone or going. */
  get ready(): ClientSession | undefined {
    const { session } = this.#latest;
    return session.isReady ? session : undefined;
  }

  get server(): ServerDescription {
    return this.#latest.session.server!;
  }

  get pid(): number | undefined {
    return this.#newest.pid;
  }

  /** Resolves when there is no process, and will be none. */
  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get isClosedByCaller(): boolean {
    return this.#endedBy === this.#closedByCaller;
  }

  /** Whether `error` only says that the caller has ended the server. */
  isAskedFor(error: unknown): boolean {
    return error === this.#closedByCaller || error === this.#restarted;
  }

  close(): Promise<void> {
    this.#wasCloseCalled = true;
    this.#end(this.#closedByCaller);
    return this.closed;
  }

  /** Ends the client: for its caller, or for a death with `restart: false`. */
  #end(reason: Error): void {
    if (this.#endedBy) return;
    this.#endedBy = reason;
    this.#endProcess(reason).then(this.#closed.resolve);
  }

  /** Ends the process for the caller. That is no failure, so no backoff follows. */
  async restart(): Promise<void> {
    if (this.#wasCloseCalled) throw this.#closedByCaller;
    // A death has closed a client with `restart: false`. This opens it again.
    if (this.#endedBy) this.#closed = Promise.withResolvers();
    this.#endedBy = undefined;
    this.#restarting ??= this.#gone = this.#endProcess(this.#restarted)
      .then(() => {
        this.#restarting = undefined;
        this.#failure = { at: -Infinity };
        this.resetBackoff();
      });
    await this.#restarting;
  }

  resetBackoff(): void {
    this.#attempts = 0;
  }

  /** Waits for a relaunch, for as long as a request for `method` may wait. */
  async sessionFor(
    method: string,
    { signal, timeout = this.#settings.timeout }: RequestOptions = {},
  ): Promise<ClientSession> {
    signal?.throwIfAborted();
    const relaunch = this.#joinRelaunch();
    const session = abortable(relaunch.done, relaunch.controller.signal);
    const waiting = abortable(session, signal);
    relaunch.callers++;
    const hasEnded = await settlesWithin(timeout, waiting);
    relaunch.callers--;
    if (hasEnded) return await waiting;
    const { server, connection } = this.#newest;
    const stderr = server ? "" : await stderrOf(connection);
    const note = withStderr(", since the server is still starting", stderr);
    throw timeoutError(method, timeout, "timeout", note);
  }

  /** Relaunches for a subscription, which has no caller to try again. */
  async revive(signal: AbortSignal): Promise<ClientSession> {
    while (true) {
      if (!this.ready) await abortable(this.#gone, signal);
      if (this.#endedBy) throw this.#endedBy;
      if (this.ready) return this.ready;
      const isSpent = this.#attempts >= MAX_RENEWALS && !this.#relaunch;
      if (isSpent) throw this.#failure.error;
      await abortable(this.#joinRelaunch().done.catch(ignore), signal);
    }
  }

  #joinRelaunch(): Relaunch {
    if (this.#endedBy) throw this.#endedBy;
    if (this.#relaunch) return this.#relaunch;
    const controller = new AbortController();
    const done = this.#launch(controller.signal).finally(() => {
      if (this.#relaunch === relaunch) this.#relaunch = undefined;
    });
    const relaunch: Relaunch = { done, controller, callers: 0 };
    done.catch((error) => {
      const isUnheard = relaunch.callers === 0 && !controller.signal.aborted;
      if (isUnheard) this.#settings.report(error);
    });
    return this.#relaunch = relaunch;
  }

  async #launch(signal: AbortSignal): Promise<ClientSession> {
    await this.#gone;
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
    if (signal.aborted) await session.close(signal.reason);
    signal.throwIfAborted();
    this.#relaunch = undefined;
    this.#gone = this.#recordEnd(session);
    this.#settings.onRestart(session.server!);
    return session;
  }

  /** Ends the process that runs or is being launched. Resolves when it is gone. */
  async #endProcess(reason: Error): Promise<void> {
    const relaunch = this.#relaunch;
    this.#relaunch = undefined;
    relaunch?.controller.abort(reason);
    await Promise.all([
      this.#latest.session.close(reason),
      relaunch?.done.catch(ignore),
      this.#gone,
    ]);
  }

  async #recordEnd(session: ClientSession): Promise<void> {
    const born = performance.now();
    const error = await session.closed;
    const at = performance.now();
    if (session.hasWorked || at - born >= HEALTHY_AGE) this.resetBackoff();
    this.#failure = { error, at };
    if (!this.#settings.restart && !this.#restarting) this.#end(error);
  }
}
