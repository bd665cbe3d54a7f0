// What can still be read from a line that is not a message: its id, so that
// the right request fails at once, or a message glued behind stray output.
//
// An id counts only where it is certainly the top-level one: among the plain
// members before the first nested value, or after the last.

import { isId, type RequestId } from "./_protocol.ts";

/** How much of each end of a line is searched. */
export const EDGE = 1024;

/** What a refused line says about itself. */
export interface Envelope {
  id?: RequestId;
  isResponse: boolean;
}

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const PLAIN = String.raw`${STRING}|[-+.\w]+`;
const MEMBER = String.raw`\s*${STRING}\s*:\s*(?:${PLAIN})\s*`;
/** The plain members that open an object, and the key that follows them. */
const OPENING = new RegExp(
  String.raw`^\s*\{((?:${MEMBER}[,}])*)\s*(${STRING})?`,
);
/** The plain members that close an object. */
const CLOSING = new RegExp(String.raw`((?:,${MEMBER})+)\}\s*$`);
const KEY_AND_VALUE = new RegExp(String.raw`(${STRING})\s*:\s*(${PLAIN})`, "g");

/** Reads the start of a line and, if the line is known to be whole, its end. */
export function readEnvelope(start: string, end = ""): Envelope {
  const [, opening = "", nextKey = ""] = OPENING.exec(start.slice(0, EDGE)) ??
    [];
  const [, closing = ""] = CLOSING.exec(end.slice(-EDGE)) ?? [];
  const found = new Map([[nextKey, ""]]);
  for (const [, key, value] of (opening + closing).matchAll(KEY_AND_VALUE)) {
    found.set(key, value);
  }
  return {
    id: parseId(found.get('"id"') ?? ""),
    isResponse: !found.has('"method"') &&
      (found.has('"result"') || found.has('"error"')),
  };
}

function parseId(json: string): RequestId | undefined {
  if (json.includes("\uFFFD")) return undefined; // A bad byte stood here.
  try {
    const id: unknown = JSON.parse(json);
    return isId(id) ? id : undefined;
  } catch {
    return undefined;
  }
}

/** Whether an odd number of backslashes stands before `text[index]`. */
export function isEscaped(text: string, index: number): boolean {
  let start = index;
  while (text[start - 1] === "\\") start--;
  return (index - start) % 2 === 1;
}

/** The braces that end `line` and what they hold, found in one pass back. */
export function trailingObject(line: string): string | undefined {
  if (!line.trimEnd().endsWith("}")) return undefined;
  let depth = 0;
  let inString = false;
  for (let index = line.length - 1; index >= 0; index--) {
    const char = line[index];
    if (char === '"' && !isEscaped(line, index)) inString = !inString;
    else if (inString) continue;
    else if (char === "}") depth++;
    else if (char === "{" && --depth === 0) return line.slice(index);
  }
  return undefined;
}
