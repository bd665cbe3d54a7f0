// A client's subscriptions: the queue that the caller reads, and what fills it.
//
// A modern server is sent `subscriptions/listen`, and tags what it sends with
// that request's id. A legacy server is sent `resources/subscribe`, and what it
// sends is filtered here.

import {
  ACKNOWLEDGED,
  isFilter,
  Meta,
  type SubscriptionFilter,
  SupportedFilter,
} from "./mcp.ts";
import {
  asObject,
  type JsonObject,
  type NotificationMessage,
} from "./message.ts";
import type { OutgoingRequests } from "./rpc_outgoing.ts";
import { abortable, ignore, withTimeout } from "./wait.ts";

/**
 * A stream of changes from the server, read with `for await`.
 *
 * After a restart it yields `notifications/subscriptions/acknowledged`: changes
 * may have been missed, so fetch again. It finishes when it, the client or the
 * server closes it. It throws if its signal aborts, if 10,000 notifications
 * wait unread, or if the server cannot be restarted.
 */
export interface Subscription
  extends AsyncIterable<NotificationMessage>, AsyncDisposable {
  /** The part of the filter that the server supports. */
  readonly filter: SubscriptionFilter;
  /** Ends the subscription. So does leaving the `for await` loop. */
  close(): Promise<void>;
}

const MAX_QUEUED = 10_000;

/** It outlives any one process. An error comes after all that is queued. */
export class SubscriptionQueue implements Subscription {
  filter: SubscriptionFilter = {};
  readonly #queue: NotificationMessage[] = [];
  readonly #ended = new AbortController();
  readonly #opened = Promise.withResolvers<void>();
  #isOpen = false;
  #failure?: { error: unknown };
  #changed?: PromiseWithResolvers<void>;

  /** Resolves at the first acknowledgment, and rejects at an earlier end. */
  get opened(): Promise<void> {
    return this.#opened.promise;
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  /** Aborts when the subscription has ended. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<NotificationMessage> {
    try {
      while (this.#queue.length > 0 || !this.signal.aborted) {
        if (this.#queue.length > 0) yield this.#queue.shift()!;
        else await (this.#changed ??= Promise.withResolvers()).promise;
      }
      if (this.#failure) throw this.#failure.error;
    } finally {
      this.end();
    }
  }

  close(): Promise<void> {
    this.end();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  push(notification: NotificationMessage): void {
    if (this.signal.aborted) return;
    if (notification.method === ACKNOWLEDGED) {
      const { notifications } = asObject(notification.params);
      this.filter = isFilter(notifications) ? notifications : {};
      if (!this.#isOpen) {
        this.#isOpen = true;
        return this.#opened.resolve();
      }
    }
    if (this.#queue.length >= MAX_QUEUED) {
      const problem = "Cannot keep up with the subscription: its queue is at " +
        `the limit of ${MAX_QUEUED} unread notifications`;
      return this.end({ error: new RangeError(problem) });
    }
    this.#queue.push(notification);
    this.#wake();
  }

  end(failure?: { error: unknown }): void {
    if (this.signal.aborted) return;
    this.#failure = failure;
    this.#ended.abort(new DOMException("Subscription closed", "AbortError"));
    const problem = "Cannot listen: the server sent no acknowledgment";
    this.#opened.reject(failure ? failure.error : new Error(problem));
    this.#wake();
  }

  #wake(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }
}

/** The subscriptions on one process. */
export interface Listeners {
  /** Fills `queue`. Resolves if the server ends that, and otherwise rejects. */
  listen(filter: SubscriptionFilter, queue: SubscriptionQueue): Promise<void>;
  /** Adds a notification to its queues. Returns whether it was for one. */
  route(notification: NotificationMessage): boolean;
}

/** The reason that stands for a server's clean end of a subscription. */
const ENDED = Symbol("ended");

export class ModernListeners implements Listeners {
  readonly #outgoing: OutgoingRequests;
  readonly #timeout: number;
  readonly #meta: JsonObject;
  readonly #byId = new Map<unknown, SubscriptionQueue["push"]>();

  constructor(outgoing: OutgoingRequests, timeout: number, meta: JsonObject) {
    this.#outgoing = outgoing;
    this.#timeout = timeout;
    this.#meta = meta;
  }

  async listen(
    filter: SubscriptionFilter,
    queue: SubscriptionQueue,
  ): Promise<void> {
    const method = "subscriptions/listen";
    const params = { notifications: filter, _meta: this.#meta };
    // The request has no end, so only its acknowledgment is timed.
    const options = { timeout: Infinity, signal: queue.signal };
    const { id, result } = this.#outgoing.open(method, params, options);
    const acknowledged = Promise.withResolvers<void>();
    this.#byId.set(id, (notification) => {
      if (notification.method === ACKNOWLEDGED) acknowledged.resolve();
      queue.push(notification);
    });
    try {
      await withTimeout(
        Promise.race([acknowledged.promise, result]),
        method,
        this.#timeout,
      );
      await result;
    } catch (reason) {
      if (reason !== ENDED) throw reason;
    } finally {
      this.#byId.delete(id);
    }
  }

  route(notification: NotificationMessage): boolean {
    const { requestId, _meta } = asObject(notification.params);
    if (notification.method === "notifications/cancelled") {
      const id = toNumber(requestId);
      if (this.#byId.has(id)) this.#outgoing.reject(id, ENDED);
      return true;
    }
    const id = asObject(_meta)[Meta.subscriptionId];
    this.#byId.get(toNumber(id))?.(notification);
    return id !== undefined;
  }
}

/** Some servers echo the id 2 as "2". */
function toNumber(id: unknown): unknown {
  return typeof id === "string" ? Number(id) : id;
}

export class LegacyListeners implements Listeners {
  readonly #outgoing: OutgoingRequests;
  readonly #timeout: number;
  readonly #capabilities: JsonObject;
  readonly #gone: AbortSignal;
  readonly #filters = new Map<SubscriptionQueue, SupportedFilter>();
  /** The server keeps one set of URIs, so each is counted here. */
  readonly #users = new Map<string, number>();

  constructor(
    outgoing: OutgoingRequests,
    timeout: number,
    capabilities: JsonObject,
    gone: AbortSignal,
  ) {
    this.#outgoing = outgoing;
    this.#timeout = timeout;
    this.#capabilities = capabilities;
    this.#gone = gone;
  }

  async listen(
    asked: SubscriptionFilter,
    queue: SubscriptionQueue,
  ): Promise<void> {
    const filter = new SupportedFilter(asked, this.#capabilities);
    const signal = AbortSignal.any([queue.signal, this.#gone]);
    this.#filters.set(queue, filter);
    try {
      await Promise.all(
        [...filter.uris].map((uri) => this.#subscribe(uri, signal)),
      );
      const params = { notifications: filter.value };
      queue.push({ jsonrpc: "2.0", method: ACKNOWLEDGED, params });
      await abortable(new Promise(() => {}), signal);
    } finally {
      this.#filters.delete(queue);
      for (const uri of filter.uris) this.#unsubscribe(uri);
    }
  }

  route(notification: NotificationMessage): boolean {
    let isTaken = false;
    for (const [queue, filter] of this.#filters) {
      if (!filter.matches(notification.method, notification.params)) continue;
      queue.push(notification);
      isTaken = true;
    }
    return isTaken;
  }

  #subscribe(uri: string, signal: AbortSignal): Promise<unknown> {
    this.#users.set(uri, (this.#users.get(uri) ?? 0) + 1);
    const options = { timeout: this.#timeout, signal };
    return this.#outgoing.request("resources/subscribe", { uri }, options);
  }

  #unsubscribe(uri: string): void {
    const left = this.#users.get(uri)! - 1;
    if (left > 0) return void this.#users.set(uri, left);
    this.#users.delete(uri);
    const options = { timeout: this.#timeout };
    this.#outgoing.request("resources/unsubscribe", { uri }, options).catch(
      ignore,
    );
  }
}
