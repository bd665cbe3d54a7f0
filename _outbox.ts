// The one writer of a connection. Lines go out whole and in order.
//
// A write costs far more than a line, so lines that are sent in one turn, or
// while a write is under way, share the next write. Sending never waits;
// whoever may wait asks for `room` afterwards.

import { ignore, within } from "./_wait.ts";

/** Past this many unwritten bytes the outbox is full. */
export const MAX_UNWRITTEN = 32 * 1024 * 1024;
/** Output that has not moved for this long is taken to have no reader. */
const PATIENCE = 5000;
/** Writes are no larger than a pipe, so a slow reader still shows progress. */
const PIECE = 64 * 1024;

const encoder = new TextEncoder();

export class Outbox {
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  /** The newest lines, not yet encoded. */
  #text = "";
  /** Older lines, encoded, and how many of their bytes are unwritten. */
  #chunks: Uint8Array[] = [];
  #unwritten = 0;
  #writing?: Promise<void>;
  #movedAt = 0;
  #room?: PromiseWithResolvers<void>;
  #accepting = true;
  readonly #broken = Promise.withResolvers<unknown>();

  constructor(writable: WritableStream<Uint8Array>) {
    this.#writer = writable.getWriter();
    this.#writer.closed.catch((error) => this.#break(error));
  }

  /** Resolves with the cause if the other side stops taking bytes. */
  get broken(): Promise<unknown> {
    return this.#broken.promise;
  }

  get full(): boolean {
    return this.#accepting && this.#unwritten > MAX_UNWRITTEN;
  }

  /** Whether the outbox is full and its reader seems to be gone for good. */
  get stuck(): boolean {
    return this.full && performance.now() - this.#movedAt > PATIENCE;
  }

  /** Queues a line. Does nothing once the outbox has ended or broken. */
  send(line: string): void {
    if (!this.#accepting) return;
    this.#text += `${line}\n`;
    if (this.#text.length >= PIECE) this.#encode();
    this.#writing ??= this.#write();
  }

  /** Resolves when the outbox is not full. */
  room(): Promise<void> {
    if (!this.full) return Promise.resolve();
    return (this.#room ??= Promise.withResolvers()).promise;
  }

  /** Waits for what is queued, as long as it moves. Tells if it all went. */
  async flush(): Promise<boolean> {
    while (this.#writing) {
      const left = this.#movedAt + PATIENCE - performance.now();
      if (left <= 0) return false;
      await within(left, this.#writing);
    }
    return true;
  }

  /** Takes no more lines, and closes the stream behind the last one. */
  async end(): Promise<void> {
    this.#accepting = false;
    this.#makeRoom();
    await this.#writing;
    await this.#writer.close().catch(ignore);
  }

  #encode(): void {
    const bytes = encoder.encode(this.#text);
    this.#text = "";
    this.#chunks.push(bytes);
    this.#unwritten += bytes.length;
  }

  async #write(): Promise<void> {
    this.#movedAt = performance.now();
    await undefined; // Lets the rest of this turn's lines join the write.
    try {
      while (this.#text || this.#chunks.length > 0) {
        if (this.#chunks.length === 0) this.#encode();
        const piece = this.#nextPiece();
        const { length } = piece;
        await this.#writer.write(piece);
        this.#unwritten -= length;
        this.#movedAt = performance.now();
        this.#makeRoom();
      }
    } catch (error) {
      this.#break(error);
    }
    this.#writing = undefined;
  }

  #nextPiece(): Uint8Array {
    const chunk = this.#chunks[0];
    if (chunk.length <= PIECE) return this.#chunks.shift()!;
    this.#chunks[0] = chunk.subarray(PIECE);
    return chunk.subarray(0, PIECE);
  }

  #makeRoom(): void {
    if (this.full) return;
    this.#room?.resolve();
    this.#room = undefined;
  }

  #break(cause: unknown): void {
    this.#accepting = false;
    this.#text = "";
    this.#chunks = [];
    this.#makeRoom();
    this.#broken.resolve(cause);
  }
}
