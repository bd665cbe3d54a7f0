// What is forgiven in a line from a peer that bends the rules. Each function looks
// at one line alone. With a peer that keeps the rules, none has any effect.

import { withoutEscapes } from "../util/quote.ts";
import type { BadLine } from "./bad_lines.ts";
import { startOfLastObject } from "./json_text.ts";
import { isObject } from "./message.ts";

/** Some serializers write null for a member that is absent. */
export function dropNullMembers(value: unknown): void {
  if (!isObject(value)) return;
  if (value.params === null) delete value.params;
  if (value.error === null && value.result !== undefined) delete value.error;
  if (isObject(value.error)) {
    if (value.result === null) delete value.result;
    if (value.id === null) delete value.id;
  }
}

/** Nothing but terminal escapes, or the dots, the percentage or the CR of a progress line. */
const UNFINISHED_PRINT = /^\.{0,2}$|(?:\.{3}|[…%\r\b])$/;

/**
 * A peer that prints `working...` with no newline puts that in front of its next
 * message. This returns the JSON that follows such a print directly, or follows
 * a JSON log. After any other text, as in `replied: {...}`, it may be a quote.
 */
export function jsonAfterPrint({ line, error }: BadLine): string | undefined {
  if (error.kind !== "syntax" && error.kind !== "encoding") return undefined;
  const start = startOfLastObject(line);
  if (start < 1) return undefined;
  const json = line.slice(start);
  if (error.kind === "encoding" && json.includes("\uFFFD")) return undefined;
  const print = withoutEscapes(line.slice(0, start));
  const isJsonLog = print.startsWith('{"') && startOfLastObject(print) === 0;
  return isJsonLog || UNFINISHED_PRINT.test(print.slice(-4)) ? json : undefined;
}
