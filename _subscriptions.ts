// What a subscription's filter means, and the server's side of subscriptions.
//
// A subscriber gets only what it asked for and the server's capabilities
// promise, and never anything before its acknowledgment.

import {
  Code,
  isObject,
  type JsonObject,
  members,
  Meta,
  RpcError,
} from "./_protocol.ts";
import type { Incoming, Peer } from "./_peer.ts";

/** The changes that a subscription asks to hear of. */
export interface SubscriptionFilter {
  /** Asks for `notifications/tools/list_changed`. */
  toolsListChanged?: boolean;
  /** Asks for `notifications/prompts/list_changed`. */
  promptsListChanged?: boolean;
  /** Asks for `notifications/resources/list_changed`. */
  resourcesListChanged?: boolean;
  /** Asks for `notifications/resources/updated`, at or under these URIs. */
  resourceSubscriptions?: string[];
}

export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
const UPDATED = "notifications/resources/updated";
const LISTS = ["tools", "prompts", "resources"] as const;
const CHANGES = [
  ...LISTS.map((list) => `notifications/${list}/list_changed`),
  UPDATED,
];

/** Whether `method` is one that subscriptions carry. */
export function isChange(method: string): boolean {
  return CHANGES.includes(method);
}

/** The part of a filter that a server with these capabilities can honour. */
export function honour(
  asked: SubscriptionFilter,
  capabilities: JsonObject,
): SubscriptionFilter {
  const filter: SubscriptionFilter = {};
  for (const list of LISTS) {
    const key = `${list}ListChanged` as const;
    if (asked[key] === true && members(capabilities[list]).listChanged) {
      filter[key] = true;
    }
  }
  const uris = asked.resourceSubscriptions;
  if (uris?.length && members(capabilities.resources).subscribe) {
    filter.resourceSubscriptions = [...new Set(uris)];
  }
  return filter;
}

/** Whether a notification is one that `filter` asks for. */
export function matches(
  filter: SubscriptionFilter,
  method: string,
  { uri }: JsonObject = {},
): boolean {
  if (method === UPDATED) {
    const roots = filter.resourceSubscriptions ?? [];
    return typeof uri === "string" && roots.some((root) => covers(root, uri));
  }
  return LISTS.some((list) =>
    filter[`${list}ListChanged`] &&
    method === `notifications/${list}/list_changed`
  );
}

/** An update may name a part of the resource that was subscribed to. */
function covers(root: string, uri: string): boolean {
  return uri === root || uri.startsWith(root.endsWith("/") ? root : `${root}/`);
}

/** Whether `value` has the shape of a filter. */
export function isFilter(value: unknown): value is SubscriptionFilter {
  if (!isObject(value)) return false;
  const uris = value.resourceSubscriptions ?? [];
  return Array.isArray(uris) && uris.every((uri) => typeof uri === "string");
}

/** Who listens to a server, in either era. */
export class Subscribers {
  readonly #peer: Peer;
  readonly #capabilities: JsonObject;
  readonly #modern = new Map<Incoming, SubscriptionFilter>();
  /** A legacy client hears of every list, and of the URIs that it names. */
  #legacyLists: SubscriptionFilter = {};
  readonly #legacyUris = new Set<string>();

  constructor(peer: Peer, capabilities: JsonObject) {
    this.#peer = peer;
    this.#capabilities = capabilities;
  }

  /** Takes `subscriptions/listen`, which only `end` ever answers. */
  listen(request: Incoming): Promise<never> {
    const asked = request.params.notifications;
    if (!isFilter(asked)) {
      const message = 'Cannot listen: "notifications" is not a filter';
      throw new RpcError(Code.invalidParams, message);
    }
    const notifications = honour(asked, this.#capabilities);
    this.#modern.set(request, notifications);
    request.controller.signal.onabort = () => this.#modern.delete(request);
    this.#peer.notify(ACKNOWLEDGED, tag(request, { notifications }));
    return new Promise(() => {});
  }

  /** Starts telling a legacy client, now initialized, of changed lists. */
  addLegacyClient(): void {
    this.#legacyLists = honour({
      toolsListChanged: true,
      promptsListChanged: true,
      resourcesListChanged: true,
    }, this.#capabilities);
  }

  /** Takes `resources/subscribe` and `resources/unsubscribe`. */
  changeLegacyUris({ method, params: { uri } }: Incoming): JsonObject {
    if (!members(this.#capabilities.resources).subscribe) {
      throw new RpcError(Code.methodNotFound, `Method not found: ${method}`);
    }
    if (typeof uri !== "string") {
      throw new RpcError(Code.invalidParams, '"uri" must be a string');
    }
    if (method === "resources/subscribe") this.#legacyUris.add(uri);
    else this.#legacyUris.delete(uri);
    return {};
  }

  /** Sends a change to each subscriber that asked for it. */
  publish(method: string, params?: JsonObject): void {
    if (!isChange(method)) {
      throw new TypeError(
        `Cannot notify "${method}": a subscription carries only ` +
          CHANGES.join(", "),
      );
    }
    if (method === UPDATED && typeof params?.uri !== "string") {
      throw new TypeError(`Cannot notify "${method}": "uri" must be a string`);
    }
    for (const [request, filter] of this.#modern) {
      if (!matches(filter, method, params)) continue;
      this.#peer.notify(method, tag(request, params));
    }
    const resourceSubscriptions = [...this.#legacyUris];
    const legacy = { ...this.#legacyLists, resourceSubscriptions };
    if (matches(legacy, method, params)) this.#peer.notify(method, params);
  }

  /**
   * Ends every subscription. One page of the spec asks for a result here and
   * another for a cancellation. In this order a client that expects either
   * sees a clean end.
   */
  end(complete: JsonObject): void {
    for (const request of this.#modern.keys()) {
      this.#peer.respond(request, tag(request, complete));
      const params = tag(request, { requestId: request.id });
      this.#peer.notify("notifications/cancelled", params);
    }
    this.#modern.clear();
    this.#legacyLists = {};
    this.#legacyUris.clear();
  }
}

/** All subscriptions share one wire, so each message names its own. */
function tag({ id }: Incoming, payload: JsonObject = {}): JsonObject {
  const _meta = { ...members(payload._meta), [Meta.subscriptionId]: id };
  return { ...payload, _meta };
}
