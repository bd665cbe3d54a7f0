// How a connection ended: a server's exit code or signal, and its last words.

import type { Exit } from "./channel.ts";
import type { ConnectionLike } from "./connection_types.ts";
import { toError } from "./report.ts";
import { settlesWithin } from "./wait.ts";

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
  const tail = stderr.trim();
  return tail ? `${message}. Its stderr ended:\n${tail}` : message;
}

/** How long to wait for the exit status of a process whose output has ended. */
const STATUS_WAIT = 1000;

/** Reads what a lost server still wrote, then says how it ended. */
export async function explainDeath(
  connection: ConnectionLike,
  cause: unknown,
  { name }: { name?: string } = {},
): Promise<ConnectionClosedError> {
  const [exit] = await Promise.all([
    exitOf(connection),
    settlesWithin(STATUS_WAIT, connection.inputEnded),
  ]);
  const what = exit?.signal
    ? `was ended by ${exit.signal}`
    : exit
    ? `exited with code ${exit.code}`
    : `closed the connection${cause ? ` (${toError(cause).message})` : ""}`;
  const who = name ? `The server "${name}"` : "The server";
  return new ConnectionClosedError(`${who} ${what}`, { exit, cause });
}

/** How the other side's process ended, if that is known or soon will be. */
export async function exitOf(
  { channel: { status }, closed }: ConnectionLike,
): Promise<Exit | undefined> {
  if (!status) return undefined;
  await settlesWithin(STATUS_WAIT, Promise.race([status, closed]));
  return await Promise.race([status, undefined]).catch(() => undefined);
}
