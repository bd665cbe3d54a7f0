// Lines as exact bytes, for tools that must show what the decoder would tidy.

const LF = 0x0a;
const OPENING_BRACE = 0x7b;
const MIB = 1024 * 1024;
/** The most that is held of a line that may be a message. */
export const LONGEST_MESSAGE = 64 * MIB;
/** The most that is held of any other line. */
const LONGEST_TEXT = MIB;

/** What ended some bytes: an LF, a limit on their length, or a flush. */
export type LineEnd = "newline" | "limit" | "flush";

/** Splits bytes at LF. A long line is passed on in parts, to bound memory. */
export class RawLines {
  readonly #onLine: (bytes: Uint8Array, end: LineEnd) => void;
  #held = new Uint8Array(1024);
  #length = 0;
  /** Whether the start of the current line has been passed on already. */
  #isRest = false;

  /** The bytes that `onLine` gets are valid only until it returns. */
  constructor(onLine: (bytes: Uint8Array, end: LineEnd) => void) {
    this.#onLine = onLine;
  }

  push(chunk: Uint8Array): void {
    let start = 0;
    for (let end; (end = chunk.indexOf(LF, start)) !== -1; start = end + 1) {
      this.#hold(chunk.subarray(start, end));
      this.#emit("newline");
    }
    this.#hold(chunk.subarray(start));
    if (this.#isOverLimit()) this.#emit("limit");
  }

  /** Passes on what is held. */
  flush(): void {
    if (this.#length > 0) this.#emit("flush");
  }

  #isOverLimit(): boolean {
    if (this.#length <= LONGEST_TEXT) return false;
    return this.#isRest || this.#length > LONGEST_MESSAGE ||
      !this.#held.subarray(0, LONGEST_TEXT).includes(OPENING_BRACE);
  }

  #hold(bytes: Uint8Array): void {
    const length = this.#length + bytes.length;
    if (length > this.#held.length) {
      const larger = new Uint8Array(2 * length);
      larger.set(this.#held.subarray(0, this.#length));
      this.#held = larger;
    }
    this.#held.set(bytes, this.#length);
    this.#length = length;
  }

  #emit(end: LineEnd): void {
    const bytes = this.#held.subarray(0, this.#length);
    this.#length = 0;
    this.#isRest = end === "limit";
    this.#onLine(bytes, end);
  }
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
