// A command's own stderr. Writing to it never blocks and never throws, so a
// closed, full or unread stderr costs only the text that was meant for it.

import { Buffer } from "node:buffer";
import { delay, settlesWithin } from "../internal/wait.ts";

/** Past this many waiting bytes, more are dropped. */
const MAX_WAITING = 16 * 1024 * 1024;
/** What each waiting piece costs in memory, on top of its bytes. */
const OVERHEAD = 256;
const LARGEST_WRITE = 256 * 1024;
/** How many milliseconds a flush waits for a reader that takes nothing. */
const PATIENCE = 1000;

let waiting: Uint8Array[] = [];
let waitingBytes = 0;
let dropped = 0;
let written = 0;
let writing: Promise<void> | undefined;

/** Queues text or bytes. */
export function writeToStderr(data: string | Uint8Array): void {
  if (waitingBytes > MAX_WAITING) {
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
    const before = written;
    await settlesWithin(PATIENCE, writing);
    if (written === before) return;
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

async function writeAll(bytes: Uint8Array): Promise<void> {
  while (bytes.length > 0) {
    try {
      const length = await Deno.stderr.write(bytes.subarray(0, LARGEST_WRITE));
      written += length;
      bytes = bytes.subarray(length);
    } catch (error) {
      if (!(error instanceof Deno.errors.WouldBlock)) return;
      await delay(1); // A non-blocking pipe is full.
    }
  }
}
