// What a server showed during its handshake. If that fails, its error says it all.

import type { BadLine } from "./bad_lines.ts";
import { ConnectionClosedError, withStderr } from "./exit_status.ts";
import type { ResponseMessage } from "./message.ts";
import { printable } from "./report.ts";

/** How many lines that made no sense are quoted in an error. */
const QUOTED_LINES = 5;

export class Evidence {
  /** Why the server's responses were not understood, if that is known. */
  cause?: string;
  readonly #nonsense: string[] = [];

  noteUnknownId(response: ResponseMessage, line: string): void {
    this.#quote(line);
    if (!("result" in response)) return;
    this.cause ??=
      "The server responded with the wrong id: it must echo the request's";
  }

  noteBadLine({ line }: BadLine): void {
    this.#quote(line);
    if (!/^\s+"jsonrpc"\s*:/.test(line)) return;
    this.cause ??=
      "The server seems to pretty-print its JSON: each message must be one line";
  }

  #quote(line: string): void {
    if (this.#nonsense.length >= QUOTED_LINES) return;
    this.#nonsense.push(printable(line.slice(0, 200)));
  }

  /** Keeps the error's class and the start of its message, which callers test. */
  addTo(error: Error, stderr?: string): void {
    const hasStderr = error instanceof ConnectionClosedError;
    const parts = [withStderr(error.message, hasStderr ? "" : stderr)];
    if (this.cause) parts.push(`${this.cause}.`);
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
