// The one reader of a connection. It hands out bytes in pieces that are quick to
// decode, so that no flood of input keeps the event loop from running.

import { type Channel, END, inputOf, queuedSize } from "./channel.ts";
import type { Outbox } from "./outbox.ts";
import { readerReports, type Report } from "./report.ts";
import { ignore, pace } from "./wait.ts";

type Read = ReadableStreamReadResult<Uint8Array>;

/** How many bytes are decoded in one step. Junk is far slower than messages. */
const PIECE = { usual: 8 * 1024, afterJunk: 1024 };
/** How many bytes are read past a held line, to see EOF behind them. */
const MAX_READ_AHEAD = 16 * 1024 * 1024;

export class Inbox {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #discarding = new AbortController();
  /** What is left of the latest chunk. */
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
      const read = await (this.#takeReadAhead() ?? this.#reader.read());
      if (read.done) return undefined;
      this.#unread = read.value;
    } while (this.isDiscarding);
    const piece = this.#unread.subarray(0, this.#pieceSize);
    this.#unread = this.#unread.subarray(this.#pieceSize);
    this.#pieceSize = PIECE.usual;
    return piece;
  }

  /** Makes the next piece a small one. */
  expectJunk(): void {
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
