// The table of requests that wait for a response, with their signals, timeouts
// and progress. A request leaves it only by `take`, which leaves nothing behind.

import { Clock } from "./clock.ts";
import type { Line } from "./line_queue.ts";
import { asObject, isId, type JsonObject } from "./message.ts";
import { catchAndReport, type Report } from "../util/report.ts";
import { onAbort, startTimer, timeoutError } from "../util/wait.ts";

/** How far a request has come. */
export interface Progress {
  /** The work done. It must grow with each report. */
  progress: number;
  /** The total amount of work, if known. */
  total?: number;
  /** A few words for a person. */
  message?: string;
}

export interface CallOptions {
  timeout: number;
  /** The timeout that starts again at each progress report, if one does. */
  timeoutAfterProgress?: number;
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** Whether to give up on it without sending a cancellation. */
  isUncancellable?: boolean;
  /** Whether it is a subscription, whose response would only end it. */
  isEndless?: boolean;
}

export interface PendingRequest {
  readonly id: number;
  readonly method: string;
  readonly options: CallOptions;
  readonly line: Line;
  readonly result: Promise<JsonObject>;
  resolve(result: JsonObject): void;
  reject(reason: unknown): void;
}

interface Entry extends PendingRequest {
  readonly progressToken: unknown;
  readonly clock: Clock;
  /** When it times out, by its clock. */
  due: number;
  unwatch?(): void;
  stopTimer?(): void;
}

/** The shared timer fires at least this often, so that it has few ids to go through. */
const LONGEST_SHARED = 1000;
/** The least time between two looks at a request whose time is stopped. */
const PAUSED_CHECK = 50;

export class PendingRequests {
  readonly #giveUp: (id: number, reason: unknown) => void;
  readonly #report: Report;
  /**
   * Fast path: a record by id, not a Map. Under constant adding and deleting,
   * V8's Map keeps settled requests alive past a collection, which costs 10%.
   */
  readonly #byId: Record<number, Entry> = Object.create(null);
  readonly #byProgressToken = new Map<unknown, Entry>();
  /** Random, so that no token that a caller chose or forwarded is one of ours. */
  readonly #tokenPrefix = `${Math.random().toString(36).slice(2)}-`;
  /** The clock for new requests. It always runs. */
  #clock = new Clock();
  /**
   * Fast path: new requests share one timer, since one each makes a burst 53%
   * slower. The few that still wait when it fires then get their own.
   */
  #shared?: { due: number; firstId: number; stop(): void };
  #lastId = 0;

  /** `giveUp` is called when a request's signal aborts or its timeout passes. */
  constructor(giveUp: (id: number, reason: unknown) => void, report: Report) {
    this.#giveUp = giveUp;
    this.#report = report;
  }

  /** `params` are those that `withProgressToken` returned. */
  add(
    id: number,
    method: string,
    params: JsonObject | undefined,
    line: Line,
    options: CallOptions,
  ): PendingRequest {
    const { signal, timeout } = options;
    const now = performance.now();
    const { promise, resolve, reject } = Promise.withResolvers<JsonObject>();
    const progressToken = wantsProgress(options)
      ? asObject(params?._meta).progressToken
      : undefined;
    const entry: Entry = this.#byId[id] = {
      id,
      method,
      options,
      line,
      result: promise,
      resolve,
      reject,
      progressToken,
      clock: this.#clock,
      due: this.#clock.read(now) + timeout,
      unwatch: signal && this.#watch(id, signal),
    };
    if (progressToken !== undefined) {
      this.#byProgressToken.set(progressToken, entry);
    }
    this.#lastId = id;
    this.#shareTimer(id, now + Math.min(timeout, LONGEST_SHARED));
    return entry;
  }

  get(id: unknown): PendingRequest | undefined {
    return typeof id === "number" ? this.#byId[id] : undefined;
  }

  all(): PendingRequest[] {
    return Object.values(this.#byId);
  }

  /** Removes a request and returns it. Whoever takes it must settle it. */
  take(id: unknown): PendingRequest | undefined {
    const entry = typeof id === "number" ? this.#byId[id] : undefined;
    if (!entry) return undefined;
    delete this.#byId[entry.id];
    if (entry.progressToken !== undefined) {
      this.#byProgressToken.delete(entry.progressToken);
    }
    entry.unwatch?.();
    entry.stopTimer?.();
    return entry;
  }

  #watch(id: number, signal: AbortSignal): () => void {
    return onAbort(signal, () => this.#giveUp(id, signal.reason));
  }

  // Progress

  /** Adds the token by which a request asks for progress, if it wants any. */
  withProgressToken(
    id: number,
    params: JsonObject | undefined,
    options: CallOptions,
  ): JsonObject | undefined {
    if (!wantsProgress(options)) return params;
    const meta = asObject(params?._meta);
    if (!options.onProgress && isId(meta.progressToken)) return params;
    const progressToken = `${this.#tokenPrefix}${id}`;
    return { ...params, _meta: { ...meta, progressToken } };
  }

  /** Handles a progress notification. Returns false if its token is not ours. */
  progress(params: JsonObject): boolean {
    const { progressToken, _meta, ...rest } = params;
    const entry = this.#byProgressToken.get(progressToken);
    if (entry && typeof rest.progress === "number") {
      const { onProgress, timeoutAfterProgress: timeout } = entry.options;
      if (timeout !== undefined) {
        entry.due = entry.clock.read(performance.now()) + timeout;
      }
      const progress = { ...rest, progress: rest.progress };
      catchAndReport(onProgress, "onProgress", this.#report)(progress);
    } else if (entry) return false;
    return typeof progressToken === "string" &&
      progressToken.startsWith(this.#tokenPrefix);
  }

  // Timeouts

  /**
   * Stops the time for the requests that now wait, and returns the function that
   * ends this pause. A request's time runs when none of its pauses is open.
   */
  pauseTimeouts(): () => void {
    const paused = this.#clock;
    const next = this.#clock = new Clock();
    paused.stop(performance.now());
    return () => paused.follow(next, performance.now());
  }

  /** Call this once the last request is taken. */
  stopTimer(): void {
    this.#shared?.stop();
    this.#shared = undefined;
  }

  #shareTimer(id: number, due: number): void {
    if (this.#shared && this.#shared.due <= due) return;
    const firstId = this.#shared?.firstId ?? id;
    this.#shared?.stop();
    const stop = startTimer((now) => {
      const lastId = this.#lastId;
      this.#shared = undefined;
      for (let id = firstId; id <= lastId; id++) {
        if (this.#byId[id]) this.#checkTimeout(this.#byId[id], now);
      }
    }, due - performance.now());
    this.#shared = { due, firstId, stop };
  }

  /** Times a request out, or looks again later: progress or a pause gives it time. */
  #checkTimeout(entry: Entry, now: number): void {
    const { id, method, options, clock, due } = entry;
    const left = due - clock.read(now);
    if (left <= 0) {
      return this.#giveUp(id, timeoutError(method, options.timeout));
    }
    if (left === Infinity) return;
    const wait = clock.isStopped ? Math.max(left, PAUSED_CHECK) : left;
    entry.stopTimer = startTimer(
      (now) => this.#checkTimeout(entry, now),
      now + wait - performance.now(),
    );
  }
}

function wantsProgress(options: CallOptions): boolean {
  return options.onProgress !== undefined ||
    options.timeoutAfterProgress !== undefined;
}
