// A child's stderr: diagnostics, and never a sign of error.
//
// It is always read, since a child blocks when the pipe fills, and its end is
// always kept, since that is where a dying server says why.

import { createReport, shield, writeStderr } from "./_report.ts";

/** How many characters of the end are kept. */
const TAIL = 8192;
/** A longer line reaches the callback in pieces of this many characters. */
const LONGEST_LINE = 65_536;

/** Reads `stream` to its end, passing it on to `target`, and gives its tail. */
export async function drainStderr(
  stream: ReadableStream<Uint8Array>,
  target: "inherit" | "null" | ((line: string) => void),
): Promise<string> {
  const onLine = typeof target === "function"
    ? shield(target, "stderr", createReport())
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
    take(decoder.decode(chunk, { stream: true }));
  }
  take(decoder.decode());
  if (partial) onLine?.(partial);
  return tail;
}

/** Passes on each whole line or full piece of `text`, and gives the rest. */
function emitLines(text: string, onLine: (line: string) => void): string {
  const emitPieces = (line: string): string => {
    while (line.length > LONGEST_LINE) {
      const splitsPair = line.codePointAt(LONGEST_LINE - 1)! > 0xffff;
      const end = splitsPair ? LONGEST_LINE - 1 : LONGEST_LINE;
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
