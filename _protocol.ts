// The vocabulary that every other file shares: messages, versions, errors and
// the channel. Nothing here does I/O.

/** A JSON object whose members have not been checked. */
export type JsonObject = Record<string, unknown>;

/** A string or a safe integer. `1` and `"1"` are different ids. */
export type RequestId = string | number;

/** A message that expects no answer. */
export interface NotificationMessage {
  /** The JSON-RPC version. */
  jsonrpc: "2.0";
  /** The method's name, such as `tools/call`. */
  method: string;
  /** The method's arguments. */
  params?: JsonObject;
}

/** A message that expects one answer. */
export interface RequestMessage extends NotificationMessage {
  /** The id that the answer will carry. */
  id: RequestId;
}

/** The answer to a request that succeeded. */
export interface ResultMessage {
  /** The JSON-RPC version. */
  jsonrpc: "2.0";
  /** The request's id. */
  id: RequestId;
  /** What the method returned. */
  result: JsonObject;
}

/** The answer to a request that failed. */
export interface ErrorMessage {
  /** The JSON-RPC version. */
  jsonrpc: "2.0";
  /** The request's id, absent if it could not be read. */
  id?: RequestId;
  /** What went wrong. */
  error: { code: number; message: string; data?: unknown };
}

/** What one line on the wire holds. */
export type Message =
  | RequestMessage
  | NotificationMessage
  | ResultMessage
  | ErrorMessage;

/** How a client or a server introduces itself. */
export interface Implementation {
  /** A name for programs. */
  name: string;
  /** The program's own version. */
  version: string;
  /** Any other member of the spec's `Implementation`, such as `title`. */
  [member: string]: unknown;
}

/** How far a request has come. */
export interface Progress {
  /** The work done. It must grow with each report. */
  progress: number;
  /** The whole of the work, if known. */
  total?: number;
  /** A few words for a person. */
  message?: string;
}

/** How a process ended. A `Deno.CommandStatus` fits. */
export interface Exit {
  /** The exit code; as in a shell, 128 plus its number if a signal came. */
  code: number;
  /** The signal that ended it, or null. */
  signal: string | null;
  /** The end of what it wrote to stderr. */
  stderr?: string;
}

/**
 * Two byte streams to the other side: a child process, this process's stdio,
 * a `Deno.Conn`, or a pair of `TransformStream`s in a test.
 */
export interface Channel {
  /** Bytes from the other side. */
  readable: ReadableStream<Uint8Array>;
  /** Bytes to the other side. */
  writable: WritableStream<Uint8Array>;
  /** Releases whatever is behind the streams. */
  close?(): void | Promise<void>;
  /** How the other side died, where that is known. */
  status?: Promise<Exit>;
}

/** The options that `connect` and `serve` have in common. */
export interface ConnectionOptions {
  /** The protocol revisions to speak. Defaults to all five. */
  versions?: readonly string[];
  /** The longest line to accept, in bytes. Defaults to 64 MiB. */
  maxMessageBytes?: number;
  /** Gets each notification that no request or subscription takes. */
  onNotification?: (notification: NotificationMessage) => void;
  /**
   * Gets each fault that no caller is told of: a bad line, a handler that
   * threw. Defaults to a short, rate-limited line on stderr.
   */
  onError?: (error: Error) => void;
  /** Sees each line that is read or written, bad ones too. */
  tap?: (direction: "in" | "out", line: string) => void;
}

/**
 * An error answer. A request rejects with one that the other side sent, and a
 * handler throws one to choose its answer's code.
 *
 * @example
 * ```ts
 * import { RpcError, serve } from "mcp-stdio/mod.ts";
 *
 * serve({
 *   info: { name: "empty", version: "1.0.0" },
 *   handlers: {
 *     "tools/call": ({ name }) => {
 *       throw new RpcError(-32602, `Unknown tool: ${name}`);
 *     },
 *   },
 * });
 * ```
 */
export class RpcError extends Error {
  /** Always `"RpcError"`. */
  override readonly name = "RpcError";
  /** The JSON-RPC error code. */
  readonly code: number;
  /** Details, if the error has any. */
  readonly data: unknown;

  /** Makes an error from an integer code, one sentence, and any details. */
  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** The connection ended. This error is local: it never travels on the wire. */
export class ConnectionClosedError extends Error {
  /** Always `"ConnectionClosedError"`. */
  override readonly name = "ConnectionClosedError";
  /** The server's exit code, or null if it is unknown or a signal came. */
  readonly exitCode: number | null;
  /** The signal that ended the server, or null. */
  readonly signal: string | null;
  /** The end of the server's stderr, or an empty string. */
  readonly stderr: string;

  /** Makes an error whose message is `message`, then the end of stderr. */
  constructor(message: string, options: ErrorOptions & { exit?: Exit } = {}) {
    const { code = null, signal = null, stderr = "" } = options.exit ?? {};
    const tail = stderr.trim();
    super(tail ? `${message}. Its stderr ended:\n${tail}` : message, options);
    this.exitCode = signal ? null : code;
    this.signal = signal;
    this.stderr = stderr;
  }
}

/** The error codes of JSON-RPC and of MCP. */
export const Code = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internalError: -32603,
  legacyResourceNotFound: -32002,
  missingCapability: -32021,
  unsupportedVersion: -32022,
} as const;

/** The reserved keys of `_meta`. */
export const Meta = {
  protocolVersion: "io.modelcontextprotocol/protocolVersion",
  clientCapabilities: "io.modelcontextprotocol/clientCapabilities",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  serverInfo: "io.modelcontextprotocol/serverInfo",
  subscriptionId: "io.modelcontextprotocol/subscriptionId",
  logLevel: "io.modelcontextprotocol/logLevel",
} as const;

/** The stateless revision: each request carries its version in `_meta`. */
export const MODERN = "2026-07-28";

/** The revisions that open with `initialize`, newest first. */
const LEGACY = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/** The revisions that one side speaks, by era. */
export interface Versions {
  modern: boolean;
  /** Newest first. */
  legacy: string[];
}

/** Checks the `versions` option, and sorts it into eras. */
export function parseVersions(option: readonly string[] | undefined): Versions {
  const known = [MODERN, ...LEGACY];
  const chosen = option ?? known;
  if (chosen.length === 0 || chosen.some((each) => !known.includes(each))) {
    throw new RangeError(
      `Cannot speak versions [${chosen}]: choose from ${known.join(", ")}`,
    );
  }
  return {
    modern: chosen.includes(MODERN),
    legacy: LEGACY.filter((each) => chosen.includes(each)),
  };
}

/** Checks an option that is a size, a count or a time. Infinity is allowed. */
export function checkLimit(name: string, value: number, least = 0): number {
  if (typeof value === "number" && value >= least) return value;
  throw new RangeError(
    `Cannot use ${value} as ${name}: it must be a number, ${least} or more`,
  );
}

/** Whether `value` is what JSON calls an object. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether `value` is an id that survives `JSON.parse` unchanged. */
export function isId(value: unknown): value is RequestId {
  return typeof value === "string" || Number.isSafeInteger(value);
}

const EMPTY: Readonly<JsonObject> = Object.freeze({});

/** Lets the caller read members of what should be an object, but may not be. */
export function members(value: unknown): Readonly<JsonObject> {
  return isObject(value) ? value : EMPTY;
}

/** Takes the other side's word for who it is. Nothing depends on it. */
export function toInfo(value: unknown): Implementation | undefined {
  return isObject(value) ? value as Implementation : undefined;
}
