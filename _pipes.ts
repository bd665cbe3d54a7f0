// A child's pipes, made so that none can hang a client: its input can always be
// closed, and its outputs end when the child does.

import { Slab, SLAB_SIZE } from "./_slab.ts";
import { delay, ignore, settlesWithin } from "./internal/wait.ts";

const FIRST_READ = 8 * 1024;
const END = { done: true, value: undefined } as const;

/** Wraps a child's stdin so that it can be closed whoever holds the writer. */
export function closableInput(
  stdin: WritableStream<Uint8Array>,
): { writable: WritableStream<Uint8Array>; close(): Promise<void> } {
  const writer = stdin.getWriter();
  let latest: Promise<void> | undefined;
  const writable = new WritableStream<Uint8Array>({
    write: (chunk) => latest = writer.write(chunk),
    close: () => writer.close().catch(ignore),
    abort: (reason) => writer.abort(reason),
  });
  async function closeBehindWrites(): Promise<void> {
    // The end of one write starts the next, so look again a turn later.
    let awaited: Promise<void> | undefined;
    while (awaited !== latest) {
      awaited = latest;
      await awaited;
      await delay(0);
    }
    await writer.close();
  }
  let closed: Promise<void> | undefined;
  return {
    writable,
    close: () => closed ??= closeBehindWrites().catch(ignore),
  };
}

/**
 * Wraps a child's output so that it ends soon after the child does, with all
 * that the child wrote, even if a descendant keeps the pipe open.
 */
export function readUntilExit(
  pipe: ReadableStream<Uint8Array>,
  exited: Promise<unknown>,
): { readable: ReadableStream<Uint8Array>; done: Promise<void> } {
  // A plain reader allocates 64 KiB for each read, however short the line.
  const reader = pipe.getReader({ mode: "byob" });
  let buffer = new ArrayBuffer(SLAB_SIZE);
  let size = FIRST_READ;
  const slab = new Slab();
  let hasExited = false;
  let output!: ReadableStreamDefaultController<Uint8Array>;
  let open = true;
  let reading: Promise<void> | undefined;
  async function read(): Promise<void> {
    await letCallersGoFirst();
    const { done, value } = await reader.read(new Uint8Array(buffer, 0, size))
      .catch(() => END);
    reading = undefined;
    if (!open) return;
    if (done) {
      open = false;
      return output.close();
    }
    buffer = value.buffer;
    size = nextReadSize(size, value.length);
    output.enqueue(hasExited ? value.slice() : slab.copy(value));
  }
  const pull = (): Promise<void> => reading ??= read();
  const readable = new ReadableStream<Uint8Array>({
    start: (controller) => void (output = controller),
    pull,
    cancel(): Promise<void> {
      open = false;
      return reader.cancel();
    },
  }, { highWaterMark: 0 });
  async function finish(): Promise<void> {
    await exited;
    hasExited = true; // From here on, it is read whether or not anyone waits.
    const drained = (async () => {
      while (open) await pull();
    })();
    // Counted in turns, so that a busy event loop cannot skip the last reads.
    for (let turn = 0; open && turn < 10; turn++) {
      await settlesWithin(10, drained);
    }
    await reader.cancel().catch(ignore);
    await drained;
  }
  return { readable, done: finish() };
}

/**
 * Fast path: starting a read takes some microseconds. In these few turns the
 * caller of the answer just read can send its next request, so that the server
 * works on that meanwhile.
 */
async function letCallersGoFirst(): Promise<void> {
  for (let turn = 0; turn < 8; turn++) await undefined;
}

/**
 * Fast path: a burst is read in growing parts. The requests that its first
 * answers set off then reach the server while the rest is being parsed, and the
 * two processes work side by side, not in turns.
 */
function nextReadSize(asked: number, got: number): number {
  return got < asked ? FIRST_READ : Math.min(2 * asked, SLAB_SIZE);
}
