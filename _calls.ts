// The requests that one side sends: each gets its id, its `_meta` and its
// timeout here, and waits here for its answer.
//
// A call ends by an answer, an abort, a timeout or the connection's end. All
// four go through `#take`, so it settles exactly once and leaves nothing
// behind. An id is never used twice.

import {
  type ErrorMessage,
  type JsonObject,
  members,
  type Progress,
  type RequestId,
  type ResultMessage,
  RpcError,
} from "./_protocol.ts";
import { formatWithMeta, type MetaFormat } from "./_message.ts";
import { notReadingError } from "./_outbox.ts";
import { catchAndReport, type Report, toError } from "./internal/report.ts";
import {
  onAbort,
  startTimer,
  timeoutError,
  type Timer,
} from "./internal/wait.ts";
import type { Wire } from "./_wire.ts";

/** The options of one request. */
export interface RequestOptions {
  /** Cancels the request, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Milliseconds to wait for an answer. Defaults to the client's `timeout`. */
  timeout?: number;
  /** Asks for progress reports, and gets them. They extend no timeout. */
  onProgress?: (progress: Progress) => void;
}

interface Call {
  id: number;
  method: string;
  timeout: number;
  /** When it times out, on the clock of `performance.now`. */
  due: number;
  /** Set while its clock is stopped: since when, and for how many reasons. */
  held?: { since: number; count: number };
  onProgress: RequestOptions["onProgress"];
  resolve(result: JsonObject): void;
  reject(reason: unknown): void;
  unwatch?(): void;
}

/** A handshake is never cancelled: the other side's era is not yet known. */
const HANDSHAKES = ["initialize", "server/discover"];

const received = new WeakSet<RpcError>();

/** Whether `error` came over some wire, and was not made by a handler. */
export function wasReceived(error: RpcError): boolean {
  return received.has(error);
}

export class Calls {
  readonly #wire: Wire;
  readonly #report: Report;
  /**
   * By id. Not a Map: under constant adding and deleting, V8's keeps settled
   * calls alive past a collection, which costs an eighth of the throughput.
   */
  readonly #waiting: Record<number, Call> = Object.create(null);
  #nextId = 1;
  #ended?: { reason: unknown };
  #carried?: { meta: JsonObject; format: MetaFormat };
  /**
   * One timer serves all calls: most are answered in time, so one for each
   * would be set and cleared for nothing.
   */
  #timer?: Timer;
  #timerDue = Infinity;

  constructor(wire: Wire, report: Report) {
    this.#wire = wire;
    this.#report = report;
  }

  get waiting(): readonly Call[] {
    return Object.values(this.#waiting);
  }

  /** The id of the next `request`, whether or not that gets sent. */
  get nextId(): number {
    return this.#nextId;
  }

  has(id: RequestId): boolean {
    return this.#find(id) !== undefined;
  }

  /** Puts `meta` in the `_meta` of every later request. */
  carry(meta: JsonObject): void {
    this.#carried = { meta, format: formatWithMeta(meta) };
  }

  /** Sends a request. Every failure is a rejection, never a throw. */
  request(
    method: string,
    params: JsonObject | undefined,
    timeout: number,
    { signal, onProgress }: Omit<RequestOptions, "timeout"> = {},
  ): Promise<JsonObject> {
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#ended) throw this.#ended.reason;
      if (this.#wire.outbox.stuck) throw notReadingError(`"${method}"`);
      if (onProgress) {
        const _meta = { ...members(params?._meta), progressToken: id };
        params = { ...params, _meta };
      }
      const due = performance.now() + timeout;
      const unwatch = signal &&
        onAbort(signal, () => this.#cancel(id, signal.reason));
      this.#waiting[id] = {
        id,
        method,
        timeout,
        due,
        onProgress,
        resolve,
        reject,
        unwatch,
      };
      this.#wakeBy(due);
      try {
        this.#send(id, method, params);
      } catch (error) {
        this.reject(id, error);
      }
    });
  }

  /** Settles the call that `answer` names. */
  receive(answer: ResultMessage | ErrorMessage): void {
    const call = this.#take(answer.id);
    if (!call) return this.#reportStray(answer);
    if ("result" in answer) return call.resolve(answer.result);
    const { code, message, data } = answer.error;
    const error = new RpcError(code, message, data);
    received.add(error);
    call.reject(error);
  }

  /** Passes on a progress report. Tells whether its token was one of ours. */
  progress(params: JsonObject = {}): boolean {
    const { progressToken, _meta, ...progress } = params;
    const call = this.#find(progressToken);
    if (!call) return this.#wasIssued(progressToken);
    const { onProgress } = call;
    if (!onProgress || typeof progress.progress !== "number") return false;
    const report = { ...progress, progress: progress.progress };
    catchAndReport(onProgress, "onProgress", this.#report)(report);
    return true;
  }

  /** Fails a call without a word to the other side. */
  reject(id: RequestId, reason: unknown): void {
    this.#take(id)?.reject(reason);
  }

  /** Cancels every call, and refuses new ones with the same reason. */
  end(reason: unknown): void {
    this.#ended ??= { reason };
    for (const { id } of this.waiting) this.#cancel(id, reason);
    clearTimeout(this.#timer);
  }

  /** Stops the clocks of the calls that now wait. Gives what restarts them. */
  holdTimeouts(): () => void {
    const calls = this.waiting;
    for (const call of calls) {
      (call.held ??= { since: performance.now(), count: 0 }).count++;
    }
    return () => {
      for (const call of calls) {
        if (--call.held!.count > 0) continue;
        call.due += performance.now() - call.held!.since;
        call.held = undefined;
        this.#wakeBy(call.due);
      }
    };
  }

  #send(id: number, method: string, params: JsonObject | undefined): void {
    let format: MetaFormat | undefined;
    if (this.#carried) {
      params = { ...params };
      if (params._meta === undefined) format = this.#carried.format;
      else params._meta = { ...this.#carried.meta, ...members(params._meta) };
    }
    this.#wire.send({ jsonrpc: "2.0", id, method, params }, format);
  }

  #wakeBy(due: number): void {
    if (due >= this.#timerDue || this.#ended) return;
    clearTimeout(this.#timer);
    this.#timerDue = due;
    this.#timer = startTimer(() => this.#expire(), due - performance.now());
  }

  #expire(): void {
    this.#timerDue = Infinity;
    const now = performance.now();
    let next = Infinity;
    for (const { id, method, timeout, due, held } of this.waiting) {
      if (held) continue;
      if (due <= now) this.#cancel(id, timeoutError(method, timeout));
      else next = Math.min(next, due);
    }
    this.#wakeBy(next);
  }

  #cancel(id: number, reason: unknown): void {
    const call = this.#take(id);
    if (!call) return;
    call.reject(reason);
    if (HANDSHAKES.includes(call.method)) return;
    this.#wire.send({
      jsonrpc: "2.0",
      method: "notifications/cancelled",
      params: { requestId: id, reason: toError(reason).message },
    });
  }

  #take(id: unknown): Call | undefined {
    const call = this.#find(id);
    if (!call) return undefined;
    delete this.#waiting[call.id];
    call.unwatch?.();
    return call;
  }

  #find(id: unknown): Call | undefined {
    return typeof id === "number" ? this.#waiting[id] : undefined;
  }

  #wasIssued(id: unknown): boolean {
    return typeof id === "number" && id >= 1 && id < this.#nextId;
  }

  #reportStray(answer: ResultMessage | ErrorMessage): void {
    // An answer may cross its cancellation on the wire. That is no fault.
    if (this.#wasIssued(answer.id)) return;
    const id = JSON.stringify(answer.id ?? null);
    const detail = "result" in answer ? "" : `: ${answer.error.message}`;
    this.#report(new Error(`No request has the answer's id, ${id}${detail}`));
  }
}
