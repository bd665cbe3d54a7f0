// A client's subscriptions: the queue that the caller reads, and what fills it.
//
// A modern server is sent `subscriptions/listen`, and tags what it sends with
// that request's id. A legacy server is sent `resources/subscribe`, and what it
// sends is filtered here.

import type { Subscription } from "./api.ts";
import type { ConnectionLike } from "../wire/connection_types.ts";
import { Meta, SHUTTING_DOWN } from "../mcp/protocol.ts";
import {
  asObject,
  type JsonObject,
  type NotificationMessage,
} from "../wire/message.ts";
import { toError } from "../util/report.ts";
import {
  ACKNOWLEDGED,
  isFilter,
  LISTEN,
  Subscribers,
  type SubscriptionFilter,
  supportedPart,
} from "../mcp/subscriptions.ts";
import {
  abortable,
  firstAbort,
  ignore,
  isTimeout,
  settlesWithin,
  withTimeout,
} from "../util/wait.ts";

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

/** How long a process that has ended a subscription is given to exit. */
const EXIT_WAIT = 2000;
/** How long our own server can take to shut down: two grace periods, and more. */
const SHUTDOWN_WAIT = 15_000;
/** The reason that stands for a server's cancellation of a subscription. */
const CANCELLED = Symbol("cancelled");

export class ModernListeners implements Listeners {
  readonly #connection: ConnectionLike;
  readonly #timeout: number;
  readonly #meta: JsonObject;
  readonly #byId = new Map<unknown, SubscriptionQueue["push"]>();
  /** Whether the server has given its shutdown as the reason for an end. */
  #hasShutDown = false;

  constructor(connection: ConnectionLike, timeout: number, meta: JsonObject) {
    this.#connection = connection;
    this.#timeout = timeout;
    this.#meta = meta;
  }

  /**
   * A process that gets SIGTERM ends its subscriptions and exits. That is a death
   * like any other, so its error is thrown, and they are renewed.
   */
  async listen(
    filter: SubscriptionFilter,
    queue: SubscriptionQueue,
  ): Promise<void> {
    const { channel, interrupted, closeSignal } = this.#connection;
    await this.#listenOnce(filter, queue, this.#timeout);
    while (channel.status && queue.isOpen) {
      await settlesWithin(EXIT_WAIT, abortable(interrupted, queue.signal));
      if (!this.#connection.isOpen) await firstAbort(closeSignal, queue.signal);
      if (!this.#hasShutDown) return;
      // It is slow to exit, or has loaded new code. Asking again shows which.
      try {
        await this.#listenOnce(filter, queue, SHUTDOWN_WAIT);
      } catch (error) {
        if (isTimeout(error)) return;
        if (toError(error).message !== SHUTTING_DOWN) throw error;
      }
    }
  }

  async #listenOnce(
    filter: SubscriptionFilter,
    queue: SubscriptionQueue,
    timeout: number,
  ): Promise<void> {
    const params = { notifications: filter, _meta: this.#meta };
    // The request has no end, so only its acknowledgment is timed.
    const options = {
      timeout: Infinity,
      signal: queue.signal,
      isEndless: true,
    };
    const { id, result } = this.#connection.request(LISTEN, params, options);
    const acknowledged = Promise.withResolvers<void>();
    this.#byId.set(id, (notification) => {
      if (notification.method === ACKNOWLEDGED) acknowledged.resolve();
      queue.push(notification);
    });
    try {
      const first = Promise.race([acknowledged.promise, result]);
      await withTimeout(first, LISTEN, timeout);
      await result;
    } catch (reason) {
      if (reason !== CANCELLED) throw reason;
    } finally {
      this.#byId.delete(id);
    }
  }

  route(notification: NotificationMessage): boolean {
    const { requestId, reason, _meta } = asObject(notification.params);
    if (notification.method === "notifications/cancelled") {
      const id = toNumber(requestId);
      if (reason === SHUTTING_DOWN) this.#hasShutDown = true;
      if (this.#byId.has(id)) this.#connection.reject(id, CANCELLED);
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
  readonly #connection: ConnectionLike;
  readonly #timeout: number;
  readonly #capabilities: JsonObject;
  readonly #queues = new Subscribers<SubscriptionQueue>();

  constructor(
    connection: ConnectionLike,
    timeout: number,
    capabilities: JsonObject,
  ) {
    this.#connection = connection;
    this.#timeout = timeout;
    this.#capabilities = capabilities;
  }

  async listen(
    asked: SubscriptionFilter,
    queue: SubscriptionQueue,
  ): Promise<void> {
    const filter = supportedPart(asked, this.#capabilities);
    const { resourceSubscriptions: uris = [] } = filter;
    this.#queues.add(queue, filter);
    try {
      await Promise.all(
        uris.map((uri) => this.#ask("resources/subscribe", uri, queue.signal)),
      );
      const params = { notifications: structuredClone(filter) };
      queue.push({ jsonrpc: "2.0", method: ACKNOWLEDGED, params });
      await firstAbort(queue.signal, this.#connection.closeSignal);
    } finally {
      this.#queues.delete(queue, filter);
      // The server keeps one set of URIs, so only a URI's last user gives it up.
      for (const uri of uris.filter((uri) => !this.#queues.hasUri(uri))) {
        this.#ask("resources/unsubscribe", uri).catch(ignore);
      }
    }
  }

  route(notification: NotificationMessage): boolean {
    const queues = this.#queues.find(notification.method, notification.params);
    for (const queue of queues) queue.push(notification);
    return queues.size > 0;
  }

  async #ask(method: string, uri: string, signal?: AbortSignal): Promise<void> {
    const options = { timeout: this.#timeout, signal };
    await this.#connection.request(method, { uri }, options).result;
  }
}
