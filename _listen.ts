// A client's subscriptions on one server process, in either era.
//
// A modern server is sent `subscriptions/listen`, and tags what it sends with
// that request's id. A legacy server is sent `resources/subscribe`, and what it
// sends is filtered here. Either way a listener hears its acknowledgment first.

import {
  type JsonObject,
  members,
  Meta,
  type NotificationMessage,
} from "./_protocol.ts";
import type { Calls } from "./_calls.ts";
import {
  ACKNOWLEDGED,
  honour,
  matches,
  type SubscriptionFilter,
} from "./_subscriptions.ts";
import { abortable, ignore, inTime } from "./internal/wait.ts";

/** One subscription, as the process that serves it sees it. */
export interface Listener {
  filter: SubscriptionFilter;
  /** Aborts when the subscriber has had enough. */
  signal: AbortSignal;
  deliver(notification: NotificationMessage): void;
}

/** The subscriptions on one process. */
export interface Listeners {
  /** Resolves if the server ends the subscription, and otherwise rejects. */
  listen(listener: Listener): Promise<void>;
  /** Gives a notification to its listeners. Tells whether it was theirs. */
  route(notification: NotificationMessage): boolean;
}

/** The reason that stands for a server's clean end of a subscription. */
const ENDED = Symbol("ended");

export class ModernListeners implements Listeners {
  readonly #calls: Calls;
  readonly #timeout: number;
  readonly #byId = new Map<unknown, Listener["deliver"]>();

  constructor(calls: Calls, timeout: number) {
    this.#calls = calls;
    this.#timeout = timeout;
  }

  async listen({ filter, signal, deliver }: Listener): Promise<void> {
    const method = "subscriptions/listen";
    const id = this.#calls.nextId;
    const params = { notifications: filter };
    const acknowledged = Promise.withResolvers<void>();
    this.#byId.set(id, (notification) => {
      if (notification.method === ACKNOWLEDGED) acknowledged.resolve();
      deliver(notification);
    });
    // The request has no end, so only its acknowledgment is timed.
    const ended = this.#calls.request(method, params, Infinity, { signal });
    try {
      await inTime(
        Promise.race([acknowledged.promise, ended]),
        method,
        this.#timeout,
      );
      await ended;
    } catch (reason) {
      if (reason !== ENDED) throw reason;
    } finally {
      this.#byId.delete(id);
    }
  }

  route(notification: NotificationMessage): boolean {
    const { requestId, _meta } = members(notification.params);
    if (notification.method === "notifications/cancelled") {
      if (this.#byId.has(requestId)) {
        this.#calls.reject(Number(requestId), ENDED);
      }
      return true;
    }
    const id = members(_meta)[Meta.subscriptionId];
    this.#byId.get(id)?.(notification);
    return id !== undefined;
  }
}

export class LegacyListeners implements Listeners {
  readonly #calls: Calls;
  readonly #capabilities: JsonObject;
  readonly #timeout: number;
  readonly #gone: AbortSignal;
  readonly #filters = new Map<Listener, SubscriptionFilter>();

  constructor(
    calls: Calls,
    capabilities: JsonObject,
    timeout: number,
    gone: AbortSignal,
  ) {
    this.#calls = calls;
    this.#capabilities = capabilities;
    this.#timeout = timeout;
    this.#gone = gone;
  }

  async listen(listener: Listener): Promise<void> {
    const filter = honour(listener.filter, this.#capabilities);
    const uris = filter.resourceSubscriptions ?? [];
    // What arrives while the requests are out waits for the acknowledgment.
    const early: NotificationMessage[] = [];
    const entry: Listener = {
      ...listener,
      deliver: (each) => early.push(each),
    };
    const signal = AbortSignal.any([listener.signal, this.#gone]);
    this.#filters.set(entry, filter);
    try {
      await Promise.all(uris.map((uri) => this.#ask("subscribe", uri, signal)));
      const params = { notifications: filter };
      entry.deliver = listener.deliver;
      entry.deliver({ jsonrpc: "2.0", method: ACKNOWLEDGED, params });
      for (const notification of early.splice(0)) entry.deliver(notification);
      await abortable(new Promise(() => {}), signal);
    } finally {
      this.#filters.delete(entry);
      this.#unsubscribe(uris);
    }
  }

  route(notification: NotificationMessage): boolean {
    let taken = false;
    for (const [listener, filter] of this.#filters) {
      if (!matches(filter, notification.method, notification.params)) continue;
      listener.deliver(notification);
      taken = true;
    }
    return taken;
  }

  /** The server keeps one set of URIs, so keep those that others still want. */
  #unsubscribe(uris: string[]): void {
    const filters = [...this.#filters.values()];
    const wanted = new Set(filters.flatMap((f) => f.resourceSubscriptions));
    for (const uri of uris) {
      if (!wanted.has(uri)) this.#ask("unsubscribe", uri).catch(ignore);
    }
  }

  #ask(verb: string, uri: string, signal?: AbortSignal): Promise<unknown> {
    const method = `resources/${verb}`;
    return this.#calls.request(method, { uri }, this.#timeout, { signal });
  }
}
