// Keeps a client supplied with a live session.
//
// A dead server is relaunched when someone needs it, after a backoff, and only
// once its processes are gone. Everyone who waits shares one relaunch, and
// `close` wins against it. No request is ever replayed: it may have had its
// effect before the server died.

import { ConnectionClosedError } from "./_protocol.ts";
import { Session, type Settings } from "./_session.ts";
import { abortable, delay, ignore } from "./internal/wait.ts";

const FIRST_BACKOFF = 100;
const LONGEST_BACKOFF = 5000;
/** A process that lived this long did not die of the last one's trouble. */
const HEALTHY_AGE = 10_000;
/** Subscriptions alone do not keep a failing server in a loop for ever. */
const MAX_RENEWALS = 5;

export class Supervisor {
  /** The latest session, which may be dead. */
  session: Session;
  closedByCaller = false;
  readonly #settings: Settings;
  readonly #restart: boolean;
  readonly #stop = new AbortController();
  readonly #closed = Promise.withResolvers<void>();
  /** Resolves when the latest session is gone and has been accounted for. */
  #sessionOver: Promise<void>;
  #relaunch?: Promise<Session>;
  /** The relaunches since the server last worked, and its latest failure. */
  #attempts = 0;
  #failure: { error?: unknown; at: number } = { at: 0 };

  constructor(session: Session, settings: Settings, restart: boolean) {
    this.session = session;
    this.#settings = settings;
    this.#restart = restart;
    this.#sessionOver = this.#recordEnd(session);
  }

  /** Resolves when there is no process, and will be none. */
  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  /** Gives a usable session, relaunching the server if it must. */
  async live(signal?: AbortSignal): Promise<Session> {
    signal?.throwIfAborted();
    this.#stop.signal.throwIfAborted();
    if (this.session.usable) return this.session;
    this.#relaunch ??= this.#launch().finally(() => this.#relaunch = undefined);
    return await abortable(
      abortable(this.#relaunch, this.#stop.signal),
      signal,
    );
  }

  /** Like `live`, for a subscription, which has no caller to try again. */
  async revive(signal: AbortSignal): Promise<Session> {
    while (true) {
      if (!this.session.usable) await abortable(this.#sessionOver, signal);
      this.#stop.signal.throwIfAborted();
      const isSpent = this.#attempts >= MAX_RENEWALS && !this.#relaunch;
      if (isSpent && !this.session.usable) throw this.#failure.error;
      try {
        return await this.live(signal);
      } catch {
        signal.throwIfAborted();
      }
    }
  }

  /** Ends the client: for its caller, or for a death that is final. */
  close(death?: Error): Promise<void> {
    if (!this.#stop.signal.aborted) {
      const reason = death ?? new ConnectionClosedError("The client is closed");
      this.closedByCaller = !death;
      this.#stop.abort(reason);
      const relaunch = this.#relaunch?.catch(ignore);
      Promise.all([this.session.close(reason), relaunch])
        .then(() => this.#closed.resolve());
    }
    return this.closed;
  }

  async #recordEnd(session: Session): Promise<void> {
    const born = performance.now();
    const error = await session.closed;
    const at = performance.now();
    if (session.succeeded || at - born >= HEALTHY_AGE) this.#attempts = 0;
    this.#failure = { error, at };
    if (!this.#restart) this.close(error);
  }

  async #launch(): Promise<Session> {
    const { signal } = this.#stop;
    await this.#sessionOver;
    const doubled = FIRST_BACKOFF * 2 ** this.#attempts++;
    const due = this.#failure.at + Math.min(doubled, LONGEST_BACKOFF);
    await delay(due - performance.now(), signal);
    try {
      this.session = await Session.open(this.#settings, signal);
    } catch (error) {
      this.#failure = { error, at: performance.now() };
      throw error;
    }
    this.#sessionOver = this.#recordEnd(this.session);
    if (signal.aborted) await this.session.close(signal.reason);
    return this.session;
  }
}
