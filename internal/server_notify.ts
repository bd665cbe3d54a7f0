// What a server sends besides responses: progress, logs, changes and other
// notifications. Each goes only where the client's revision allows it.

import {
  ACKNOWLEDGED,
  type Implementation,
  isChange,
  isFilter,
  LOG,
  LOG_LEVELS,
  Meta,
  MODERN,
  severity,
  SupportedFilter,
  UPDATED,
} from "./mcp.ts";
import {
  asObject,
  isId,
  type JsonObject,
  type RequestId,
  toParams,
} from "./message.ts";
import type { Report } from "./report.ts";
import { Code, type Incoming, RpcError } from "./rpc.ts";
import type { Progress } from "./rpc_outgoing.ts";
import type { Outbox } from "./wire_outbox.ts";

/** What a handler knows of its request, and what it can send meanwhile. */
export interface Context {
  /** The request's id. An integer past 2^53 is given as a string. */
  readonly id: RequestId;
  /** Aborts when the client cancels, or when a shutdown can wait no longer. */
  readonly signal: AbortSignal;
  /** The revision that the client speaks. */
  readonly protocolVersion: string;
  /** What the client declared that it can do. */
  readonly clientCapabilities: JsonObject;
  /** For display only: a client can claim any name. */
  readonly clientInfo?: Implementation;
  /** Reports progress, if the client asked for that and is reading. */
  progress(progress: Progress): void;
  /**
   * Sends a notification that belongs to this request, and waits while too
   * much output is unwritten. A change, such as
   * `notifications/tools/list_changed`, goes to the subscribers instead.
   */
  notify(method: string, params?: object): Promise<void>;
}

/** Who made a request. */
export type Caller = Pick<
  Context,
  "protocolVersion" | "clientCapabilities" | "clientInfo"
>;

const PROGRESS = "notifications/progress";
/** Notifications whose rules only the library can keep. */
const RESERVED = ["notifications/cancelled", ACKNOWLEDGED];
/** Notifications that only revision 2025-11-25 has. */
const ONLY_IN_2025_11_25 = [
  "notifications/tasks/status",
  "notifications/elicitation/complete",
];
const EVERY_LIST = {
  toolsListChanged: true,
  promptsListChanged: true,
  resourcesListChanged: true,
};
/** How many URIs a legacy client may subscribe to. */
const MAX_URIS = 100_000;

export class Notifier {
  readonly #outbox: Outbox;
  readonly #capabilities: JsonObject;
  readonly #report: Report;
  readonly #subscriptions = new Map<Incoming, SupportedFilter>();
  /** A legacy client gets every list's changes, and those of the URIs it names. */
  #legacy?: { version: string; filter: SupportedFilter };
  #legacyLogLevel = -1;

  constructor(outbox: Outbox, capabilities: JsonObject, report: Report) {
    this.#outbox = outbox;
    this.#capabilities = capabilities;
    this.#report = report;
  }

  /** Sends a notification that belongs to no request, to whoever may get it. */
  async notify(method: string, given?: object): Promise<void> {
    const params = toParams(given);
    if (RESERVED.includes(method)) throw reserved(method);
    if (method === LOG && severity(params?.level) === -1) {
      throw new TypeError(
        `Cannot notify "${method}": a log carries only the levels ${
          LOG_LEVELS.join(", ")
        }`,
      );
    }
    if (isChange(method)) this.#publish(method, params);
    else if (this.#legacyTakes(method, params)) this.#send(method, params);
    await this.#outbox.room();
  }

  /**
   * Makes the context of a request. `lastSent` is the latest progress value
   * under its token, which a legacy request shares among its input rounds.
   */
  createContext(
    request: Incoming,
    caller: Caller,
    lastSent = { progress: -Infinity },
  ): Context {
    const { signal } = request.controller;
    let latest = -Infinity;
    let offset = 0;
    return {
      id: request.id,
      signal,
      protocolVersion: caller.protocolVersion,
      clientCapabilities: caller.clientCapabilities,
      clientInfo: caller.clientInfo,

      progress: ({ progress, total, message }) => {
        const { progressToken } = asObject(request.params._meta);
        if (!request.open || !isId(progressToken)) return;
        if (!(Number.isFinite(progress) && progress > latest)) {
          const problem =
            `Cannot report progress ${progress}: it must increase`;
          return this.#report(new RangeError(problem));
        }
        // A round that counts from the start again goes on from the last one.
        if (latest === -Infinity && progress <= lastSent.progress) {
          offset = lastSent.progress + 1 - progress;
        }
        latest = progress;
        lastSent.progress = progress += offset;
        if (typeof total === "number") total += offset;
        // The next report says more than this one, so a backlog can do without.
        if (this.#outbox.full) return;
        this.#send(PROGRESS, { progressToken, progress, total, message });
      },

      notify: async (method, given) => {
        const params = toParams(given);
        if (method === PROGRESS || RESERVED.includes(method)) {
          throw reserved(method);
        }
        const isTaken = caller.protocolVersion === MODERN
          ? method !== LOG || wantsLog(request, params?.level)
          : this.#legacyTakes(method, params);
        if (isChange(method)) this.#publish(method, params);
        else if (request.open && isTaken) this.#send(method, params);
        await this.#outbox.room(signal);
      },
    };
  }

  /** Handles `subscriptions/listen`, whose response comes only at the end. */
  listen(request: Incoming): Promise<never> {
    const asked = request.params.notifications;
    if (!isFilter(asked)) {
      const message = 'Cannot listen: "notifications" is not a filter';
      throw new RpcError(Code.invalidParams, message);
    }
    const filter = new SupportedFilter(asked, this.#capabilities);
    this.#subscriptions.set(request, filter);
    request.controller.signal.onabort = () =>
      this.#subscriptions.delete(request);
    this.#outbox.notify(
      ACKNOWLEDGED,
      tag(request, { notifications: filter.value }),
    );
    return new Promise(() => {});
  }

  /**
   * Ends every subscription. One page of the spec asks for a result here and
   * another for a cancellation. In this order a client that expects either
   * sees a clean end.
   */
  endSubscriptions(
    respond: (request: Incoming, result: JsonObject) => void,
  ): void {
    for (const request of this.#subscriptions.keys()) {
      respond(request, tag(request));
      this.#outbox.notify(
        "notifications/cancelled",
        tag(request, { requestId: request.wireId }),
      );
    }
    this.#subscriptions.clear();
    if (this.#legacy) this.#legacy.filter = new SupportedFilter({}, {});
  }

  /** Starts notifying a legacy client, which has sent `initialize`. */
  addLegacyClient(version: string): void {
    const filter = this.#legacy?.filter ??
      new SupportedFilter(EVERY_LIST, this.#capabilities);
    this.#legacy = { version, filter };
  }

  /** Handles `resources/subscribe` and `resources/unsubscribe`. */
  changeLegacyUris({ method, params: { uri } }: Incoming): JsonObject {
    const { filter } = this.#legacy!;
    if (typeof uri !== "string") {
      throw new RpcError(Code.invalidParams, '"uri" must be a string');
    }
    if (method === "resources/unsubscribe") filter.uris.delete(uri);
    else if (filter.uris.size < MAX_URIS) filter.addUri(uri);
    else {throw new RpcError(
        Code.internalError,
        `Cannot subscribe: the limit of ${MAX_URIS} URIs is reached`,
      );}
    return {};
  }

  /** Handles `logging/setLevel`. Until then a legacy client gets every log. */
  setLegacyLogLevel(level: unknown): void {
    if (severity(level) === -1) {
      throw new RpcError(
        Code.invalidParams,
        `"level" is none of ${LOG_LEVELS.join(", ")}`,
      );
    }
    this.#legacyLogLevel = severity(level);
  }

  #legacyTakes(method: string, params?: JsonObject): boolean {
    if (!this.#legacy) return false;
    if (method === LOG) return severity(params?.level) >= this.#legacyLogLevel;
    return this.#legacy.version === "2025-11-25" ||
      !ONLY_IN_2025_11_25.includes(method);
  }

  /** Sends a change to each subscriber that asked for it. */
  #publish(method: string, params?: JsonObject): void {
    if (method === UPDATED && typeof params?.uri !== "string") {
      throw new TypeError(`Cannot notify "${method}": "uri" must be a string`);
    }
    for (const [request, filter] of this.#subscriptions) {
      if (filter.matches(method, params)) {
        this.#send(method, tag(request, params));
      }
    }
    if (this.#legacy?.filter.matches(method, params)) {
      this.#send(method, params);
    }
  }

  /** A refusal is reported, not thrown: this limit is for those who never await. */
  #send(method: string, params?: JsonObject): void {
    const refusal = this.#outbox.refusal(`"${method}"`);
    if (refusal) this.#report(refusal);
    else this.#outbox.notify(method, params);
  }
}

/** A modern request gets logs only from the level that it names. */
function wantsLog({ params }: Incoming, level: unknown): boolean {
  const least = severity(asObject(params._meta)[Meta.logLevel]);
  return least !== -1 && severity(level) >= least;
}

/** All subscriptions share one wire, so each message names its own. */
function tag({ wireId }: Incoming, payload: JsonObject = {}): JsonObject {
  const _meta = { ...asObject(payload._meta), [Meta.subscriptionId]: wireId };
  return { ...payload, _meta };
}

function reserved(method: string): TypeError {
  return new TypeError(`Cannot notify "${method}": the library sends it`);
}
