// The one reader of a connection. It hands out bytes in pieces that are quick to
// decode, so that no flood of input keeps the event loop from running.

import { type Channel, END, inputOf, queuedSize } from "./channel.ts";
import type { Outbox } from "./outbox.ts";
import { readerReports, type Report } from "../util/report.ts";
import { ignore, pace } from "../util/wait.ts";

type Read = ReadableStreamReadResult<Uint8Array>;

/** How many bytes are decoded in one step. Junk is far slower than messages. */
const PIECE = { usual: 8 * 1024, afterJunk: 1024 };
/** How many bytes are read past a held line, to see EOF behind them. */
const MAX_READ_AHEAD = 16 * 1024 * 1024;

export class Inbox {
  /** How many bytes have been handed out. */
  bytesRead = 0;
  /** Whether all that has come is handled, and a read waits for more. */
  isWaiting = false;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #discarding = new AbortController();
  /** The latest chunk, and what is left of it. */
  #chunk: Uint8Array = new Uint8Array(0);
  #unread: Uint8Array = new Uint8Array(0);
  #pieceSize = PIECE.usual;
  /** The reads that were started while the input was held, oldest first. */
  readonly #ahead: Promise<Read>[] = [];
  #bytesAhead = 0;
  #readingAhead?: Promise<void>;

  constructor(channel: Channel, report: Report) {
    const input = inputOf(channel);
    this.#reader = input.getReader();
    readerReports.set(input, report);
  }

  get isDiscarding(): boolean {
    return this.#discarding.signal.aborted;
  }

  /** Returns the next bytes, or undefined at EOF. */
  async read(): Promise<Uint8Array | undefined> {
    do {
      const turn = pace();
      if (turn) await turn;
      if (this.#unread.length > 0 && !this.isDiscarding) break;
      this.isWaiting = true;
      const read = await (this.#takeReadAhead() ?? this.#reader.read());
      this.isWaiting = false;
      if (read.done) return undefined;
      this.#unread = this.#chunk = read.value;
    } while (this.isDiscarding);
    const piece = this.#unread.subarray(0, this.#pieceSize);
    this.#unread = this.#unread.subarray(this.#pieceSize);
    this.#pieceSize = PIECE.usual;
    this.bytesRead += piece.length;
    return piece;
  }

  /** The text after the last newline, as far as the latest chunk has it. */
  unfinishedLine(): string {
    const start = this.#chunk.lastIndexOf(0x0a) + 1;
    return new TextDecoder().decode(this.#chunk.subarray(start));
  }

  /** Call this after a bad line: more may follow, and they are slow to decode. */
  shrinkNextPiece(): void {
    this.#pieceSize = PIECE.afterJunk;
  }

  /** Resolves when the outbox has room, or the input is discarded. */
  holdFor(outbox: Outbox): Promise<void> {
    if (outbox.isFull) {
      this.#readingAhead ??= this.#readAhead(outbox).catch(ignore)
        .finally(() => this.#readingAhead = undefined);
    }
    return outbox.room(this.#discarding.signal);
  }

  /** Hands out no more bytes. It still reads, so no writer is left blocked. */
  discard(): void {
    this.#discarding.abort();
  }

  /** Stops reading. The next chunk is EOF. */
  cancel(): void {
    this.#reader.cancel().catch(ignore);
  }

  /** A peer that has sent EOF and reads nothing is gone, so the wait must end. */
  async #readAhead(outbox: Outbox): Promise<void> {
    while (outbox.isFull && this.#bytesAhead < MAX_READ_AHEAD) {
      const read = this.#reader.read();
      this.#ahead.push(read);
      const { done, value } = await read.catch(() => END);
      if (done) return await outbox.flush();
      this.#bytesAhead += queuedSize(value);
      await pace();
    }
  }

  #takeReadAhead(): Promise<Read> | undefined {
    return this.#ahead.shift()?.then((read) => {
      if (!read.done) this.#bytesAhead -= queuedSize(read.value);
      return read;
    });
  }
}
