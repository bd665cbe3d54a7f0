// Reads frames from a channel and hands them over, and closes the channel.
//
// The wire knows no role. It reads on at all times unless its owner holds the
// input, and it never keeps the event loop from running.

import { type Frame, MessageDecoder } from "../framing.ts";
import { readerReports, type Report, toError } from "./report.ts";
import { ignore, pace, settlesWithin } from "./wait.ts";
import type { Outbox } from "./wire_outbox.ts";

/**
 * Two byte streams to the other side: a child process, this process's stdio,
 * a `Deno.Conn`, or a pair of `TransformStream`s in a test.
 */
export interface Channel {
  /** Bytes from the other side. */
  readable: ReadableStream<Uint8Array>;
  /** Bytes to the other side. */
  writable: WritableStream<Uint8Array>;
  /** Releases whatever is behind the streams. */
  close?(): void | Promise<void>;
  /** How the other side's process ended, if it is a process. */
  status?: Promise<Exit>;
}

/** How a process ended. A `Deno.CommandStatus` fits. */
export interface Exit {
  /** The exit code. After a signal it is 128 plus its number, as in a shell. */
  code: number;
  /** The signal that ended it, or null. */
  signal: string | null;
  /** The end of what it wrote to stderr. */
  stderr?: string;
}

/** The connection ended. This error is local: it is never sent on the wire. */
export class ConnectionClosedError extends Error {
  /** Always `"ConnectionClosedError"`. */
  override readonly name = "ConnectionClosedError";
  /** The server's exit code, or null if it is unknown or a signal ended it. */
  readonly exitCode: number | null;
  /** The signal that ended the server, or null. */
  readonly signal: string | null;
  /** The end of the server's stderr, or an empty string. */
  readonly stderr: string;

  /** Makes an error whose message is `message`, then the end of stderr. */
  constructor(message: string, options: ErrorOptions & { exit?: Exit } = {}) {
    const { code = null, signal = null, stderr = "" } = options.exit ?? {};
    super(withStderr(message, stderr), options);
    this.exitCode = signal ? null : code;
    this.signal = signal;
    this.stderr = stderr;
  }
}

/** Adds the end of a server's stderr to an error message. */
export function withStderr(message: string, stderr = ""): string {
  const tail = stderr.trim();
  return tail ? `${message}. Its stderr ended:\n${tail}` : message;
}

export interface WireOptions {
  maxMessageBytes?: number;
  tap?(direction: "in", line: string): void;
  report: Report;
}

/**
 * Takes one frame. The next one waits for the promise, if there is one. `isCut`
 * marks a last line with no newline, which its writer may not have finished.
 */
export type FrameHandler = (
  frame: Frame,
  isCut: boolean,
) => void | Promise<void>;

type Read = ReadableStreamReadResult<Uint8Array>;

/** How many bytes are decoded in one step. Junk is far slower than messages. */
const PIECE = { usual: 8 * 1024, afterJunk: 1024 };
/** How many bytes are read past a held frame, to see EOF behind them. */
const MAX_READ_AHEAD = 16 * 1024 * 1024;
/** How long to wait for the exit status of a process whose output has ended. */
const STATUS_WAIT = 1000;
/** How long the last lines may take before the channel is told to close. */
const LAST_LINES_WAIT = 100;
/** How long a socket waits for the other side's EOF after its own. */
const LINGER = 2000;
/** How long a channel that is not a process may take to close. */
const CLOSE_WAIT = 5000;

export class Wire {
  /** Resolves when every frame is handed over, with the read error if any. */
  readonly ended: Promise<unknown>;
  readonly #channel: Channel;
  readonly #outbox: Outbox;
  readonly #options: WireOptions;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #discarding = new AbortController();
  /** The reads that were started while the input was held, oldest first. */
  readonly #ahead: Promise<Read>[] = [];
  #bytesAhead = 0;
  #readingAhead?: Promise<void>;
  #closing?: Promise<void>;

  constructor(
    channel: Channel,
    outbox: Outbox,
    options: WireOptions,
    onFrame: FrameHandler,
  ) {
    const decoder = new MessageDecoder(options);
    this.#channel = channel;
    this.#outbox = outbox;
    this.#options = options;
    const input = inputOf(channel);
    this.#reader = input.getReader();
    readerReports.set(input, options.report);
    this.ended = this.#read(decoder, onFrame).catch((error) => error);
  }

  /**
   * Resolves when the outbox has room. A frame handler that returns this bounds
   * the output. Only one side may do so, or the two could wait for each other.
   */
  holdInput(): Promise<void> {
    if (this.#outbox.full) {
      this.#readingAhead ??= this.#readAhead().catch(ignore)
        .finally(() => this.#readingAhead = undefined);
    }
    return this.#outbox.room(this.#discarding.signal);
  }

  /** Hands over no more frames. It still reads, so no writer is left blocked. */
  discardInput(): void {
    this.#discarding.abort();
  }

  /** Resolves, with the cause, at the first sign that the other side is gone. */
  interrupted(): Promise<unknown> {
    const signs = [this.ended, this.#outbox.broken];
    if (this.#channel.status) signs.push(this.#channel.status.then(ignore));
    return Promise.race(signs).catch((error) => error);
  }

  /** Reads what an interrupted server still wrote, then says how it ended. */
  async explain(cause: unknown, name?: string): Promise<ConnectionClosedError> {
    const [exit] = await Promise.all([
      this.exit(),
      settlesWithin(STATUS_WAIT, this.ended),
    ]);
    const what = exit?.signal
      ? `was ended by ${exit.signal}`
      : exit
      ? `exited with code ${exit.code}`
      : `closed the connection${cause ? ` (${toError(cause).message})` : ""}`;
    const who = name ? `The server "${name}"` : "The server";
    return new ConnectionClosedError(`${who} ${what}`, { exit, cause });
  }

  /** How the other side's process ended, if that is known or soon will be. */
  async exit(): Promise<Exit | undefined> {
    const { status } = this.#channel;
    if (!status || !await settlesWithin(STATUS_WAIT, status)) return undefined;
    return await status.catch(() => undefined);
  }

  /** Ends the output, closes the channel, and reads on until it is closed. */
  close(): Promise<void> {
    return this.#closing ??= this.#close();
  }

  /**
   * Closes once all output is written. Nothing is added meanwhile, so that
   * takes a finite time. Returns false after a write error, which it reports.
   */
  async closeAfterFlush(): Promise<boolean> {
    this.discardInput();
    this.#outbox.seal();
    await this.#outbox.flush();
    // Only an error from before the close is a write's.
    const cause = await Promise.race([this.#outbox.broken, undefined]);
    await this.close();
    if (isClosedPipe(cause)) return true;
    const problem = `Cannot write to the other side: ${toError(cause).message}`;
    this.#options.report(new Error(problem, { cause }));
    return false;
  }

  async #close(): Promise<void> {
    const channel = this.#channel;
    const outputEnded = this.#outbox.end(async () => {
      if (!isSocket(channel)) return;
      // If input comes to a closed socket, the output on its way is lost. So
      // this sends EOF, and gives the other side time to close first.
      await channel.closeWrite().catch(ignore);
      await settlesWithin(LINGER, this.ended);
    });
    // Closing a process lets the writes go on, for a time that its owner chose.
    // Closing anything else cuts them off.
    if (!channel.status && this.#outbox.unsentNotifications > 0) {
      await this.#outbox.flush();
    }
    await settlesWithin(
      isSocket(channel) ? LINGER : LAST_LINES_WAIT,
      outputEnded,
    );
    await closeChannel(channel, this.#options.report);
    this.#reader.cancel().catch(ignore);
    await this.ended;
  }

  /**
   * Fast path: the decoder is called directly. Piping through the decoder's
   * stream costs a promise for each frame, and makes a burst 44% slower.
   */
  async #read(decoder: MessageDecoder, onFrame: FrameHandler): Promise<void> {
    const { signal: discarding } = this.#discarding;
    let unread: Uint8Array = new Uint8Array(0);
    let size = PIECE.usual;
    for (let isLast = false; !isLast;) {
      if (unread.length === 0) {
        const read = await (this.#takeReadAhead() ?? this.#reader.read());
        if (read.done) isLast = true;
        else if (!discarding.aborted) unread = read.value;
      }
      const piece = unread.subarray(0, size);
      unread = unread.subarray(size);
      size = PIECE.usual;
      for (const frame of isLast ? decoder.flush() : decoder.push(piece)) {
        if (discarding.aborted) break;
        if (!frame.ok) size = PIECE.afterJunk;
        this.#options.tap?.("in", frame.line);
        const wait = onFrame(frame, isLast) ?? pace();
        if (wait) await wait;
      }
      const turn = pace();
      if (turn) await turn;
    }
  }

  /** A peer that has sent EOF and reads nothing is gone, so the wait must end. */
  async #readAhead(): Promise<void> {
    while (this.#outbox.full && this.#bytesAhead < MAX_READ_AHEAD) {
      const read = this.#reader.read();
      this.#ahead.push(read);
      const { done, value } = await read.catch(() => END);
      if (done) return await this.#outbox.flush();
      this.#bytesAhead += costOf(value);
      await pace();
    }
  }

  #takeReadAhead(): Promise<Read> | undefined {
    return this.#ahead.shift()?.then((read) => {
      if (!read.done) this.#bytesAhead -= costOf(read.value);
      return read;
    });
  }
}

const END = { done: true, value: undefined } as const;

/** A chunk in a queue takes more memory than its bytes. */
function costOf(chunk: Uint8Array): number {
  return chunk.length + 512;
}

/** The part of a socket, such as a `Deno.Conn`, that goes beyond a channel. */
interface Socket extends Channel {
  read(buffer: Uint8Array): Promise<number | null>;
  closeWrite(): Promise<void>;
}

function isSocket(channel: Channel): channel is Socket {
  return "read" in channel && "closeWrite" in channel;
}

/** A socket's own `readable` closes both directions at EOF. This one does not. */
function inputOf(channel: Channel): ReadableStream<Uint8Array> {
  if (!isSocket(channel)) return channel.readable;
  return streamOfReads((buffer) => channel.read(buffer));
}

/** Makes a stream from a function that fills a buffer, or returns null at EOF. */
export function streamOfReads(
  read: (buffer: Uint8Array) => Promise<number | null>,
  cancel?: () => void,
): ReadableStream<Uint8Array> {
  const buffer = new Uint8Array(64 * 1024);
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const length = await read(buffer);
      if (length === null) controller.close();
      else controller.enqueue(buffer.slice(0, length));
    },
    cancel,
  }, { highWaterMark: 0 });
}

/** Closes a channel that no wire has taken: its streams too. Never rejects. */
export function discardChannel(
  channel: Channel,
  report: Report,
): Promise<void> {
  channel.writable.close().catch(ignore);
  channel.readable.cancel().catch(ignore);
  return closeChannel(channel, report);
}

async function closeChannel(channel: Channel, report: Report): Promise<void> {
  const closed = (async () => await channel.close?.())().catch((error) => {
    // A `Deno.Conn` has closed itself along with either of its streams.
    if (toError(error).name !== "BadResource") report(error, "close");
  });
  if (await settlesWithin(channel.status ? Infinity : CLOSE_WAIT, closed)) {
    return;
  }
  report(new Error(`Gave up on closing the channel after ${CLOSE_WAIT} ms`));
}

// deno-fmt-ignore
const CLOSED_PIPE: unknown[] = [
  "EPIPE", "ECONNRESET", "ECONNABORTED", "ERR_STREAM_DESTROYED",
  "BrokenPipe", "ConnectionReset", "AbortError",
];

/** Whether a write failed only because the other end has been closed. */
function isClosedPipe(cause: unknown): boolean {
  if (!(cause instanceof Error)) return true; // A reader's reason to cancel.
  const { name, code } = cause as Error & { code?: string };
  return CLOSED_PIPE.includes(name) || CLOSED_PIPE.includes(code);
}
