// A subscription as its caller sees it: a bounded queue that outlives any one
// server process.
//
// Notifications come out in order. An error comes after all that was queued
// before it, so none is lost without the caller being told.

import {
  ConnectionClosedError,
  members,
  type NotificationMessage,
} from "./_protocol.ts";
import type { Supervisor } from "./_restart.ts";
import type { Session } from "./_session.ts";
import {
  ACKNOWLEDGED,
  isFilter,
  type SubscriptionFilter,
} from "./_subscriptions.ts";
import { onAbort } from "./internal/wait.ts";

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
  /** The part of the filter that the server honours. */
  readonly filter: SubscriptionFilter;
  /** Ends the subscription. So does leaving the `for await` loop. */
  close(): Promise<void>;
}

const MAX_QUEUED = 10_000;

export class Feed implements Subscription {
  filter: SubscriptionFilter = {};
  readonly #queue: NotificationMessage[] = [];
  readonly #stop = new AbortController();
  #failure?: { error: unknown };
  /** Set until the first acknowledgment. */
  #opening?: PromiseWithResolvers<void> = Promise.withResolvers();
  #changed?: PromiseWithResolvers<void>;

  /** Resolves at the first acknowledgment, and keeps it open from then on. */
  open(
    supervisor: Supervisor,
    session: Session,
    filter: SubscriptionFilter,
    signal?: AbortSignal,
  ): Promise<void> {
    const { promise } = this.#opening!;
    const abort = (): void => this.#end({ error: signal?.reason });
    const unwatch = signal && onAbort(signal, abort);
    if (signal?.aborted) abort();
    this.#keepOpen(supervisor, session, filter)
      .then(() => this.#end(), (error) => this.#end({ error }))
      .finally(unwatch);
    return promise;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<NotificationMessage> {
    try {
      while (this.#queue.length > 0 || !this.#stop.signal.aborted) {
        if (this.#queue.length > 0) yield this.#queue.shift()!;
        else await (this.#changed ??= Promise.withResolvers()).promise;
      }
      if (this.#failure) throw this.#failure.error;
    } finally {
      this.#end();
    }
  }

  close(): Promise<void> {
    this.#end();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #keepOpen(
    supervisor: Supervisor,
    session: Session,
    filter: SubscriptionFilter,
  ): Promise<void> {
    const { signal } = this.#stop;
    const deliver = this.#deliver.bind(this);
    try {
      while (true) {
        try {
          return await session.listen({ filter, signal, deliver });
        } catch (error) {
          const died = error instanceof ConnectionClosedError;
          if (!died || this.#opening || signal.aborted) throw error;
        }
        session = await supervisor.revive(signal);
      }
    } catch (error) {
      if (this.#opening || !supervisor.closedByCaller) throw error;
    }
  }

  #deliver(notification: NotificationMessage): void {
    if (this.#stop.signal.aborted) return;
    if (notification.method === ACKNOWLEDGED) {
      const { notifications } = members(notification.params);
      this.filter = isFilter(notifications) ? notifications : {};
      if (this.#opening) {
        this.#opening.resolve();
        this.#opening = undefined;
        return;
      }
    }
    if (this.#queue.length >= MAX_QUEUED) {
      const problem = "Cannot keep up with the subscription: its queue is at " +
        `the limit of ${MAX_QUEUED} unread notifications`;
      return this.#end({ error: new RangeError(problem) });
    }
    this.#queue.push(notification);
    this.#wake();
  }

  #end(failure?: { error: unknown }): void {
    if (this.#stop.signal.aborted) return;
    this.#failure = failure;
    this.#stop.abort(new DOMException("Subscription closed", "AbortError"));
    this.#opening?.reject(
      failure
        ? failure.error
        : new Error("Cannot listen: the server sent no acknowledgment"),
    );
    this.#wake();
  }

  #wake(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }
}
