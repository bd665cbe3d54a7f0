// A channel, seen as messages: the read loop, the way out, and the end.
//
// The loop never waits for a handler. A server's loop waits while its output
// is full, which bounds its memory. A client's never does, so the two cannot
// deadlock.

import {
  type Channel,
  Code,
  ConnectionClosedError,
  type ConnectionOptions,
  type Exit,
  type Message,
  type RequestId,
} from "./_protocol.ts";
import {
  formatMessage,
  type Frame,
  type FramingError,
  MAX_DEPTH,
  type MetaFormat,
  parseLine,
} from "./_message.ts";
import { trailingObject } from "./_salvage.ts";
import { MessageDecoder } from "./framing.ts";
import { Outbox } from "./_outbox.ts";
import { catchAndReport, type Report, toError } from "./internal/report.ts";
import { ignore, settlesWithin } from "./internal/wait.ts";

/** What a wire needs from the layer above it. */
export interface WireOptions
  extends Pick<ConnectionOptions, "maxMessageBytes" | "tap"> {
  /** A server answers bad lines and may pause; a client does neither. */
  isServer: boolean;
  report: Report;
  onMessage(message: Message): void;
  /** Whether a handler is running. */
  isBusy(): boolean;
  /** Whether a request with this id awaits its answer. */
  awaits(id: RequestId): boolean;
  /** The answer to a request that awaits one came, but cannot be read. */
  onBadAnswer(id: RequestId, error: FramingError): void;
}

/** How long a client waits to learn why a server that went quiet did so. */
const STATUS_WAIT = 1000;
/** How long the last lines may take before the channel is told to close. */
const FLUSH_WAIT = 100;

export class Wire {
  readonly outbox: Outbox;
  /** Resolves when no more can be read, with the error if there was one. */
  readonly ended: Promise<unknown>;
  readonly #channel: Channel;
  readonly #options: WireOptions;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #tap: ConnectionOptions["tap"];
  #closing?: Promise<void>;

  constructor(channel: Channel, options: WireOptions) {
    const { maxMessageBytes, tap, report } = options;
    const decoder = new MessageDecoder({ maxMessageBytes });
    this.#channel = channel;
    this.#options = options;
    this.#tap = tap && catchAndReport(tap, "tap", report);
    this.#reader = channel.readable.getReader();
    this.outbox = new Outbox(channel.writable);
    this.ended = this.#read(decoder).catch((error) => error);
  }

  /** Queues a message, or throws with nothing queued if it has no JSON form. */
  send(message: Message, format?: MetaFormat): void {
    if (this.#closing) return;
    const [start, end] = format?.(message) ?? [formatMessage(message), ""];
    this.outbox.send(start, end);
    this.#tap?.("out", start + end);
  }

  /** Resolves at the first sign that the other side is gone. */
  interrupted(): Promise<unknown> {
    const signs = [this.ended, this.outbox.broken];
    if (this.#channel.status) signs.push(this.#channel.status.then(ignore));
    return Promise.race(signs).catch((error) => error);
  }

  /** Takes in what an interrupted server still wrote, then says how it died. */
  async explain(cause: unknown, name?: string): Promise<ConnectionClosedError> {
    let exit: Exit | undefined;
    const status = this.#channel.status?.then((value) => exit = value);
    await settlesWithin(STATUS_WAIT, Promise.all([this.ended, status]));
    const what = exit?.signal
      ? `was ended by ${exit.signal}`
      : exit
      ? `exited with code ${exit.code}`
      : `closed the connection${cause ? ` (${toError(cause).message})` : ""}`;
    const who = name ? `The server "${name}"` : "The server";
    return new ConnectionClosedError(`${who} ${what}`, { exit, cause });
  }

  /** Ends the output, closes the channel, and reads on until it is closed. */
  close(): Promise<void> {
    return this.#closing ??= this.#close();
  }

  async #close(): Promise<void> {
    // In Deno 2.8, a Unix socket that is being read sends no EOF without this.
    const socket = this.#channel as Partial<Deno.Conn>;
    const sendEof = (): unknown => socket.closeWrite?.().catch(ignore);
    await settlesWithin(FLUSH_WAIT, this.outbox.end(sendEof));
    await closeChannel(this.#channel, this.#options.report);
    this.#reader.cancel().catch(ignore);
    await this.ended;
  }

  async #read(decoder: MessageDecoder): Promise<void> {
    while (true) {
      const { done, value } = await this.#reader.read();
      for (const frame of done ? decoder.flush() : decoder.push(value)) {
        // Even with room this yields a turn, in which an async handler that is
        // ready can queue its result before the next request is run.
        const mayFill = this.outbox.full || this.#options.isBusy();
        if (mayFill && this.#options.isServer) await this.outbox.room();
        this.#receive(frame);
      }
      if (done) return;
    }
  }

  #receive(frame: Frame): void {
    this.#tap?.("in", frame.line);
    if (frame.ok) return this.#options.onMessage(frame.message);

    const { isServer, awaits, onBadAnswer, report } = this.#options;
    const { id, kind, isResponse } = frame.error;
    report(frame.error);
    if (!isServer) this.#rescueAnswer(frame);
    // `{"jsonrpc":"2.0","id":1}` is what an undefined result looks like.
    if ((isResponse || kind === "empty") && id !== undefined && awaits(id)) {
      onBadAnswer(id, frame.error);
    } else if (isServer && !isResponse) this.#answerBadLine(frame.error);
  }

  #answerBadLine({ id, kind, message }: FramingError): void {
    const unparsed = ["encoding", "header", "syntax"].includes(kind);
    const code = unparsed ? Code.parseError : Code.invalidRequest;
    this.send({ jsonrpc: "2.0", id, error: { code, message } });
  }

  /**
   * A server that prints `working...` with no newline glues it to its next
   * answer. Take that answer, but never a request: a log may quote one.
   */
  #rescueAnswer({ line, error }: Frame & { ok: false }): void {
    if (error.kind !== "syntax" && error.kind !== "encoding") return;
    const json = trailingObject(line);
    if (!json || (error.kind === "encoding" && json.includes("\uFFFD"))) return;
    const frame = parseLine(json, MAX_DEPTH);
    if (!frame.ok || "method" in frame.message) return;
    const { id } = frame.message;
    if (id !== undefined && this.#options.awaits(id)) {
      this.#options.onMessage(frame.message);
    }
  }
}

/** Closes a channel, and never rejects. */
export async function closeChannel(
  channel: Channel,
  report: Report,
): Promise<void> {
  try {
    await channel.close?.();
  } catch (error) {
    // A Deno.Conn has closed itself along with either of its streams.
    if (!(error instanceof Deno.errors.BadResource)) report(error, "close");
  }
}
