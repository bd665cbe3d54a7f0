// What a server's handler is given, and the rules for what it may send.
//
// Nothing is sent for a request once it has been answered or cancelled.

import {
  type Implementation,
  isId,
  type JsonObject,
  members,
  Meta,
  MODERN,
  type Progress,
  type RequestId,
} from "./_protocol.ts";
import { toParams } from "./_message.ts";
import type { Incoming, Peer } from "./_peer.ts";
import type { Report } from "./internal/report.ts";
import { ACKNOWLEDGED, isChange, type Subscribers } from "./_subscriptions.ts";

/** What a handler knows of its request, and how it speaks before its answer. */
export interface Context {
  /** The request's id. */
  readonly id: RequestId;
  /** Aborts when the client cancels, or when a shutdown can wait no longer. */
  readonly signal: AbortSignal;
  /** The revision that the client speaks. */
  readonly protocolVersion: string;
  /** What the client can do. */
  readonly clientCapabilities: JsonObject;
  /** Who the client says it is. Decide nothing by it. */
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

/**
 * Answers one method with a plain object. To choose an error's code, throw an
 * `RpcError`. `params` may be annotated with a narrower `type` (an
 * `interface` does not fit), but that is a claim which nothing checks.
 */
export type Handler = {
  // TypeScript allows the narrower type for a method, but not for a function.
  handle(params: JsonObject, context: Context): object | Promise<object>;
}["handle"];

/** Who made a request. */
export type Caller = Pick<
  Context,
  "protocolVersion" | "clientCapabilities" | "clientInfo"
>;

/** The parts of a server that a context speaks through. */
export interface Link {
  peer: Peer;
  subscribers: Subscribers;
  report: Report;
}

/** From the least severe to the most. */
// deno-fmt-ignore
export const LOG_LEVELS: readonly unknown[] = [
  "debug", "info", "notice", "warning",
  "error", "critical", "alert", "emergency",
];

/** Notifications whose rules only the library can keep. */
const RESERVED = [
  "notifications/progress",
  "notifications/cancelled",
  ACKNOWLEDGED,
];

export function createContext(
  request: Incoming,
  caller: Caller,
  { peer, subscribers, report }: Link,
): Context {
  let latest = -Infinity;
  return {
    id: request.id,
    signal: request.controller.signal,
    protocolVersion: caller.protocolVersion,
    clientCapabilities: caller.clientCapabilities,
    clientInfo: caller.clientInfo,

    progress({ progress, total, message }): void {
      const { progressToken } = members(request.params._meta);
      if (!request.open || !isId(progressToken)) return;
      if (!(Number.isFinite(progress) && progress > latest)) {
        const problem = `Cannot report progress ${progress}: it must increase`;
        return report(new RangeError(problem));
      }
      latest = progress;
      // The next report says more than this one, so a backlog can do without.
      if (peer.wire.outbox.full) return;
      const params = { progressToken, progress, total, message };
      peer.notify("notifications/progress", params);
    },

    async notify(method, params): Promise<void> {
      const payload = toParams(params);
      if (RESERVED.includes(method)) {
        throw new TypeError(`Cannot notify "${method}": the library sends it`);
      }
      const isUnwantedLog = method === "notifications/message" &&
        caller.protocolVersion === MODERN && !wantsLog(request, payload?.level);
      if (isChange(method)) subscribers.publish(method, payload);
      else if (request.open && !isUnwantedLog) peer.notify(method, payload);
      await peer.wire.outbox.room();
    },
  };
}

/** A modern request gets logs only from the level that it names. */
function wantsLog({ params }: Incoming, level: unknown): boolean {
  const least = LOG_LEVELS.indexOf(members(params._meta)[Meta.logLevel]);
  return least !== -1 && LOG_LEVELS.indexOf(level) >= least;
}
