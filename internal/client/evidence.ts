// What a server showed during its handshake. If that fails, its error says it all.

import type { BadLine } from "../wire/bad_lines.ts";
import { ConnectionClosedError, withStderr } from "../wire/exit_status.ts";
import type { ResponseMessage } from "../wire/message.ts";
import { excerpt, printable } from "../util/quote.ts";
import { isTimeout } from "../util/wait.ts";

/** How many lines that made no sense are quoted in an error. */
const QUOTED_LINES = 5;

/** Why a handshake can time out, when the server is not simply silent. */
const Cause = {
  echo: "The server's stdio echoes, as a terminal does: " +
    "remove -t from ssh or docker run",
  wrongId: "The server responded with the wrong id: it must echo the request's",
  prettyPrint:
    "The server seems to pretty-print its JSON: each message must be one line",
  noNewline: "The server responded, but wrote no newline after its message",
  late: "The server responded only after its stdin was closed: it must flush " +
    "stdout after each message. If it is just slow to start, raise timeout",
} as const;

const SLOW_START = "If the server is just slow to start, raise timeout, " +
  "and probeTimeout if it speaks the modern revision";

/** No server sends a request of the handshake, so one that comes is our own. */
export function isEcho(method: string): boolean {
  return method === "server/discover" || method === "initialize";
}

export function echoError(method: string): Error {
  return new Error(`Our "${method}" request came back. ${Cause.echo}`);
}

export class Evidence {
  /** Why the server's responses were not understood, if that is known. */
  cause?: string;
  readonly #nonsense: string[] = [];
  #isLate = false;
  #hasEcho = false;

  noteUnknownId(response: ResponseMessage, line: string): void {
    this.#quote(line);
    if (!("result" in response)) return;
    this.cause ??= Cause.wrongId;
  }

  noteEcho(): void {
    this.#hasEcho = true;
  }

  /** Notes a response that came after its request had timed out. */
  noteLate(): void {
    this.#isLate = true;
  }

  noteBadLine({ line }: BadLine): void {
    this.#quote(line);
    if (!/^\s+"jsonrpc"\s*:/.test(line)) return;
    this.cause ??= Cause.prettyPrint;
  }

  /** Call this after a timeout, once the server is gone and all of it is read. */
  explainTimeout(hadUnfinishedResponse: boolean): void {
    if (this.#hasEcho) this.cause ??= Cause.echo;
    if (hadUnfinishedResponse) this.cause ??= Cause.noNewline;
    if (this.#isLate) this.cause ??= Cause.late;
  }

  #quote(line: string): void {
    if (this.#nonsense.length >= QUOTED_LINES) return;
    const text = printable(excerpt(line));
    if (text) this.#nonsense.push(text);
  }

  /** Keeps the error's class and the start of its message, which callers test. */
  addTo(error: Error, stderr?: string): void {
    const hasStderr = error instanceof ConnectionClosedError;
    const parts = [withStderr(error.message, hasStderr ? "" : stderr)];
    if (this.cause) parts.push(`${this.cause}.`);
    else if (isTimeout(error)) parts.push(`${SLOW_START}.`);
    if (this.#nonsense.length > 0) {
      parts.push("Its stdout had lines that made no sense:", ...this.#nonsense);
    }
    const message = parts.join("\n");
    const stack = error.stack?.replace(error.message, () => message);
    for (const [key, value] of Object.entries({ message, stack })) {
      Object.defineProperty(error, key, {
        value,
        writable: true,
        configurable: true,
      });
    }
  }
}
