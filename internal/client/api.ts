// The public types of a client, and the checks of its options.

import type { Channel, Exit } from "../wire/channel.ts";
import type { MethodHandler } from "../mcp/handlers.ts";
import { INPUT_CAPABILITY } from "../mcp/input_rounds.ts";
import {
  checkConnectionOptions,
  type ConnectionOptions,
  type ConnectionSettings,
  type Implementation,
  LOG_LEVELS,
  type RequestOptions,
  type ServerDescription,
  severity,
} from "../mcp/protocol.ts";
import {
  checkLimit,
  type JsonObject,
  type NotificationMessage,
} from "../wire/message.ts";
import { catchAndReport } from "../util/report.ts";
import type { SubscriptionFilter } from "../mcp/subscriptions.ts";

/** How to start a server. */
export interface Command {
  /** The program: a path, or a name to look up on the server's `PATH`. */
  command: string;
  /** Its arguments. No shell expands them, but Windows runs a batch file in one. */
  args?: readonly string[];
  /** Its working folder. Defaults to this process's. */
  cwd?: string | URL;
  /** Variables to set, on top of those that it inherits. */
  env?: Record<string, string>;
  /**
   * Which of this process's variables it inherits: all, none, or those named.
   * Defaults to {@linkcode INHERITED_ENV}. A list needs `--allow-env`.
   */
  inheritEnv?: boolean | readonly string[];
  /**
   * Where its stderr goes: to ours (the default), nowhere, to a function line
   * by line, or to a stream. A stalled stream does not block the server: while
   * 16 MiB are waiting, new output is dropped. The last part of stderr is
   * always kept for error messages.
   */
  stderr?:
    | "inherit"
    | "null"
    | ((line: string) => void)
    | WritableStream<Uint8Array>;
  /**
   * Milliseconds to wait after closing its stdin before SIGTERM, and again
   * before SIGKILL. Defaults to 2,000.
   */
  gracePeriod?: number;
}

/** A running server: a {@linkcode Channel} over its stdin and stdout. */
export interface ServerProcess extends Channel, AsyncDisposable {
  /** The bytes of its stdout. */
  readable: ReadableStream<Uint8Array>;
  /** The bytes for its stdin. */
  writable: WritableStream<Uint8Array>;
  /** The child's process id. */
  readonly pid: number;
  /** Resolves when the child has exited and its stderr has been read. */
  readonly status: Promise<Exit>;
  /** Closes stdin, then signals if it must. Resolves when the child is gone. */
  close(): Promise<void>;
}

/** The options of `connect`. */
export interface ConnectOptions extends ConnectionOptions {
  /** This client's name and version. Defaults to the library's. */
  info?: Implementation;
  /** What this client can do. Defaults to what `handlers` imply. */
  capabilities?: object;
  /**
   * A handler for each kind of question from a server: `elicitation/create`,
   * `sampling/createMessage` or `roots/list`. Meanwhile, the timeout of each
   * request that may have caused the question is paused.
   */
  handlers?: Record<string, ClientHandler>;
  /** Asks for the server's logs from this level up, for `onNotification`. */
  logLevel?:
    | "debug"
    | "info"
    | "notice"
    | "warning"
    | "error"
    | "critical"
    | "alert"
    | "emergency";
  /** Milliseconds to wait for each response. Defaults to 60,000. */
  timeout?: number;
  /** Milliseconds of silence that suggest a legacy server. Defaults to 5,000. */
  probeTimeout?: number;
  /** Whether to relaunch a server that has died. Defaults to true. */
  restart?: boolean;
  /** Called after the handshake of each launch but the first. */
  onRestart?: (server: ServerDescription) => void;
  /** Aborts connecting. It has no effect afterwards. */
  signal?: AbortSignal;
}

/** A connection to a server. */
export interface Client extends AsyncDisposable {
  /** What the server said about itself. A restart can change it. */
  readonly server: ServerDescription;
  /** Resolves when the client is closed and its server is gone. */
  readonly closed: Promise<void>;
  /**
   * Sends a request, and returns its result. Nothing checks that the result is
   * of the type `Result`.
   *
   * It rejects with an `RpcError` if the server refuses, a `FramingError` if
   * the response cannot be read, a `ConnectionClosedError` if the server dies, a
   * `DOMException` named `TimeoutError`, or the reason of its `signal`.
   */
  request<Result extends object = JsonObject>(
    method: string,
    params?: object,
    options?: RequestOptions,
  ): Promise<Result>;
  /**
   * Sends a notification. It waits while too much output is unwritten, and
   * rejects if the server then stops reading. A failure also goes to `onError`,
   * so it need not be awaited.
   */
  notify(method: string, params?: object): Promise<void>;
  /** Subscribes to changes, and resolves when the server has acknowledged. */
  listen(
    filter: SubscriptionFilter,
    options?: { signal?: AbortSignal },
  ): Promise<Subscription>;
  /** Cancels what is pending and ends the server. It may be called again. */
  close(): Promise<void>;
}

/**
 * What `connect` returns. Its own members are declared as optional, so that a
 * plain {@linkcode Client}, such as a test double, can still stand in for it.
 */
export interface ConnectedClient extends Client {
  /** The id of the server's process. Undefined while none runs. */
  readonly pid?: number;
  /**
   * `restart(): Promise<void>` ends the server's process as `close` would, and
   * resolves when it is gone. Requests in flight reject. The next request
   * launches the server again with no backoff, and an open subscription does so
   * at once. With `restart: false` it still works, even after a death. It rejects
   * after `close`.
   */
  // deno-lint-ignore no-explicit-any -- No other optional member can be called.
  restart?: any;
}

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

/** Responds to one kind of question from a server, like a server's `Handler`. */
export type ClientHandler = MethodHandler<{ signal: AbortSignal }>;

/** A client's options, checked and with their defaults. */
export interface ClientSettings extends ConnectionSettings {
  info: Implementation;
  capabilities: JsonObject;
  handlers: Record<string, ClientHandler>;
  timeout: number;
  probeTimeout: number;
  logLevel?: string;
  restart: boolean;
  onRestart(server: ServerDescription): void;
}

export function checkConnectOptions(options: ConnectOptions): ClientSettings {
  const { handlers = {}, logLevel } = options;
  if (logLevel !== undefined && severity(logLevel) === -1) {
    throw new RangeError(
      `Cannot use ${logLevel} as logLevel: choose from ${
        LOG_LEVELS.join(", ")
      }`,
    );
  }
  const implied = Object.keys(handlers)
    .filter((method) => INPUT_CAPABILITY.has(method))
    .map((method) => [INPUT_CAPABILITY.get(method), {}]);
  const common = checkConnectionOptions(options);
  return {
    ...common,
    info: options.info ?? { name: "mcp-stdio", version: "0.1.0" },
    capabilities: { ...(options.capabilities ?? Object.fromEntries(implied)) },
    handlers,
    timeout: checkLimit("timeout", options.timeout ?? 60_000),
    probeTimeout: checkLimit("probeTimeout", options.probeTimeout ?? 5000),
    logLevel,
    restart: options.restart ?? true,
    onRestart: catchAndReport(options.onRestart, "onRestart", common.report),
  };
}
