// The one writer of a connection. Lines go out whole and in order.
//
// A write costs far more than a line, so lines that are sent in one turn, or
// while a write is under way, share the next write. Sending never waits;
// whoever may wait asks for `room` afterwards.

import { Slab, SLAB_SIZE } from "./_slab.ts";
import { ignore, settlesWithin } from "./internal/wait.ts";

/** Past this many unwritten characters the outbox is full. */
const MAX_UNWRITTEN = 32 * 1024 * 1024;
/** Output that has not moved for this long is taken to have no reader. */
const PATIENCE = 5000;

const encoder = new TextEncoder();

export class Outbox {
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  /** Unwritten text: short pieces joined, and each long one on its own. */
  #queue: string[] = [];
  #unwritten = 0;
  readonly #slab = new Slab();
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

  /** Queues the two parts of a line, unless the outbox has ended or broken. */
  send(start: string, end: string): void {
    if (!this.#accepting) return;
    this.#append(start);
    this.#append(`${end}\n`);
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
      await settlesWithin(left, this.#writing);
    }
    return true;
  }

  /** Takes no more lines, and closes the stream behind the last one. */
  async end(beforeClose: () => unknown): Promise<void> {
    this.#accepting = false;
    this.#makeRoom();
    await this.#writing;
    await beforeClose();
    await this.#writer.close().catch(ignore);
  }

  #append(text: string): void {
    const last = this.#queue.length - 1;
    const fits = last >= 0 &&
      this.#queue[last].length + text.length <= SLAB_SIZE;
    if (fits) this.#queue[last] += text;
    else this.#queue.push(text);
    this.#unwritten += text.length;
  }

  async #write(): Promise<void> {
    this.#movedAt = performance.now();
    await undefined; // Lets the rest of this turn's lines join the write.
    try {
      while (this.#queue.length > 0) {
        await this.#writer.write(this.#nextPiece());
        this.#movedAt = performance.now();
        this.#makeRoom();
      }
    } catch (error) {
      this.#break(error);
    }
    this.#writing = undefined;
  }

  /** No larger than a pipe, so that a slow reader still shows progress. */
  #nextPiece(): Uint8Array {
    const text = this.#queue[0];
    // With three bytes to spare, at least one character of any size fits.
    const room = this.#slab.reserve(Math.min(text.length + 3, SLAB_SIZE));
    const start = text.slice(0, SLAB_SIZE + 1); // One more than can ever fit.
    const { read, written } = encoder.encodeInto(start, room);
    if (read < text.length) this.#queue[0] = text.slice(read);
    else this.#queue.shift();
    this.#unwritten -= read;
    return this.#slab.cut(written);
  }

  #makeRoom(): void {
    if (this.full) return;
    this.#room?.resolve();
    this.#room = undefined;
  }

  #break(cause: unknown): void {
    this.#accepting = false;
    this.#queue = [];
    this.#makeRoom();
    this.#broken.resolve(cause);
  }
}

/** The error for what cannot be sent because the outbox is stuck. */
export function notReadingError(what: string): Error {
  return new Error(
    `Cannot send ${what}: the other side has stopped reading, and ` +
      `unwritten output is over the limit of ${MAX_UNWRITTEN} characters`,
  );
}
