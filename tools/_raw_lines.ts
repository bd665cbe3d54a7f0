// Lines as exact bytes, for tools that must show what the decoder would tidy.

import { Buffer } from "node:buffer";

/** A longer line is passed on in parts, so that memory stays bounded. */
const LONGEST = 64 * 1024 * 1024;

/** Splits bytes at LF. `partial` marks bytes that no LF followed. */
export class RawLines {
  readonly #onLine: (bytes: Uint8Array, partial: boolean) => void;
  #parts: Uint8Array[] = [];
  #length = 0;

  constructor(onLine: (bytes: Uint8Array, partial: boolean) => void) {
    this.#onLine = onLine;
  }

  /** Takes a chunk, which must not be changed afterwards. */
  push(chunk: Uint8Array): void {
    let start = 0;
    for (let end; (end = chunk.indexOf(0x0a, start)) !== -1; start = end + 1) {
      this.#parts.push(chunk.subarray(start, end));
      this.#emit(false);
    }
    if (start === chunk.length) return;
    this.#parts.push(chunk.subarray(start));
    this.#length += chunk.length - start;
    if (this.#length > LONGEST) this.flush();
  }

  /** Passes on what is held. */
  flush(): void {
    if (this.#length > 0) this.#emit(true);
  }

  #emit(partial: boolean): void {
    const bytes = Buffer.concat(this.#parts);
    this.#parts = [];
    this.#length = 0;
    this.#onLine(bytes, partial);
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
