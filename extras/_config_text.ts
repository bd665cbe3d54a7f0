// The text of config files: their encodings, and JSON with comments.
//
// An error names a place, and never the text there, which may be a secret.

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
    // Unlike `parse` this does not recurse, so no entry is too deep for it.
    return JSON.parse(text);
  } catch {
    // It has comments or trailing commas, or a mistake that `parse` will find.
  }
  try {
    return parse(text);
  } catch (error) {
    const format = otherFormat(text, file);
    if (format) {
      throw new SyntaxError(
        `Cannot read ${file}: it is ${format}, which is not read; only JSON is`,
      );
    }
    const [index, problem] = explain(error, text);
    throw new SyntaxError(
      `Cannot read ${place(file, text, index)}: ${problem}`,
    );
  }
}

/** A line that starts a table or sets a key, as in Codex's `config.toml`. */
const TOML_LINE = /^[ \t]*(?:\[+mcp_servers\b|[a-z_][\w.-]* *= *["'[{])/m;

function otherFormat(text: string, file: string): string | undefined {
  if (/\.toml$/i.test(file)) return "TOML";
  if (/^\s*[{/]/.test(text)) return undefined;
  if (/\.ya?ml$/i.test(file)) return "YAML";
  return TOML_LINE.test(text) ? "TOML" : undefined;
}

function explain(error: unknown, text: string): [number, string] {
  if (error instanceof RangeError) return [0, "it is nested too deeply"];
  if (text.trimStart().startsWith("```")) {
    return [0, "it is in a Markdown code fence; remove the lines with ```"];
  }
  // The parser's message quotes the text, so only its position is passed on.
  const position = /at position (\d+)$/.exec(String(error))?.[1];
  if (position) {
    return [
      Number(position),
      "it is not valid JSON there; check commas, quotes and backslashes",
    ];
  }
  if (text.trim() === "") return [0, "it is empty"];
  if (hasOnlyComments(text)) return [0, "it is empty, apart from comments"];
  return [
    text.length,
    "the JSON ends too soon; a bracket, quote or comment is not closed",
  ];
}

function hasOnlyComments(text: string): boolean {
  try {
    return parse(`null ${text}`) === null;
  } catch {
    return false;
  }
}

/** Formats an index in `text` as `file:line:column`. */
export function place(file: string, text: string, index: number): string {
  const lines = text.slice(0, index).split(/\r\n?|\n/);
  return `${file}:${lines.length}:${lines.at(-1)!.length + 1}`;
}
