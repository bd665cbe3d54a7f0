// A child's stderr. It is always read, passed on without blocking, and its start and
// its end are kept for error messages.

import { catchAndReport, type Report } from "../util/report.ts";
import {
  flushStderr,
  MAX_STDERR_BACKLOG,
  ownStderr,
  writeOrDrop,
} from "../util/stderr.ts";
import { pace } from "../util/wait.ts";
import type { Launch } from "./command.ts";
import type { Secrets } from "./secrets.ts";

/** How many characters are kept of each end. A stack can push the cause far up. */
const HEAD = 2048;
const TAIL = 8192;
/** A longer line reaches the callback in pieces of this many characters. */
const LONGEST_LINE = 65_536;

/** Reads `stream` to its end, passes it on to `target`, and keeps its ends. */
export function drainStderr(
  stream: ReadableStream<Uint8Array>,
  target: Launch["stderr"],
  secrets: Secrets,
  report: Report,
): { kept(): string; done: Promise<void> } {
  const sink = target === "inherit" ? ownStderr() : target;
  const bytes = typeof sink === "object"
    ? forwardBytes(sink, report)
    : undefined;
  const lines = typeof sink === "function"
    ? forwardLines(catchAndReport(sink, "stderr", report))
    : undefined;
  const decoder = new TextDecoder();
  let [head, tail, length] = ["", "", 0];
  function keep(text: string): void {
    const room = HEAD - head.length;
    head += text.slice(0, room);
    tail = (tail + text.slice(room)).slice(-TAIL);
    length += text.length;
  }
  function kept(): string {
    if (length <= HEAD + TAIL) return head + tail;
    return secrets.trimAroundGap(head, tail).join("\n[...]\n");
  }
  async function drain(): Promise<void> {
    for await (const chunk of stream) {
      const text = decoder.decode(chunk, { stream: true });
      keep(text);
      await bytes?.push(chunk);
      await lines?.push(text);
      await pace();
    }
    const last = decoder.decode();
    keep(last);
    await lines?.end(last);
    await bytes?.end();
  }
  return { kept, done: drain() };
}

/** What `sink` cannot keep up with is dropped and counted. */
function forwardBytes(
  sink: WritableStream<Uint8Array>,
  report: Report,
): { push(chunk: Uint8Array): Promise<void>; end(): Promise<void> } {
  const onError = (error: unknown): void => report(error, "stderr");
  const describe = (bytes: number): string =>
    `Dropped ${bytes} bytes of a server's stderr, because over ` +
    `${MAX_STDERR_BACKLOG} were waiting to be written`;
  let dropped = 0;
  let noted = 0;
  let keepsUp = true;
  const write = (chunk: Uint8Array): void => {
    if (dropped > noted) {
      const note = new TextEncoder().encode(
        `\nmcp-stdio: ${describe(dropped - noted)}\n`,
      );
      if (writeOrDrop(sink, note, onError)) noted = dropped;
    }
    if (!writeOrDrop(sink, chunk, onError)) dropped += chunk.length;
  };
  return {
    async push(chunk): Promise<void> {
      catchAndReport(write, "stderr", report)(chunk);
      // A burst is read faster than it is written, so a sink gets time to catch
      // up. One that fails to is not waited for again.
      keepsUp &&= await flushStderr(sink, MAX_STDERR_BACKLOG / 16);
    },
    async end(): Promise<void> {
      await flushStderr(sink);
      if (dropped > 0) report(new Error(describe(dropped)));
    },
  };
}

function forwardLines(
  onLine: (line: string) => void,
): { push(text: string): Promise<void>; end(text: string): Promise<void> } {
  let partial = "";
  async function push(text: string): Promise<void> {
    for (const [index, part] of text.split("\n").entries()) {
      if (index > 0) {
        onLine(partial.endsWith("\r") ? partial.slice(0, -1) : partial);
        partial = "";
        const turn = pace();
        if (turn) await turn;
      }
      partial += part;
      while (partial.length > LONGEST_LINE) {
        const splitsPair = partial.codePointAt(LONGEST_LINE - 1)! > 0xffff;
        const end = splitsPair ? LONGEST_LINE - 1 : LONGEST_LINE;
        onLine(partial.slice(0, end));
        partial = partial.slice(end);
      }
    }
  }
  return {
    push,
    end: (text) => push(text).then(() => void (partial && onLine(partial))),
  };
}
