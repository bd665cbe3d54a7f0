// Lines as exact bytes, for tools that must show what the decoder would tidy.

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
  let held = new Uint8Array(1024);
  let length = 0;
  /** Whether the start of the current line has been passed on already. */
  let isRest = false;

  function hold(bytes: Uint8Array): void {
    if (length + bytes.length > held.length) {
      const larger = new Uint8Array(2 * (length + bytes.length));
      larger.set(held.subarray(0, length));
      held = larger;
    }
    held.set(bytes, length);
    length += bytes.length;
  }

  function isOverLimit(): boolean {
    if (length <= LONGEST_TEXT) return false;
    return isRest || length > LONGEST_MESSAGE ||
      !held.subarray(0, LONGEST_TEXT).includes(OPENING_BRACE);
  }

  function emit(end: LineEnd): void {
    const bytes = held.subarray(0, length);
    length = 0;
    isRest = end === "limit";
    onLine(bytes, end);
  }

  return {
    push(chunk): void {
      let start = 0;
      for (let end; (end = chunk.indexOf(LF, start)) !== -1; start = end + 1) {
        hold(chunk.subarray(start, end));
        emit("newline");
      }
      hold(chunk.subarray(start));
      if (isOverLimit()) emit("limit");
    },
    flush(): void {
      if (length > 0) emit("flush");
    },
  };
}

const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The exact text of some bytes, if they are UTF-8. */
export function toText(bytes: Uint8Array): string | undefined {
  try {
    return strict.decode(bytes);
  } catch {
    return undefined;
  }
}
