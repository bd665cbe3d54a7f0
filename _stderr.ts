// Where a child's stderr goes. It is always read, so it never blocks the child.
//
// Stderr is diagnostics, and never a sign of error. Its end is kept, since that
// is where a dying server says why.

import {
  catchAndReport,
  createReport,
  writeStderr,
} from "./internal/report.ts";
import type { Command } from "./_spawn.ts";

/** How many characters of the end of stderr are kept. */
const TAIL = 8192;
/** A longer line reaches the callback in pieces of this many characters. */
const STDERR_LINE = 65_536;

/** Reads `stream` to its end, passing it on to `target`, and gives its tail. */
export async function drainStderr(
  stream: ReadableStream<Uint8Array>,
  target: Command["stderr"] = "inherit",
): Promise<string> {
  const report = createReport();
  const onLine = typeof target === "function"
    ? catchAndReport(target, "stderr", report)
    : undefined;
  const decoder = new TextDecoder();
  let tail = "";
  let partial = "";
  const take = (text: string): void => {
    tail = (tail + text).slice(-TAIL);
    if (onLine) partial = emitLines(partial + text, onLine);
  };
  for await (const chunk of stream) {
    if (target === "inherit") writeStderr(chunk);
    if (typeof target === "object") {
      catchAndReport(write, "stderr", report)(target, chunk);
    }
    take(decoder.decode(chunk, { stream: true }));
  }
  take(decoder.decode());
  if (partial) onLine?.(partial);
  return tail;
}

/** Holds the lock for one write, so that several servers can share a stream. */
function write(
  stream: WritableStream<Uint8Array>,
  chunk: Uint8Array,
): Promise<void> {
  const writer = stream.getWriter();
  const written = writer.write(chunk);
  writer.releaseLock();
  return written;
}

/** Passes on each whole line or full piece of `text`, and gives the rest. */
function emitLines(text: string, onLine: (line: string) => void): string {
  const emitPieces = (line: string): string => {
    while (line.length > STDERR_LINE) {
      const splitsPair = line.codePointAt(STDERR_LINE - 1)! > 0xffff;
      const end = splitsPair ? STDERR_LINE - 1 : STDERR_LINE;
      onLine(line.slice(0, end));
      line = line.slice(end);
    }
    return line;
  };
  const lines = text.split(/\r?\n/);
  const rest = lines.pop()!;
  for (const line of lines) onLine(emitPieces(line));
  return emitPieces(rest);
}
