// How a connection ended: a server's exit code or signal, and its last words.

import type { Exit } from "./channel.ts";
import type { ConnectionLike } from "./connection_types.ts";
import { withoutControls, withoutEscapes } from "../util/quote.ts";
import { toError } from "../util/report.ts";
import { ignore, settlesWithin } from "../util/wait.ts";

/** The connection ended. This error is local: it is never sent on the wire. */
export class ConnectionClosedError extends Error {
  /** Always `"ConnectionClosedError"`. */
  override readonly name = "ConnectionClosedError";
  /** The server's exit code, or null if it is unknown or a signal ended it. */
  readonly exitCode: number | null;
  /** The signal that ended the server, or null. */
  readonly signal: string | null;
  /** The end of the server's stderr, or an empty string. */
  readonly stderr: string;

  /** Makes an error whose message is `message`, then the end of stderr. */
  constructor(message: string, options: ErrorOptions & { exit?: Exit } = {}) {
    const { code = null, signal = null, stderr = "" } = options.exit ?? {};
    super(withStderr(message, stderr), options);
    this.exitCode = signal ? null : code;
    this.signal = signal;
    this.stderr = stderr;
  }
}

/** Adds the end of a server's stderr to an error message. */
export function withStderr(message: string, stderr = ""): string {
  const tail = withoutControls(withoutEscapes(stderr)).trim();
  return tail ? `${message}. Its stderr ended:\n${tail}` : message;
}

/** What `launch` knows of a process before its `status` resolves. */
interface Launched {
  /** Resolves at the exit. The status follows once stderr has been passed on. */
  exited: Promise<unknown>;
  stderrSoFar(): string;
}

/** Kept by the `status`, which stays the same if a program wraps the streams. */
export const launched: WeakMap<object, Launched> = new WeakMap();

/** How long to wait for an exit, or for output, after a first sign of death. */
const PATIENCE = 1000;
/** More than a pipe or a socket holds: what comes later was written later. */
const MAX_LAST_OUTPUT = 8 * 1024 * 1024;

/** Reads what a lost server still wrote, then says how it ended. */
export async function explainDeath(
  connection: ConnectionLike,
  cause: unknown,
  { name }: { name?: string } = {},
): Promise<ConnectionClosedError> {
  const [exit] = await Promise.all([
    exitOf(connection),
    readLastOutput(connection),
  ]);
  const what = exit?.signal
    ? `was ended by ${exit.signal}`
    : exit
    ? `exited with code ${exit.code}`
    : `closed the connection${cause ? ` (${toError(cause).message})` : ""}`;
  const who = name ? `The server "${name}"` : "The server";
  return new ConnectionClosedError(`${who} ${what}`, { exit, cause });
}

/** The time that the host's callbacks take does not count against the server. */
async function readLastOutput(connection: ConnectionLike): Promise<void> {
  const { inbox, inputEnded } = connection;
  const limit = inbox.bytesRead + MAX_LAST_OUTPUT;
  while (!await settlesWithin(PATIENCE, inputEnded)) {
    if (inbox.isWaiting || inbox.bytesRead > limit) return;
  }
}

/** How the other side's process ended, if that is known or soon will be. */
async function exitOf(
  connection: ConnectionLike,
): Promise<Exit | undefined> {
  const { channel: { status }, closed } = connection;
  if (!status) return undefined;
  if (await settlesWithin(PATIENCE, exitOrClose(connection))) {
    await Promise.race([status, closed]).catch(ignore);
  }
  return await statusSoFar(status);
}

/** A status, if it has resolved by now. */
function statusSoFar(status?: Promise<Exit>): Promise<Exit | undefined> {
  return Promise.race([status, undefined]).catch(() => undefined);
}

/** Resolves when the other side's process has exited, or the channel is closed. */
export function exitOrClose(
  { channel, closed }: ConnectionLike,
): Promise<unknown> {
  const { status = closed } = channel;
  const exited = launched.get(status)?.exited ?? status;
  return Promise.race([exited, closed]).catch(ignore);
}

/** The end of a process's stderr, even if it still runs. */
export async function stderrOf(connection: ConnectionLike): Promise<string> {
  const { status } = connection.channel;
  const process = status && launched.get(status);
  if (process) return process.stderrSoFar();
  return (await statusSoFar(status))?.stderr ?? "";
}
