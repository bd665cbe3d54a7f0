// The text of config files: encodings, JSON with comments, and env files.
//
// An error gives a place, and never the text at that place, which may be a key.

import { parse } from "jsr:@std/jsonc@^1";

/** Decodes UTF-8, or the UTF-16 that PowerShell writes, with or without a BOM. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const [first, second] = bytes;
  const encoding = (first === 0xff && second === 0xfe) || second === 0
    ? "utf-16le"
    : (first === 0xfe && second === 0xff) || first === 0
    ? "utf-16be"
    : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const text = new TextDecoder(encoding).decode(bytes);
    const where = place(file, text, text.indexOf("\uFFFD"));
    throw new SyntaxError(
      `Cannot read ${where}: it is neither UTF-8 nor UTF-16; save it as UTF-8`,
    );
  }
}

/** Parses JSON that may have comments, trailing commas and a BOM. */
export function parseJsonc(source: string, file: string): unknown {
  const text = source.replace(/^\uFEFF/, "");
  try {
    return parse(text);
  } catch (error) {
    // The parser's message quotes the text, so only its position is passed on.
    const position = /at position (\d+)$/.exec(String(error))?.[1];
    const index = position ? Number(position) : text.length;
    const problem = position
      ? "it is not valid JSON there; check commas, quotes and backslashes"
      : "the JSON ends too soon; a bracket, quote or comment is not closed";
    throw new SyntaxError(
      `Cannot read ${place(file, text, index)}: ${problem}`,
    );
  }
}

const ASSIGNMENT = new RegExp(
  String.raw`[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=(?:` +
    String.raw`[ \t]*(?:"((?:[^"\\]|\\[^])*)"|'([^']*)')[ \t]*(?:#.*)?|` +
    String.raw`(?![ \t]*["'])(.*))(?:\n|$)`,
  "y",
);
const BLANK_OR_COMMENT = /[ \t]*(?:#.*)?(?:\n|$)/y;

/**
 * Parses lines of `NAME=value`. A value may be quoted, and then span lines; in
 * double quotes `\n` is a newline and `\"` a quote. Nothing is expanded.
 */
export function parseEnvFile(source: string, file: string): [string, string][] {
  const text = source.replace(/\r\n?/g, "\n");
  const entries: [string, string][] = [];
  for (let index = 0; index < text.length;) {
    ASSIGNMENT.lastIndex = BLANK_OR_COMMENT.lastIndex = index;
    const match = ASSIGNMENT.exec(text) ?? BLANK_OR_COMMENT.exec(text);
    if (!match) {
      const where = place(file, text, index);
      throw new SyntaxError(`Cannot read ${where}: it is not NAME=value`);
    }
    const [whole, name, doubleQuoted, singleQuoted, bare] = match;
    const unescaped = doubleQuoted?.replace(
      /\\([n"\\])/g,
      (_, char) => char === "n" ? "\n" : char,
    );
    const uncommented = bare?.replace(/[ \t]#.*/, "").trim();
    if (name) entries.push([name, unescaped ?? singleQuoted ?? uncommented]);
    index += whole.length;
  }
  return entries;
}

function place(file: string, text: string, index: number): string {
  const lines = text.slice(0, index).split(/\r\n?|\n/);
  return `${file}:${lines.length}:${lines.at(-1)!.length + 1}`;
}
