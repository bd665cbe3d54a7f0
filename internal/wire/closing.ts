// Closing each kind of channel, so that output is not lost and no wait is endless.

import { type Channel, isSocket } from "./channel.ts";
import type { ConnectionLike } from "./connection_types.ts";
import type { Outbox } from "./outbox.ts";
import { type Report, toError } from "../util/report.ts";
import { ignore, settlesWithin } from "../util/wait.ts";

/** How long the last lines may take before the channel is told to close. */
const LAST_LINES_WAIT = 100;
/** How long a socket waits for the other side's EOF after its own. */
const LINGER = 2000;
/** How long a channel that is not a process may take to close. */
const CLOSE_WAIT = 5000;

/** Sends EOF behind the last line, and waits until the channel may be closed. */
export async function endOutput(
  channel: Channel,
  outbox: Outbox,
  inputEnded: Promise<unknown>,
): Promise<void> {
  const outputEnded = outbox.end(async () => {
    if (!isSocket(channel)) return;
    // If input comes to a closed socket, the output on its way is lost. So this
    // sends EOF, and gives the other side time to close first.
    await channel.closeWrite().catch(ignore);
    await settlesWithin(LINGER, inputEnded);
  });
  // Closing a process lets the writes go on, for a time that its owner chose.
  // Closing anything else cuts them off.
  if (!channel.status && outbox.unsentNotifications > 0) await outbox.flush();
  const limit = isSocket(channel) ? LINGER : LAST_LINES_WAIT;
  await settlesWithin(limit, outputEnded);
}

/** Closes a channel that no connection has taken: its streams too. Never rejects. */
export function discardChannel(
  channel: Channel,
  report: Report,
): Promise<void> {
  channel.writable.close().catch(ignore);
  channel.readable.cancel().catch(ignore);
  return closeChannel(channel, report);
}

/** Releases whatever is behind the streams. Never rejects. */
export async function closeChannel(
  channel: Channel,
  report: Report,
): Promise<void> {
  const closed = (async () => await channel.close?.())().catch((error) => {
    // A `Deno.Conn` has closed itself along with either of its streams.
    if (toError(error).name !== "BadResource") report(error, "close");
  });
  if (await settlesWithin(channel.status ? Infinity : CLOSE_WAIT, closed)) {
    return;
  }
  report(new Error(`Gave up on closing the channel after ${CLOSE_WAIT} ms`));
}

// deno-fmt-ignore
const CLOSED_PIPE: unknown[] = [
  "EPIPE", "ECONNRESET", "ECONNABORTED", "ERR_STREAM_DESTROYED",
  "BrokenPipe", "ConnectionReset", "AbortError",
];

/** Whether a write failed only because the other end has been closed. */
function isClosedPipe(cause: unknown): boolean {
  if (!(cause instanceof Error)) return true; // A reader's reason to cancel.
  const { name, code } = cause as Error & { code?: string };
  return CLOSED_PIPE.includes(name) || CLOSED_PIPE.includes(code);
}

/**
 * Takes no more input, writes all output unless its reader stalls, and closes.
 * Returns whether a write failed, which it reports. A closed pipe is no failure.
 */
export async function flushAndClose(
  connection: ConnectionLike,
  reason: unknown,
  report: Report,
): Promise<boolean> {
  connection.inbox.discard();
  const cause = await connection.outbox.sealAndFlush();
  await connection.close(reason);
  if (isClosedPipe(cause)) return false;
  const problem = `Cannot write to the other side: ${toError(cause).message}`;
  report(new Error(problem, { cause }));
  return true;
}
