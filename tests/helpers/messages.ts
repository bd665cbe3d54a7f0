// Constants, and conversions between bytes, lines and messages.

import { TextLineStream } from "@std/streams";

export type Json = ReturnType<typeof JSON.parse>;

export const MIB = 1024 * 1024;
export const MODERN = "2026-07-28";
export const LEGACY = "2025-11-25";
export const ERAS = [MODERN, LEGACY];
export const REVISIONS = [...ERAS, "2025-06-18", "2025-03-26", "2024-11-05"];
export const PREFIX = "io.modelcontextprotocol/";
export const META = {
  [`${PREFIX}protocolVersion`]: MODERN,
  [`${PREFIX}clientCapabilities`]: {},
};
export const info = { name: "test", version: "1.0.0" };

export const encode = (text: string) => new TextEncoder().encode(text);
export const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
/** One byte for each character, to make what is not UTF-8. */
export const latin1 = (text: string) =>
  Uint8Array.from(text, (char) => char.charCodeAt(0));

/** A handler that returns the `value` in its params. */
export const echo = ({ value }: Json) => ({ value });

/** A modern request's line. */
export function request(id: unknown, method: string, params: Json = {}) {
  const _meta = { ...META, ...params._meta };
  return `${
    JSON.stringify({ jsonrpc: "2.0", id, method, params: { ...params, _meta } })
  }\n`;
}

export const parseLines = (text: string): Json[] =>
  text.split("\n").slice(0, -1).map((line) => JSON.parse(line));

export function linesOf(stream: ReadableStream<Uint8Array>) {
  const decoder = new TextDecoderStream() as TransformStream<
    Uint8Array,
    string
  >;
  return stream.pipeThrough(decoder).pipeThrough(new TextLineStream());
}
