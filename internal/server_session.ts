// A server's life on any channel: it serves, finishes its requests, and closes.
//
// Every request that is run gets its response unless it is cancelled, even at
// shutdown, and shutdown always ends.

import type { Frame } from "../framing.ts";
import {
  checkConnectionOptions,
  type ConnectionOptions,
  type ConnectionSettings,
  type Implementation,
} from "./mcp.ts";
import {
  checkLimit,
  type JsonObject,
  type NotificationMessage,
} from "./message.ts";
import { flushStderr } from "./report.ts";
import {
  Code,
  type Incoming,
  IncomingRequests,
  MAX_IN_FLIGHT,
  type Outcome,
  RpcError,
  withLongIds,
} from "./rpc.ts";
import { isBadResponse, OutgoingRequests } from "./rpc_outgoing.ts";
import {
  BUILT_IN,
  Dispatcher,
  type Handler,
  impliedCapabilities,
  type Service,
} from "./server_dispatch.ts";
import { Notifier } from "./server_notify.ts";
import { settlesWithin } from "./wait.ts";
import { type Channel, ConnectionClosedError, Wire } from "./wire.ts";
import { Outbox } from "./wire_outbox.ts";

/** The options of `serve`. */
export interface ServeOptions extends ConnectionOptions {
  /** This server's name and version. */
  info: Implementation;
  /** A handler for each method, such as `tools/list` and `tools/call`. */
  handlers: Record<string, Handler>;
  /** What this server can do. Defaults to what `handlers` imply. */
  capabilities?: object;
  /** How to use this server, written for a model. */
  instructions?: string;
  /** What to serve on. Defaults to the channel of `claimStdio`. */
  channel?: Channel;
  /** How many requests may run at once. Defaults to 10,000. */
  maxInFlight?: number;
  /** Milliseconds that requests get to finish after EOF. Defaults to 5,000. */
  gracePeriod?: number;
  /** Cleans up at shutdown. It gets 5 seconds, or `gracePeriod` if longer. */
  onClose?: () => unknown;
  /**
   * Whether a server on this process's stdio owns the process. If so, SIGINT
   * and SIGHUP shut it down too, and the process exits after shutdown even if a
   * timer is alive. Defaults to true.
   */
  exit?: boolean;
}

/** A running server, made by `serve`. */
export interface Server extends AsyncDisposable {
  /** Resolves when shutdown is complete. */
  readonly closed: Promise<void>;
  /**
   * Sends a notification that belongs to no request, and waits while too much
   * output is unwritten. A change goes to those who subscribed to it. Anything
   * else, such as a log, goes only to a client whose revision allows that.
   */
  notify(method: string, params?: object): Promise<void>;
  /** Shuts down as at EOF. It may be called again. */
  close(): Promise<void>;
}

/** How long requests get to finish after EOF, by default. */
export const GRACE_PERIOD = 5000;
export const SHUTTING_DOWN = "The server is shutting down";

interface ServerSettings extends Service, ConnectionSettings {
  maxInFlight: number;
  gracePeriod: number;
  onClose: ServeOptions["onClose"];
}

export function checkServeOptions(options: ServeOptions): ServerSettings {
  const { info, handlers, instructions, onClose } = options;
  if (typeof info?.name !== "string" || typeof info.version !== "string") {
    throw new TypeError("Cannot serve: info must have a name and a version");
  }
  if (!handlers) throw new TypeError("Cannot serve: handlers is missing");
  const methods = Object.keys(handlers);
  for (const method of methods) {
    if (BUILT_IN.includes(method)) {
      throw new TypeError(`Cannot serve "${method}": the library answers it`);
    }
    if (typeof handlers[method] !== "function") {
      throw new TypeError(`Cannot serve "${method}": it is not a function`);
    }
  }
  const capabilities: JsonObject = {
    ...(options.capabilities ?? impliedCapabilities(methods)),
  };
  const { maxInFlight = MAX_IN_FLIGHT, gracePeriod = GRACE_PERIOD } = options;
  return {
    ...checkConnectionOptions(options),
    info,
    handlers,
    instructions,
    capabilities,
    mayLog: !options.capabilities || Boolean(capabilities.logging),
    maxInFlight: checkLimit("maxInFlight", maxInFlight, 1),
    gracePeriod: checkLimit("gracePeriod", gracePeriod),
    onClose,
  };
}

export class ServerSession {
  /** Resolves when shutdown is complete. It is "failed" after a write error. */
  readonly closed: Promise<"clean" | "failed">;
  readonly #settings: ServerSettings;
  readonly #outbox: Outbox;
  readonly #wire: Wire;
  readonly #incoming: IncomingRequests;
  readonly #outgoing: OutgoingRequests;
  readonly #notifier: Notifier;
  readonly #dispatcher: Dispatcher;
  #state: "serving" | "closing" = "serving";
  readonly #closing = Promise.withResolvers<void>();
  readonly #hurried = Promise.withResolvers<void>();

  constructor(channel: Channel, settings: ServerSettings) {
    const { report, maxInFlight, capabilities } = settings;
    this.#settings = settings;
    const outbox = this.#outbox = new Outbox(channel.writable, settings);
    this.#incoming = new IncomingRequests(outbox, report, maxInFlight);
    this.#outgoing = new OutgoingRequests(outbox, report);
    this.#notifier = new Notifier(outbox, capabilities, report);
    this.#dispatcher = new Dispatcher(settings, this.#notifier, this.#outgoing);
    this.#wire = new Wire(channel, outbox, settings, this.#onFrame.bind(this));
    this.#wire.ended.then((error) => {
      if (error && this.#state === "serving") report(error);
      this.#outgoing.end(
        new ConnectionClosedError("The client closed its output"),
      );
      this.close();
    });
    outbox.broken.then(() => this.hurry());
    this.closed = this.#shutDown();
  }

  notify(method: string, params?: object): Promise<void> {
    return this.#notifier.notify(method, params);
  }

  /** Starts the shutdown. Running requests may finish, and new ones are refused. */
  close(): void {
    this.#state = "closing";
    this.#closing.resolve();
  }

  /** Shuts down with no more input, and no wait for running requests. */
  hurry(): void {
    this.#wire.discardInput();
    this.#outbox.hurry();
    this.#hurried.resolve();
    this.close();
  }

  async #shutDown(): Promise<"clean" | "failed"> {
    const { gracePeriod, onClose, report } = this.#settings;
    await this.#closing.promise;
    this.#notifier.endSubscriptions((request, result) =>
      this.#incoming.respond(
        request,
        this.#dispatcher.stamp(request.method, result),
      )
    );
    const finished = Promise.race([
      this.#incoming.idle(),
      this.#hurried.promise,
    ]);
    await settlesWithin(gracePeriod, finished);
    this.#incoming.failAll(SHUTTING_DOWN);
    const isWritten = await this.#wire.closeAfterFlush();
    this.#outgoing.end(new ConnectionClosedError(SHUTTING_DOWN));

    // A clean-up that hangs must not leave the process behind.
    const limit = Math.max(gracePeriod, GRACE_PERIOD);
    const cleanUp = Promise.resolve().then(onClose).catch((error) =>
      report(error, "onClose")
    );
    if (!await settlesWithin(limit, cleanUp)) {
      report(new Error(`Gave up on onClose after the limit of ${limit} ms`));
    }
    await flushStderr();
    return isWritten ? "clean" : "failed";
  }

  /** A server runs no request while its output is full, which bounds its memory. */
  #onFrame(given: Frame): void | Promise<void> {
    const frame = withLongIds(given);
    if (!this.#incoming.shouldHold(frame)) return this.#receive(frame);
    return this.#wire.holdInput().then(() => this.#receive(frame));
  }

  /** A bad line gets an error response, unless it is a response itself. */
  #receive(frame: Frame): void {
    if (!frame.ok) {
      const { error } = frame;
      this.#settings.report(error);
      if (isBadResponse(error) && this.#outgoing.reject(error.id, error)) {
        return;
      }
      if (!error.isResponse) this.#incoming.refuseLine(error);
    } else if (!("method" in frame.message)) {
      this.#outgoing.receive(frame.message);
    } else if ("id" in frame.message) {
      this.#incoming.run(frame.message, this.#handle);
    } else this.#route(frame.message);
  }

  readonly #handle = (request: Incoming): Outcome => {
    if (this.#state === "serving") return this.#dispatcher.handle(request);
    throw new RpcError(Code.internalError, SHUTTING_DOWN);
  };

  #route(notification: NotificationMessage): void {
    const { method, params } = notification;
    if (method === "notifications/cancelled") this.#incoming.cancel(params);
    else if (method !== "notifications/initialized") {
      this.#settings.onNotification(notification);
    }
  }
}
