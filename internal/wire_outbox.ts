// The one writer of a connection, and the owner of its flow control. Lines go
// out whole and in order.
//
// `send` never waits. A producer that can wait calls `room` afterwards, and one
// that can be refused asks `refusal` first. A write costs far more than a line,
// so the lines of one turn share a write.

import {
  formatMessage,
  type JsonObject,
  type Message,
  problemWith,
} from "./message.ts";
import type { Report } from "./report.ts";
import { abortable, ignore, onAbort, pace } from "./wait.ts";

/** Past this many unwritten characters the outbox is full: producers wait. */
const FULL = 32 * 1024 * 1024;
/** Past either of these it refuses requests and notifications. */
const CEILING = { characters: 16 * FULL, lines: 1_000_000 };

/**
 * A write shows progress only when all of it is taken. So writes are as small
 * as a pipe's page, until more has gone than a pipe holds, which proves that
 * someone reads. That reader also gets more time, because a socket shows
 * nothing until most of its large buffer is empty.
 */
const NEW_READER = { piece: 4 * 1024, patience: 5000 };
const PROVEN_READER = { piece: 32 * 1024, patience: 20_000 };
const PROOF = 160 * 1024;
/** Patience is counted in ticks, so time when this process is stopped is free. */
const TICK = 250;

/** The sizes, in characters and in values, that `copyIfLight` goes by. */
const LONG = 64 * 1024;
const MAX_COPIED = 100;

const encoder = new TextEncoder();
const scratch = new Uint8Array(PROVEN_READER.piece);

/** A message in the queue. */
export interface Line {
  content: string | Message;
  /** About the length of its text. */
  readonly size: number;
  /** Whether it is a notification that its sender takes for delivered. */
  isPromised?: boolean;
}

export class Outbox {
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  readonly #tap: ((direction: "out", line: string) => void) | undefined;
  readonly #report: Report;
  #state: "open" | "sealed" | "broken" = "open";
  readonly #broken = Promise.withResolvers<unknown>();

  /** The lines of which no byte has left, and the one that is part written. */
  readonly #queue = new Set<Line>();
  #current?: { line: Line; rest: string };
  #unwritten = 0;
  #lastSize = 0;
  #promised = 0;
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

  get full(): boolean {
    return this.#state === "open" && this.#unwritten > FULL;
  }

  /** How many of the notifications from `notify` have not been written. */
  get unsentNotifications(): number {
    return this.#promised;
  }

  /** The error for a new request or notification, if it must not be queued. */
  refusal(what: string): Error | undefined {
    if (!this.full) return undefined;
    if (this.#stalled.signal.aborted) return notReadingError(what);
    const { characters, lines } = CEILING;
    if (this.#unwritten <= characters && this.#queue.size <= lines) return;
    return new Error(
      `Cannot send ${what}: unwritten output is over the limit of ` +
        `${characters} characters or ${lines} messages`,
    );
  }

  /** Queues a message, or throws with nothing queued if it has no JSON form. */
  send(message: Message): Line {
    // Trying to copy is slow, so only a run of long lines that must wait does it.
    const mayCopy = this.#lastSize > LONG && this.#unwritten > LONG;
    const copy = mayCopy ? copyIfLight(message) : undefined;
    const text = copy ? "" : formatMessage(message);
    const line = copy ?? { content: text, size: text.length };
    if (this.#state !== "open") return line;
    this.#queue.add(line);
    this.#unwritten += line.size;
    this.#lastSize = line.size;
    this.#writing ??= this.#write();
    if (this.full) this.#watchReader();
    return line;
  }

  /** Queues a notification, and counts it until it is written. */
  notify(method: string, params?: JsonObject): Line {
    const line = this.send({ jsonrpc: "2.0", method, params });
    line.isPromised = true;
    this.#promised++;
    return line;
  }

  /** Takes back a line of which no byte has left. Returns whether it could. */
  withdraw(line: Line): boolean {
    if (!this.#queue.delete(line)) return false;
    this.#unwritten -= line.size;
    if (line.isPromised) this.#promised--;
    this.#wakeProducers();
    return true;
  }

  /**
   * Resolves when the outbox is not full, or `signal` aborts. Even with room it
   * sometimes waits for a turn, so that a loop around it lets timers run.
   */
  room(signal?: AbortSignal): Promise<void> {
    if (!this.full || signal?.aborted) return pace() ?? Promise.resolve();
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
    if (!this.full || !signal.aborted) return;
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

  /** Reports the notifications that were accepted and never written. */
  reportUnsent(): void {
    if (this.#promised === 0) return;
    const count = `${this.#promised} of the notifications`;
    this.#report(new Error(`The connection ended before ${count} were sent`));
  }

  /** From now on, every reader gets the shorter patience. */
  hurry(): void {
    this.#isHurried = true;
  }

  /** Accepts no more lines. */
  seal(): void {
    if (this.#state !== "open") return;
    this.#state = "sealed";
    this.#stopWatching();
    this.#wakeProducers();
  }

  /** Accepts no more lines, and closes the stream after the last one. */
  async end(beforeClose: () => Promise<void>): Promise<void> {
    this.seal();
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
        const { bytes, promised } = this.#nextPiece();
        this.#written += bytes.length;
        await this.#writer.write(bytes);
        this.#promised -= promised;
        this.#renewPatience();
        this.#wakeProducers();
        if (this.#current || this.#queue.size > 0) await pace();
      }
    } catch (error) {
      this.abandon(error);
    }
    this.#stopWatching();
    this.#writing = undefined;
  }

  /** Encodes lines, or part of one, until a piece is full. */
  #nextPiece(): { bytes: Uint8Array; promised: number } {
    // At shutdown, seeing a slow reader's progress matters more than speed.
    const { piece } = this.#state === "open" ? this.#reader : NEW_READER;
    const end = piece - 1; // The last byte is kept for an LF.
    const lines = this.#queue.values();
    let length = 0;
    let promised = 0;
    while (length < end) {
      this.#current ??= this.#begin(lines.next().value);
      if (!this.#current) break;
      const { line, rest } = this.#current;
      const start = rest.slice(0, end + 1); // One more than can ever fit.
      const space = scratch.subarray(length, end);
      const { read, written } = encoder.encodeInto(start, space);
      length += written;
      this.#unwritten -= read;
      if (read < rest.length) {
        this.#current.rest = rest.slice(read);
        break;
      }
      scratch[length++] = 0x0a;
      if (line.isPromised) promised++;
      this.#current = undefined;
    }
    return { bytes: scratch.slice(0, length), promised };
  }

  #begin(line: Line | undefined): { line: Line; rest: string } | undefined {
    if (!line) return undefined;
    this.#queue.delete(line);
    const { content } = line;
    const rest = typeof content === "string" ? content : formatMessage(content);
    line.content = ""; // Its request keeps the line until the response comes.
    this.#unwritten += rest.length - line.size;
    this.#tap?.("out", rest);
    return { line, rest };
  }

  #wakeProducers(): void {
    if (!this.full) this.#waitingForRoom.forEach((wake) => wake());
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

/**
 * A message that is mostly a few long strings can wait as a copy that shares
 * them, where its JSON would double their memory. Returns nothing for any other.
 */
function copyIfLight(message: Message): Line | undefined {
  let size = 0;
  let values = 0;
  function copy(value: unknown): unknown {
    if (typeof value === "string") size += value.length;
    if (++values > MAX_COPIED || value === null) return value;
    if (["string", "number", "boolean", "undefined"].includes(typeof value)) {
      return value;
    }
    if (Array.isArray(value)) {
      return (values += value.length) > MAX_COPIED ? value : value.map(copy);
    }
    if (Object.getPrototypeOf(value) !== Object.prototype) values = Infinity;
    const members = Object.entries(value!).slice(0, MAX_COPIED);
    return Object.fromEntries(members.map(([key, each]) => [key, copy(each)]));
  }
  const content = copy(message) as Message;
  const isLight = values <= MAX_COPIED && size > LONG && !problemWith(content);
  return isLight ? { content, size } : undefined;
}

/** The error for what cannot be sent because the reader has stalled. */
export function notReadingError(what: string): Error {
  return new Error(
    `Cannot send ${what}: the other side has stopped reading, and ` +
      `unwritten output is over the limit of ${FULL} characters`,
  );
}
