// Lines as exact bytes, for tools that must show what the decoder would tidy.

import { LineBuffer } from "../internal/wire/line_buffer.ts";

export const LF = 0x0a;
const OPENING_BRACE = 0x7b;
export const MIB = 1024 * 1024;
/** The most that is held of a line that may be a message. */
export const LONGEST_MESSAGE = 64 * MIB;
/** The most that is held of any other line. */
const LONGEST_TEXT = MIB;

/** What ended some bytes: an LF, a limit on their length, or a flush. */
export type LineEnd = "newline" | "limit" | "flush";

/** Takes a stream's chunks. */
export interface RawLines {
  push(chunk: Uint8Array): void;
  /** Passes on what is held. */
  flush(): void;
}

/**
 * Splits bytes at LF. A long line is passed on in parts, to bound memory. The
 * bytes that `onLine` gets are valid only until it returns.
 */
export function rawLines(
  onLine: (bytes: Uint8Array, end: LineEnd) => void,
): RawLines {
  const held = new LineBuffer();
  /** Whether the current line has a `{` near its start. */
  let mayBeMessage = false;
  /** Whether the start of the current line has been passed on already. */
  let isRest = false;

  function emit(end: LineEnd): void {
    mayBeMessage = false;
    isRest = end === "limit";
    onLine(held.take(), end);
  }

  return {
    push(chunk): void {
      let start = 0;
      for (let end; (end = chunk.indexOf(LF, start)) !== -1; start = end + 1) {
        held.append(chunk.subarray(start, end), Infinity);
        emit("newline");
      }
      const rest = chunk.subarray(start);
      const room = isRest ? 0 : Math.max(0, LONGEST_TEXT - held.length);
      mayBeMessage ||= rest.subarray(0, room).includes(OPENING_BRACE);
      held.append(rest, Infinity);
      const limit = mayBeMessage ? LONGEST_MESSAGE : LONGEST_TEXT;
      if (held.length > limit) emit("limit");
    },
    flush(): void {
      if (held.length > 0) emit("flush");
    },
  };
}
