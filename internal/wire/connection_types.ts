// What the files in this folder know of the `Connection` in `connection.ts`,
// where each member is explained. The root makes one, and hands it to them.

import type { Channel } from "./channel.ts";
import type { Inbox } from "./inbox.ts";
import type { Line } from "./line_queue.ts";
import type {
  JsonObject,
  Message,
  RequestId,
  RequestMessage,
} from "./message.ts";
import type { Outbox } from "./outbox.ts";
import type {
  CallOptions,
  PendingRequest,
  PendingRequests,
} from "./pending.ts";
import type { Report } from "../util/report.ts";
import type { Guesses } from "./sloppy_peers.ts";

/** The options of a connection, checked. None of its callbacks throws. */
export interface WireSettings {
  maxMessageBytes?: number;
  maxInFlight?: number;
  tap?(direction: "in" | "out", line: string): void;
  report: Report;
}

/** A request that has arrived. */
export interface IncomingRequest {
  readonly id: RequestId;
  /** The id as a response must have it. It differs only for a 64-bit id. */
  readonly wireId: RequestId;
  readonly method: string;
  readonly params: JsonObject;
  readonly message: RequestMessage;
  /** Its text, which no handler can change. */
  readonly line: string;
  /** Aborted when the request is cancelled. */
  readonly controller: AbortController;
}

/** A result, now or later. */
export type Outcome = JsonObject | Promise<JsonObject>;

export interface ConnectionLike {
  readonly channel: Channel;
  readonly inbox: Inbox;
  readonly outbox: Outbox;
  readonly pending: PendingRequests;
  readonly guesses: Guesses;
  readonly inputEnded: Promise<unknown>;
  readonly interrupted: Promise<unknown>;
  readonly isOpen: boolean;
  readonly closeSignal: AbortSignal;
  readonly closed: Promise<void>;

  send(message: Message): Line;
  notify(method: string, params?: JsonObject): Line;
  request(
    method: string,
    params: JsonObject | undefined,
    options: CallOptions,
  ): PendingRequest;
  reject(id: unknown, reason: unknown): boolean;
  isRunning(request: IncomingRequest): boolean;
  respond(request: IncomingRequest, result: JsonObject): void;
  abortHandler(id: unknown): void;
  close(reason: unknown): Promise<void>;
}
