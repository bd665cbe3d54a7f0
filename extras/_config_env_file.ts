// The two formats of an `envFile`. Neither expands variables.
//
// `parseEnv` of `node:util` fits neither. Unlike VS Code it drops `NAME: value`
// and reads a quoted value across lines. Unlike `parseDotenv` it cuts a value
// at any `#`, and says nothing about a quote that is not closed.

import { place } from "./_config_text.ts";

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
export function parseDotenv(source: string, file: string): [string, string][] {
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

/** A comment's `#`, or a quoted part, which runs to the end if not closed. */
const HASH_OR_QUOTED = /#|(["'`]).*?(?:(?<!\\)\1|$)/gs;

/**
 * Parses as VS Code does: each line is `NAME=value` or `NAME: value`, and any
 * other line is ignored. A `#` outside quotes starts a comment, even in a word.
 */
export function parseVsCodeEnv(text: string): [string, string][] {
  const entries: [string, string][] = [];
  for (const line of text.split(/[\r\n]+/)) {
    const match = /^(?:export )?([^#=:][^=:]*)[=:](.*)$/s.exec(line.trim());
    const name = match?.[1].trim();
    if (!match || !name) continue;
    const comment = match[2].matchAll(HASH_OR_QUOTED)
      .find(([part]) => part === "#");
    entries.push([name, unquote(match[2].slice(0, comment?.index).trim())]);
  }
  return entries;
}

function unquote(value: string): string {
  const [, quote, inside = value] = /^(["'`])(.*)\1$/s.exec(value) ?? [];
  if (quote !== '"') return inside;
  return inside.replaceAll("\\n", "\n").replaceAll("\\r", "\r");
}
