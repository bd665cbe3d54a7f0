// The bytes of lines, until they become text. Copying is linear, and a line that
// is over the limit takes no more memory than one at the limit.

import {
  type BadLine,
  EDGE_LENGTH,
  guessEnvelope,
  tooLong,
} from "./bad_lines.ts";

const LARGE = 1024 * 1024;
const decoder = new TextDecoder();
const keepsBom = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * Fast path: one decoding call for many whole lines is 40% faster than one for
 * each. Returns nothing if a line may be too long or not UTF-8.
 */
export function decodeLines(
  bytes: Uint8Array,
  limit: number,
): string[] | undefined {
  if (bytes.length > Math.min(limit, LARGE)) return undefined;
  const text = keepsBom.decode(bytes);
  return text.includes("\uFFFD") ? undefined : text.slice(0, -1).split("\n");
}

/** A line within the limit. */
export class LineBuffer {
  length = 0;
  #bytes = new Uint8Array(0);

  /** `limit` is the most that it will be asked to hold. */
  append(bytes: Uint8Array, limit: number): void {
    const length = this.length + bytes.length;
    if (length > this.#bytes.length) {
      // Doubling keeps the copying linear, even for one byte a chunk.
      const grown = new Uint8Array(Math.min(2 * length, limit));
      grown.set(this.#bytes.subarray(0, this.length));
      this.#bytes = grown;
    }
    this.#bytes.set(bytes, this.length);
    this.length = length;
  }

  /** Empties the buffer. The result is valid until the next `append`. */
  take(): Uint8Array {
    const bytes = this.#bytes.subarray(0, this.length);
    this.length = 0;
    return bytes;
  }

  /** Allocating is slow, so call this only once short lines come again. */
  shrink(): void {
    if (this.#bytes.length > LARGE) this.#bytes = new Uint8Array(0);
  }
}

/** A line over the limit. Only its two ends are kept, since its id is in one. */
export class OversizedLine {
  readonly #limit: number;
  readonly #head: string;
  #tail = new Uint8Array(0);
  #isRefused = false;

  /** `start` is the line up to the limit. */
  constructor(start: Uint8Array) {
    this.#limit = start.length;
    this.#head = decoder.decode(start.subarray(0, EDGE_LENGTH))
      .replace(/\r$/, "");
    this.skip(start);
  }

  skip(bytes: Uint8Array): void {
    const older = this.#tail.subarray(-EDGE_LENGTH);
    const newer = bytes.subarray(-EDGE_LENGTH);
    this.#tail = new Uint8Array(older.length + newer.length);
    this.#tail.set(older);
    this.#tail.set(newer, older.length);
  }

  /** Returns the line's frame at once, unless its end may yet give its id. */
  earlyFrame(): BadLine[] {
    const head = this.#head;
    this.#isRefused = guessEnvelope(head).id !== undefined ||
      !/^\s*\{/.test(head);
    return this.#isRefused ? [tooLong(this.#limit, head)] : [];
  }

  /** Returns the line's frame, unless `earlyFrame` did. */
  end(): BadLine[] {
    if (this.#isRefused) return [];
    const tail = decoder.decode(this.#tail.subarray(-EDGE_LENGTH));
    return [tooLong(this.#limit, this.#head, tail)];
  }
}
