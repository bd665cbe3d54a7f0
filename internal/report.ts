// Errors that have no caller to reject: they go to `onError`, or to stderr.
// Reporting never throws and never blocks.

import { ignore, settlesWithin } from "./wait.ts";

/** Reports an error. `origin` names the user's code that threw it, if any. */
export type Report = (error: unknown, origin?: string) => void;

const LINES_PER_SECOND = 10;
const LONGEST_REPORT = 500;
/** How many bytes of diagnostics may wait for one stream. */
export const MAX_STDERR_BACKLOG = 16 * 1024 * 1024;
/** How long anything waits for diagnostics to be written. */
const STDERR_WAIT = 500;
/** How long a blocked write to our own stderr keeps this process alive. */
const STDERR_PATIENCE = 3000;

/** Makes a connection's `Report`, from its `onError` option. */
export function createReport(onError?: (error: Error) => void): Report {
  const print = createPrinter();
  if (!onError) return print;
  const call = catchAndReport(onError, "onError", print);
  return (error) => call(toError(error));
}

/** The `Report` of the connection that reads each channel's input. */
export const readerReports: WeakMap<ReadableStream, Report> = new WeakMap();

/** A channel's own errors go to whichever connection comes to read it. */
export function reportToReaderOf(input: ReadableStream): Report {
  const print = createPrinter();
  return (error, origin) => (readerReports.get(input) ?? print)(error, origin);
}

/** Wraps a user's callback so that a throw or a rejection is only reported. */
export function catchAndReport<Args extends unknown[]>(
  callback: ((...args: Args) => unknown) | undefined,
  name: string,
  report: Report,
): (...args: Args) => void {
  return (...args) => {
    try {
      const result = callback?.(...args);
      if (result instanceof Promise) result.catch((e) => report(e, name));
    } catch (error) {
      report(error, name);
    }
  };
}

/** JavaScript can throw anything, even a value that has no string form. */
export function toError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  try {
    const { message = JSON.stringify(thrown) ?? thrown } = Object(thrown);
    const text = typeof thrown === "string" ? thrown : String(message);
    return new Error(text, { cause: thrown });
  } catch {
    return new Error("A value that cannot be shown", { cause: thrown });
  }
}

/** Escapes the characters with which a peer's text could drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029\uFEFF]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function createPrinter(): Report {
  let secondEnds = 0;
  let count = 0;
  return (error, origin) => {
    if (performance.now() >= secondEnds) {
      secondEnds = performance.now() + 1000;
      count = 0;
    }
    if (++count > LINES_PER_SECOND + 1) return;
    const text = count > LINES_PER_SECOND
      ? "more errors are not shown for a second; set onError to get them all"
      : describe(toError(error), origin);
    writeOrDrop(ownStderr(), new TextEncoder().encode(`mcp-stdio: ${text}\n`));
  };
}

function describe(error: Error, origin: string | undefined): string {
  const place = /^ {4}(at .*)$/m.exec(error.stack ?? "")?.[1] ?? "";
  const text = origin ? `${origin} failed: ${error} ${place}` : error.message;
  const start = String(text).slice(0, LONGEST_REPORT);
  return printable(start.replace(/\s*\n\s*/g, " "));
}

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
  const size = bytes.length + 512; // A queued write costs more than its bytes.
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
  return await settlesWithin(STDERR_WAIT, backlog.written);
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
    if (!await settlesWithin(STDERR_PATIENCE, written)) started?.unref();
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
 * uses its undocumented core, and returns nothing if that has changed.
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
