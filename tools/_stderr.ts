// A command's own stderr. Writing to it never blocks and never throws, so a
// closed, full or unread stderr costs only the text that was meant for it.
// Waiting lines are joined into large writes, to keep up with a flood of logs.

import { Buffer } from "node:buffer";
import { MAX_STDERR_BACKLOG, ownStderr } from "../internal/util/stderr.ts";
import { settlesWithin } from "../internal/util/wait.ts";

/** What each waiting piece costs in memory, on top of its bytes. */
const OVERHEAD = 256;
const LARGEST_WRITE = 64 * 1024;
/** How many milliseconds a flush waits for a reader that takes nothing. */
const FLUSH_TIMEOUT = 1000;

let waiting: Uint8Array[] = [];
let waitingBytes = 0;
let dropped = 0;
let writes = 0;
let writing: Promise<void> | undefined;

/** Queues text or bytes. */
export function writeToStderr(data: string | Uint8Array): void {
  if (waitingBytes > MAX_STDERR_BACKLOG) {
    dropped += Buffer.byteLength(data);
    return;
  }
  const bytes = Buffer.from(data);
  waiting.push(bytes);
  waitingBytes += bytes.length + OVERHEAD;
  writing ??= writeWaiting();
}

/** Waits for what is queued, for as long as the reader takes any of it. */
export async function flushStderr(): Promise<void> {
  while (writing) {
    const before = writes;
    await settlesWithin(FLUSH_TIMEOUT, writing);
    if (writes === before) return;
  }
}

async function writeWaiting(): Promise<void> {
  while (waiting.length > 0) {
    if (dropped > 0) {
      const notice =
        `${dropped} bytes were dropped, because stderr is too slow`;
      waiting.push(Buffer.from(`\nmcp-stdio: ${notice}\n`));
    }
    const bytes = Buffer.concat(waiting);
    waiting = [];
    waitingBytes = 0;
    dropped = 0;
    await writeAll(bytes);
  }
  writing = undefined;
}

/** Writes in pieces, so that a flush can tell a slow reader from none. */
async function writeAll(bytes: Uint8Array): Promise<void> {
  for (let start = 0; start < bytes.length; start += LARGEST_WRITE) {
    // The library shares this stream, so the lock is not held while waiting.
    const writer = ownStderr().getWriter();
    const piece = writer.write(bytes.subarray(start, start + LARGEST_WRITE));
    writer.releaseLock();
    await piece;
    writes++;
  }
}
