// The one writer of a connection, and the owner of its flow control. Lines go
// out whole and in order.
//
// `add` never waits. A producer that can wait calls `room` afterwards, and one
// that can be refused calls `checkRoomFor` first. A write costs far more than a
// line, so the lines of one turn share a write.

import { Line, LineQueue, LONG } from "./line_queue.ts";
import type { Message } from "./message.ts";
import type { Report } from "../util/report.ts";
import { abortable, ignore, onAbort, pace } from "../util/wait.ts";

/** Past this many unwritten characters the outbox is full: producers wait. */
const FULL = 32 * 1024 * 1024;
/** Past either of these it refuses requests and notifications. */
const CEILING = { characters: 16 * FULL, lines: 1_000_000 };
/** It breaks after this many requests in a row have arrived while it is full. */
const MAX_RESPONSES_WHILE_FULL = 100_000;

/**
 * A write shows progress only when all of it is taken. So writes are as small
 * as a pipe's page, until more has gone than a pipe holds, which proves that
 * someone reads. That reader also gets more time, because a socket shows
 * nothing until most of its large buffer is empty.
 */
const NEW_READER = { characters: 4000, bytes: 4096, patience: 5000 };
const PROVEN_READER = { characters: 32_000, bytes: 65_536, patience: 20_000 };
const PROOF = 160 * 1024;
/** Patience is counted in ticks, so time when this process is stopped is free. */
const TICK = 250;

const encoder = new TextEncoder();

export class Outbox {
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  readonly #tap: ((direction: "out", line: string) => void) | undefined;
  readonly #report: Report;
  #state: "open" | "sealed" | "broken" = "open";
  readonly #broken = Promise.withResolvers<unknown>();

  /** The lines of which no byte has left, and the one that is part written. */
  readonly #queue = new LineQueue();
  #current?: { line: Line; rest: string };
  #unwritten = 0;
  #lastSize = 0;
  #counted = 0;
  #responsesWhileFull = 0;
  #writing?: Promise<void>;
  readonly #waitingForRoom = new Set<() => void>();

  #written = 0;
  #isHurried = false;
  #idleTime = 0;
  #idleTimer?: ReturnType<typeof setInterval>;
  /** Aborted while the reader has taken nothing for longer than its patience. */
  #stalled = new AbortController();

  constructor(
    writable: WritableStream<Uint8Array>,
    options: { tap?(direction: "out", line: string): void; report: Report },
  ) {
    this.#writer = writable.getWriter();
    this.#tap = options.tap;
    this.#report = options.report;
    this.#writer.closed.catch((error) => this.abandon(error));
  }

  /** Resolves, with the cause if there is one, when nothing more can go out. */
  get broken(): Promise<unknown> {
    return this.#broken.promise;
  }

  get isFull(): boolean {
    return this.#state === "open" && this.#unwritten > FULL;
  }

  /** How many of the counted notifications have not been written. */
  get unsentNotifications(): number {
    return this.#counted;
  }

  /** Throws if a new request or notification must not be queued. */
  checkRoomFor(method: string): void {
    const error = this.isFull && this.noRoomError(`"${method}"`);
    if (error) throw error;
  }

  /** The error that `checkRoomFor` would throw, if any. */
  noRoomError(what: string): Error | undefined {
    if (!this.isFull) return undefined;
    if (this.#stalled.signal.aborted) return notReadingError(what);
    const { characters, lines } = CEILING;
    if (this.#unwritten <= characters && this.#queue.size <= lines) return;
    return new Error(
      `Cannot send ${what}: unwritten output is over the limit of ` +
        `${characters} characters or ${lines} messages`,
    );
  }

  /**
   * Call this for each request that arrives. A response cannot be refused, so a
   * side that never holds its input has only this to bound them. Breaking the
   * connection also ends the wait of whoever sent the requests.
   */
  boundResponses(): void {
    this.#responsesWhileFull = this.isFull ? this.#responsesWhileFull + 1 : 0;
    if (this.#responsesWhileFull > MAX_RESPONSES_WHILE_FULL) {
      this.abandon(notReadingError("an answer"));
    }
  }

  /** Queues a message, or drops it if the outbox is sealed or broken. */
  add(message: Message): Line {
    // Trying to copy is slow, so only a run of long lines that must wait does it.
    const mayCopy = this.#lastSize > LONG && this.#unwritten > LONG;
    const line = new Line(message, mayCopy);
    if (this.#state !== "open") return line;
    this.#queue.push(line);
    this.#unwritten += line.size;
    this.#lastSize = line.size;
    this.#writing ??= this.#write();
    if (this.isFull) this.#watchReader();
    return line;
  }

  /** Counts a notification that was just added, until it is written. */
  count(line: Line): Line {
    line.isCounted = true;
    this.#counted++;
    return line;
  }

  /** Takes back a line of which no byte has left. Returns whether it could. */
  withdraw(line: Line): boolean {
    if (!this.#queue.delete(line)) return false;
    this.#unwritten -= line.size;
    if (line.isCounted) this.#counted--;
    this.#wakeProducers();
    return true;
  }

  /**
   * Resolves when the outbox is not full, or `signal` aborts. Even with room it
   * sometimes waits for a turn, so that a loop around it lets timers run.
   */
  room(signal?: AbortSignal): Promise<void> {
    if (!this.isFull || signal?.aborted) return pace() ?? Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#waitingForRoom.delete(wake);
        unwatch?.();
        resolve(pace());
      };
      const unwatch = signal && onAbort(signal, wake);
      this.#waitingForRoom.add(wake);
    });
  }

  /** Like `room`, but if the reader stalls it withdraws `line` and throws. */
  async roomAfter(line: Line, what: string): Promise<void> {
    const { signal } = this.#stalled;
    await this.room(signal);
    if (!this.isFull || !signal.aborted) return;
    this.withdraw(line);
    throw notReadingError(what);
  }

  /** Waits for the queue to empty. If the reader stalls, it says so and breaks. */
  async flush(): Promise<void> {
    if (!this.#writing || this.#state === "broken") return;
    this.#renewPatience();
    this.#watchReader();
    const over = Promise.race([this.#writing, this.broken]);
    await abortable(over, this.#stalled.signal).catch(() => {
      if (this.#state === "broken") return;
      const error = new Error(
        "Gave up on unwritten output: nobody is reading it " +
          `(messages lost: ${this.#queue.size + 1} or more)`,
      );
      this.#report(error);
      this.abandon();
      this.#writer.abort(error).catch(ignore);
    });
  }

  /**
   * Accepts no more lines and writes the rest, which so takes a finite time.
   * Returns the error of a write, if one has failed.
   */
  async sealAndFlush(): Promise<unknown> {
    this.#seal();
    await this.flush();
    return await Promise.race([this.broken, undefined]);
  }

  /** Reports the notifications that were accepted and never written. */
  reportUnsent(): void {
    if (this.#counted === 0) return;
    const count = `${this.#counted} of the notifications`;
    this.#report(new Error(`The connection ended before ${count} were sent`));
  }

  /** From now on, every reader gets the shorter patience. */
  hurry(): void {
    this.#isHurried = true;
  }

  /** Accepts no more lines. */
  #seal(): void {
    if (this.#state !== "open") return;
    this.#state = "sealed";
    this.#stopWatching();
    this.#wakeProducers();
  }

  /** Accepts no more lines, and closes the stream after the last one. */
  async end(beforeClose: () => Promise<void>): Promise<void> {
    this.#seal();
    await this.#writing;
    await beforeClose();
    await this.#writer.close().catch(ignore);
  }

  /** Drops what is unwritten, and releases everyone who waits. */
  abandon(cause?: unknown): void {
    if (this.#state === "broken") return;
    this.#state = "broken";
    this.#queue.clear();
    this.#current = undefined;
    this.#stopWatching();
    this.#wakeProducers();
    this.#broken.resolve(cause);
  }

  get #reader(): typeof NEW_READER {
    const isProven = this.#written > PROOF && !this.#isHurried;
    return isProven ? PROVEN_READER : NEW_READER;
  }

  async #write(): Promise<void> {
    await undefined; // Lets the rest of this turn's lines join the write.
    try {
      while (this.#current || this.#queue.size > 0) {
        // At shutdown, seeing a slow reader's progress matters more than speed.
        const reader = this.#state === "open" ? this.#reader : NEW_READER;
        const { text, counted } = this.#takeText(reader.characters);
        for (const bytes of split(encoder.encode(text), reader.bytes)) {
          this.#written += bytes.length;
          await this.#writer.write(bytes);
          this.#renewPatience();
        }
        this.#counted -= counted;
        this.#wakeProducers();
        if (this.#current || this.#queue.size > 0) await pace();
      }
    } catch (error) {
      this.abandon(error);
    }
    this.#stopWatching();
    this.#writing = undefined;
  }

  /** Takes lines, each with its LF, or part of one: about `size` characters. */
  #takeText(size: number): { text: string; counted: number } {
    let text = "";
    let counted = 0;
    while (text.length < size && (this.#current ??= this.#beginLine())) {
      const { line, rest } = this.#current;
      const length = fittingLength(rest, size - text.length);
      this.#unwritten -= length;
      if (length < rest.length) {
        this.#current.rest = rest.slice(length);
        return { text: text + rest.slice(0, length), counted };
      }
      text += `${rest}\n`;
      if (line.isCounted) counted++;
      this.#current = undefined;
    }
    return { text, counted };
  }

  #beginLine(): { line: Line; rest: string } | undefined {
    const line = this.#queue.shift();
    if (!line) return undefined;
    const { text } = line;
    this.#unwritten += text.length - line.size;
    this.#tap?.("out", text);
    return { line, rest: text };
  }

  #wakeProducers(): void {
    if (!this.isFull) this.#waitingForRoom.forEach((wake) => wake());
  }

  #renewPatience(): void {
    this.#idleTime = 0;
    if (this.#stalled.signal.aborted) this.#stalled = new AbortController();
  }

  #watchReader(): void {
    this.#idleTimer ??= setInterval(() => {
      this.#idleTime += TICK;
      if (this.#idleTime >= this.#reader.patience) this.#stalled.abort();
    }, TICK);
  }

  #stopWatching(): void {
    clearInterval(this.#idleTimer);
    this.#idleTimer = undefined;
  }
}

/** How much of `text` to take, without cutting a surrogate pair in two. */
function fittingLength(text: string, room: number): number {
  if (text.length <= room) return text.length;
  return text.codePointAt(room - 1)! > 0xffff ? room + 1 : room;
}

function split(bytes: Uint8Array, size: number): Uint8Array[] {
  if (bytes.length <= size) return [bytes];
  return [bytes.slice(0, size), ...split(bytes.subarray(size), size)];
}

/** The error for what cannot be sent because the reader has stalled. */
function notReadingError(what: string): Error {
  return new Error(
    `Cannot send ${what}: the other side has stopped reading, and ` +
      `unwritten output is over the limit of ${FULL} characters`,
  );
}
