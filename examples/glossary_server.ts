// A server with resources, a prompt, and completion for the arguments of both.
// It needs no permission: deno run examples/glossary_server.ts

import "../guard.ts";
import { z } from "npm:zod@4.6.7";
import { handlersFor, prompt, resource } from "../extras/features.ts";
import { serve } from "../server.ts";

const TERMS = new Map([
  ["stdin", "The stream on which a server reads messages."],
  ["stdout", "The stream on which a server writes messages, and nothing else."],
  ["stderr", "The stream for a server's logs."],
  ["EOF", "The end of stdin, which tells a server to exit."],
]);
const names = [...TERMS.keys()];
const BASE = "glossary://terms/";
const mimeType = "text/plain";

// Completion suggests values while the user types an argument.
const suggest = (typed: string): string[] =>
  names.filter((name) => name.toLowerCase().startsWith(typed.toLowerCase()));

// Resources are data that the host reads by URI: from a list, or by a template.
const listed = [...TERMS].map(([name, text]) =>
  resource({ name, uri: BASE + name, mimeType, read: () => text })
);
const template = resource({
  name: "term",
  uriTemplate: `${BASE}{term}`,
  mimeType,
  read: ({ term }) => TERMS.get(term),
  complete: { term: suggest },
});

// A prompt is a template for messages, which the user chooses.
const explain = prompt({
  name: "explain",
  description: "Asks for an explanation of a term",
  input: z.object({ term: z.enum(names) }),
  get: ({ term }) => `Explain ${term} to a beginner. ${TERMS.get(term)}`,
  complete: { term: suggest },
});

serve({
  info: { name: "glossary", version: "1.0.0" },
  handlers: handlersFor([...listed, template, explain]),
});
