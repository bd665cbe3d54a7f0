// Writing diagnostics without blocking: to this process's stderr, or to a stream
// that stands for it. What a stream cannot keep up with is dropped.

import { queuedSize } from "./limits.ts";
import { ignore, settlesWithin } from "./wait.ts";

/** How many bytes of diagnostics may wait for one stream. */
export const MAX_STDERR_BACKLOG = 16 * 1024 * 1024;
/** How long anything waits for diagnostics to be written. */
const FLUSH_WAIT = 500;
/** How long a blocked write to our own stderr keeps this process alive. */
const BLOCKED_WRITE_WAIT = 3000;

type Sink = WritableStream<Uint8Array>;
const backlogs = new WeakMap<Sink, { size: number; written: Promise<void> }>();
let stderr: Sink | undefined;

/**
 * Queues diagnostics for a stream without waiting, unless too many wait there
 * already. Returns whether it did. The lock is held for this call only, so that
 * several servers can share a stream.
 */
export function writeOrDrop(
  stream: Sink,
  bytes: Uint8Array,
  onError: (error: unknown) => void = ignore,
): boolean {
  const backlog = backlogs.get(stream) ??
    { size: 0, written: Promise.resolve() };
  if (backlog.size > MAX_STDERR_BACKLOG) return false;
  const size = queuedSize(bytes);
  const writer = stream.getWriter();
  backlog.size += size;
  backlog.written = writer.write(bytes).catch(onError)
    .then(() => void (backlog.size -= size));
  writer.releaseLock();
  backlogs.set(stream, backlog);
  return true;
}

/**
 * Waits a short time for what `writeOrDrop` has queued, if that is over `size`
 * bytes. Returns false if the stream did not take it all.
 */
export async function flushStderr(stream = stderr, size = 0): Promise<boolean> {
  const backlog = stream && backlogs.get(stream);
  if (!backlog || backlog.size <= size) return true;
  return await settlesWithin(FLUSH_WAIT, backlog.written);
}

/** This process's stderr, as a stream that never blocks the event loop. */
export function ownStderr(): Sink {
  return stderr ??= new WritableStream({ write: writeStderr });
}

async function writeStderr(bytes: Uint8Array): Promise<void> {
  if (!("Deno" in globalThis)) return void process.stderr.write(bytes);
  while (bytes.length > 0) {
    const started = startWrite("write", 2, bytes);
    const written = started?.written ?? Deno.stderr.write(bytes);
    if (!await settlesWithin(BLOCKED_WRITE_WAIT, written)) started?.unref();
    try {
      bytes = bytes.subarray(await written);
    } catch (error) {
      if ((error as { code?: string }).code !== "EAGAIN") return; // It is closed.
      await new Promise((retry) => Deno.unrefTimer(setTimeout(retry, 5)));
    }
  }
}

/**
 * Starts a write that `unref` can give up on. A write to a pipe that nobody
 * reads keeps the process alive, and Deno's public API cannot cancel it. So this
 * uses its undocumented core, and returns nothing if that has changed. Such a
 * write then keeps the process alive.
 */
export function startWrite(
  operation: "write" | "writeAll",
  resource: number,
  bytes: Uint8Array,
): { written: Promise<number>; unref(): void } | undefined {
  const core = Reflect.get(Deno, Reflect.get(Deno, "internal"))?.core;
  if (!core?.[operation] || !core.unrefOpPromise) return undefined;
  const written = core[operation](resource, bytes);
  return { written, unref: () => core.unrefOpPromise(written) };
}
