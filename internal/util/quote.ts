// A peer's text, made fit to be quoted in an error or shown in a terminal.

// deno-lint-ignore-file no-control-regex

const EXCERPT = 200;

/** Removes the sequences that colour a terminal's text or move its cursor. */
export function withoutEscapes(text: string): string {
  return text.replace(/\x1b\[[0-?]*[@-~]/g, "");
}

/**
 * Removes control characters, such as the NUL after each letter of UTF-16. Tabs
 * and newlines stay, and so does ESC, without which its sequence would be junk.
 */
export function withoutControls(text: string): string {
  return text.replace(/[^\P{Cc}\t\n\x1b]/gu, "");
}

/** The start of a line. */
export function excerpt(line: string): string {
  const start = withoutControls(line.slice(0, 2 * EXCERPT));
  const isWhole = start.length <= EXCERPT && line.length <= 2 * EXCERPT;
  return isWhole ? start : `${start.slice(0, EXCERPT)}...`;
}

/** Escapes the characters with which a peer's text could drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029\uFEFF]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
