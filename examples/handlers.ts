// The example server's table of handlers: one tool, which counts words.
// server.ts serves it over stdio, and http.ts over HTTP. typed_server.ts is the
// same server, written with extras/tools.ts.

import { type Handler, RpcError } from "../server.ts";

export const info = { name: "word-count", version: "1.0.0" };

const tool = {
  name: "count_words",
  description: "Counts the words of a text in any language",
  inputSchema: {
    type: "object",
    properties: { text: { type: "string" } },
    required: ["text"],
  },
};

export function countWords(
  text: string,
): { words: number; commonest: string[] } {
  const counts = new Map<string, number>();
  let words = 0;
  const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
  for (const { segment, isWordLike } of segmenter.segment(text.toLowerCase())) {
    if (!isWordLike) continue;
    counts.set(segment, (counts.get(segment) ?? 0) + 1);
    words++;
  }
  const ranked = [...counts].sort(([, a], [, b]) => b - a);
  return { words, commonest: ranked.slice(0, 3).map(([word]) => word) };
}

export const handlers: Record<string, Handler> = {
  "tools/list": () => ({ tools: [tool] }),

  "tools/call": (params: { name: string; arguments?: { text?: unknown } }) => {
    if (params.name !== tool.name) {
      throw new RpcError(-32602, `Unknown tool: ${params.name}`);
    }
    // The transport checks no payload, so a tool checks its own arguments.
    const text = params.arguments?.text;
    if (typeof text !== "string") {
      const content = [{ type: "text", text: '"text" must be a string' }];
      return { content, isError: true };
    }
    console.log(`Counting ${text.length} characters`); // Goes to stderr.
    const counted = JSON.stringify(countWords(text));
    return { content: [{ type: "text", text: counted }] };
  },
};
