// Requests that this side sends: each gets its id and its timeout here, and
// waits here for its response. This file knows no role and no revision.
//
// A request ends by a response, an abort, a timeout or the connection's end.
// All four go through `#take`, so it settles once and leaves nothing behind.

import type { Frame, FramingError } from "../framing.ts";
import {
  asObject,
  findObjects,
  isId,
  type JsonObject,
  parseResponse,
  type RequestId,
  type ResponseMessage,
} from "./message.ts";
import { catchAndReport, type Report, toError } from "./report.ts";
import { receivedErrors, RpcError } from "./rpc.ts";
import { onAbort, startTimer, timeoutError } from "./wait.ts";
import type { Line, Outbox } from "./wire_outbox.ts";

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
}

interface Call {
  readonly id: number;
  readonly method: string;
  readonly options: CallOptions;
  readonly line: Line;
  readonly progressToken: unknown;
  /** When it times out if its clock never stops, by `performance.now`. */
  due: number;
  /** The value of `#pausedTime` when its clock started. */
  pausedBefore: number;
  resolve(result: JsonObject): void;
  reject(reason: unknown): void;
  unwatch?(): void;
}

export class OutgoingRequests {
  readonly #outbox: Outbox;
  readonly #report: Report;
  /**
   * Fast path: a record by id, not a Map. Under constant adding and deleting,
   * V8's Map keeps settled calls alive past a collection, which costs 10%.
   */
  readonly #waiting: Record<number, Call> = Object.create(null);
  readonly #byProgressToken = new Map<unknown, Call>();
  /** Random, so that no token that a caller chose or forwarded is one of ours. */
  readonly #tokenPrefix = `${Math.random().toString(36).slice(2)}-`;
  readonly #doubtful = new DoubtfulResponses(this);
  #nextId = 1;
  /** Whether the other side has shown that it echoes an id as a number. */
  #echoesNumbers = false;
  #ended?: { reason: unknown };
  /** Fast path: one timer for all calls. One each makes a burst 53% slower. */
  #timer?: { due: number; stop(): void };
  readonly #pause = { count: 0, since: 0, total: 0, lastId: 0 };

  constructor(outbox: Outbox, report: Report) {
    this.#outbox = outbox;
    this.#report = report;
  }

  /** The methods of the requests that wait for a response. */
  get methods(): string[] {
    return Object.values(this.#waiting).map(({ method }) => method);
  }

  has(id: unknown): boolean {
    return this.#find(id) !== undefined;
  }

  /** Sends a request. Every failure is a rejection, never a throw. */
  request(
    method: string,
    params: JsonObject | undefined,
    options: CallOptions,
  ): Promise<JsonObject> {
    const id = this.#nextId++;
    const { signal, timeout } = options;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#ended) throw this.#ended.reason;
      const refusal = this.#outbox.full && this.#outbox.refusal(`"${method}"`);
      if (refusal) throw refusal;
      const progressToken = this.#chooseToken(id, params, options);
      if (progressToken !== undefined) {
        const _meta = { ...asObject(params?._meta), progressToken };
        params = { ...params, _meta };
      }
      const line = this.#outbox.send({ jsonrpc: "2.0", id, method, params });
      const call: Call = this.#waiting[id] = {
        id,
        method,
        options,
        line,
        progressToken,
        due: 0,
        pausedBefore: 0,
        resolve,
        reject,
        unwatch: signal &&
          onAbort(signal, () => this.#cancel(id, signal.reason)),
      };
      if (progressToken !== undefined) {
        this.#byProgressToken.set(progressToken, call);
      }
      this.#startClock(call, timeout);
    });
  }

  /** Like `request`, for one that later messages will name by its id. */
  open(
    method: string,
    params: JsonObject,
    options: CallOptions,
  ): { id: number; result: Promise<JsonObject> } {
    return { id: this.#nextId, result: this.request(method, params, options) };
  }

  /** Settles the request that `response` names. Returns false if it names none. */
  receive(response: ResponseMessage): boolean {
    const { id } = response;
    // Some peers echo the id 2 as "2". From any other, "2" is doubtful.
    if (typeof id === "string" && this.#wasIssued(Number(id))) {
      const meant = { ...response, id: Number(id) };
      if (!this.#echoesNumbers) return this.#settle(meant);
      this.#doubtful.hold(meant);
    } else if (this.#wasIssued(id)) {
      this.#echoesNumbers = true;
      return this.#settle(response);
    }
    const detail = "result" in response ? "" : `: ${response.error.message}`;
    const shown = JSON.stringify(id ?? null);
    this.#report(
      new Error(`No request has the answer's id, ${shown}${detail}`),
    );
    return false;
  }

  /** Looks for responses in a bad line. See `DoubtfulResponses`. */
  rescue(frame: Frame, isCut: boolean): boolean {
    return this.#doubtful.rescue(frame, isCut);
  }

  /** Handles a progress notification. Returns false if its token is not ours. */
  progress(params: JsonObject = {}): boolean {
    const { progressToken, _meta, ...rest } = params;
    const call = this.#byProgressToken.get(progressToken);
    if (call && typeof rest.progress === "number") {
      const { onProgress, timeoutAfterProgress: timeout } = call.options;
      if (timeout !== undefined) this.#startClock(call, timeout);
      const progress = { ...rest, progress: rest.progress };
      catchAndReport(onProgress, "onProgress", this.#report)(progress);
    } else if (call) return false;
    return typeof progressToken === "string" &&
      progressToken.startsWith(this.#tokenPrefix);
  }

  /** Fails a request, and sends nothing. Returns whether it was waiting. */
  reject(id: unknown, reason: unknown): boolean {
    const call = this.#take(id);
    call?.reject(reason);
    return call !== undefined;
  }

  /** Cancels every request, and refuses new ones with the same reason. */
  end(reason: unknown, acceptsDoubtful = false): void {
    this.#ended ??= { reason };
    this.#doubtful.end(acceptsDoubtful);
    for (const { id } of Object.values(this.#waiting)) this.#cancel(id, reason);
    this.#timer?.stop();
  }

  /**
   * Stops the clocks of the requests that now wait, and returns the function
   * that ends this pause. The clocks run again when every pause has ended.
   */
  pauseTimeouts(): () => void {
    const pause = this.#pause;
    pause.lastId = this.#nextId - 1;
    if (pause.count++ === 0) pause.since = performance.now();
    return () => {
      if (--pause.count === 0) pause.total += performance.now() - pause.since;
    };
  }

  #pausedTime(now: number): number {
    const { count, since, total } = this.#pause;
    return count > 0 ? total + Math.max(0, now - since) : total;
  }

  #chooseToken(
    id: number,
    params: JsonObject | undefined,
    { onProgress, timeoutAfterProgress }: CallOptions,
  ): RequestId | undefined {
    if (!onProgress && timeoutAfterProgress === undefined) return undefined;
    const { progressToken } = asObject(params?._meta);
    const keepsOwn = !onProgress && isId(progressToken);
    return keepsOwn ? progressToken : `${this.#tokenPrefix}${id}`;
  }

  #startClock(call: Call, timeout: number): void {
    const now = performance.now();
    call.due = now + timeout;
    call.pausedBefore = this.#pausedTime(now);
    this.#wakeBy(call.due);
  }

  #wakeBy(due: number): void {
    if (due >= (this.#timer?.due ?? Infinity) || this.#ended) return;
    this.#timer?.stop();
    const stop = startTimer((at) => this.#expire(at), due - performance.now());
    this.#timer = { due, stop };
  }

  #expire(now: number): void {
    this.#timer = undefined;
    const paused = this.#pausedTime(now);
    let next = Infinity;
    for (const call of Object.values(this.#waiting)) {
      const { id, method, options, pausedBefore } = call;
      const wasPaused = id <= this.#pause.lastId;
      const due = call.due + (wasPaused ? paused - pausedBefore : 0);
      if (due > now) next = Math.min(next, due);
      else {
        this.#doubtful.accept(id);
        this.#cancel(id, timeoutError(method, options.timeout));
      }
    }
    this.#wakeBy(next);
  }

  #settle(response: ResponseMessage): true {
    // There is no call if the response crossed its cancellation on the wire.
    const call = this.#take(response.id);
    if ("result" in response) call?.resolve(response.result);
    else if (call) {
      const { code, message, data } = response.error;
      const error = new RpcError(code, message, data);
      receivedErrors.add(error);
      call.reject(error);
    }
    return true;
  }

  #cancel(id: number, reason: unknown): void {
    const call = this.#take(id);
    if (!call) return;
    call.reject(reason);
    // A request that has not begun to leave is not sent at all.
    if (this.#outbox.withdraw(call.line) || call.options.isUncancellable) {
      return;
    }
    this.#outbox.send({
      jsonrpc: "2.0",
      method: "notifications/cancelled",
      params: { requestId: id, reason: toError(reason).message },
    });
  }

  #take(id: unknown): Call | undefined {
    const call = this.#find(id);
    if (!call) return undefined;
    delete this.#waiting[call.id];
    if (call.progressToken !== undefined) {
      this.#byProgressToken.delete(call.progressToken);
    }
    call.unwatch?.();
    return call;
  }

  #find(id: unknown): Call | undefined {
    return typeof id === "number" ? this.#waiting[id] : undefined;
  }

  #wasIssued(id: unknown): boolean {
    return Number.isInteger(id) && Number(id) >= 1 && Number(id) < this.#nextId;
  }
}

/** Whether a bad line is meant as the response to the request with its id. */
export function isBadResponse({ isResponse, kind }: FramingError): boolean {
  // `{"jsonrpc":"2.0","id":1}` is what an undefined result looks like.
  return isResponse || kind === "empty";
}

/** The requests that a response may belong to. */
interface Waiting {
  has(id: unknown): boolean;
  receive(response: ResponseMessage): void;
}

/** How long a doubtful response waits for a clean one to replace it. */
const DOUBT_WAIT = 5000;
/** What a log puts between its words and a message that it quotes. */
const SEPARATOR = /[ \t:=,;|<>"'`()[\]]/;
// deno-lint-ignore no-control-regex
const TERMINAL_ESCAPE = /\x1b\[[0-?]*[@-~]/g;

/**
 * Responses that share a line with other text. A server that prints
 * `working...` with no newline glues that to its next response, which must not
 * be lost. But a log such as `replied: {...}` may quote someone else's.
 *
 * So a response that touches the other text is accepted at once. One that is set
 * apart from it, as by a space or a colon, is held: it is accepted only if no
 * clean response comes in time. A request in such a line is never accepted.
 */
export class DoubtfulResponses {
  readonly #requests: Waiting;
  readonly #held = new Map<
    unknown,
    { response: ResponseMessage; stop(): void }
  >();

  constructor(requests: Waiting) {
    this.#requests = requests;
  }

  /** Returns whether a bad line has a response to a request that waits. */
  rescue(frame: Frame, isCut: boolean): boolean {
    if (frame.ok || !frame.line.includes('"jsonrpc"')) return false;
    const { line, error: { kind } } = frame;
    if (kind !== "syntax" && kind !== "encoding") return false;
    const text = line.replace(TERMINAL_ESCAPE, "");
    let isFound = false;
    let failures = 0;
    for (const [start, end] of findObjects(text)) {
      const json = text.slice(start, end);
      if (kind === "encoding" && json.includes("\uFFFD")) continue;
      if (!json.includes('"jsonrpc"')) continue;
      const response = parseResponse(json);
      if (!response && ++failures > 10) break; // A failed parse is slow.
      if (!response || !this.#requests.has(response.id)) continue;
      isFound = true;
      const isAfterDots = text.endsWith("... ", start);
      const neighbours = (isAfterDots ? "" : text.charAt(start - 1)) +
        text.charAt(end);
      if (!SEPARATOR.test(neighbours)) this.#requests.receive(response);
      else if (!isCut) this.hold(response);
    }
    return isFound;
  }

  /** Holds the latest doubtful response to a request. */
  hold(response: ResponseMessage): void {
    const { id } = response;
    if (!this.#requests.has(id)) return;
    const stop = this.#held.get(id)?.stop ??
      startTimer(() => this.accept(id), DOUBT_WAIT);
    this.#held.set(id, { response, stop });
  }

  /** Accepts the held response to a request, if the request still waits. */
  accept(id: unknown): void {
    const held = this.#held.get(id);
    if (!held) return;
    this.#held.delete(id);
    held.stop();
    if (this.#requests.has(id)) this.#requests.receive(held.response);
  }

  /** At the end of a connection, accepts or drops all that is held. */
  end(accepts: boolean): void {
    for (const [id, { stop }] of this.#held) {
      if (accepts) this.accept(id);
      else stop();
    }
    this.#held.clear();
  }
}
