// A server with resources, a prompt, and completion for the arguments of both.
// It needs no permission: deno run examples/glossary_server.ts

import "../guard.ts";
import { RpcError, serve } from "../server.ts";

const TERMS = new Map([
  ["stdin", "The stream on which a server reads messages."],
  ["stdout", "The stream on which a server writes messages, and nothing else."],
  ["stderr", "The stream for a server's logs."],
  ["EOF", "The end of stdin, which tells a server to exit."],
]);
const BASE = "glossary://terms/";
const mimeType = "text/plain";

// Resources are data that the host reads by URI.

const resources = [...TERMS.keys()]
  .map((name) => ({ name, uri: BASE + name, mimeType }));
const template = { name: "term", uriTemplate: `${BASE}{term}`, mimeType };

function read(uri: unknown): object | undefined {
  const found = resources.find((resource) => resource.uri === uri);
  return found && { uri, mimeType, text: TERMS.get(found.name) };
}

function readResource({ uri }: { uri: string }): object {
  const content = read(uri);
  if (content) return { contents: [content] };
  // For a modern client the library changes this code to -32602.
  throw new RpcError(-32002, `Resource not found: ${uri}`, { uri });
}

// A prompt is a template for messages, which the user chooses.

const prompt = {
  name: "explain",
  description: "Asks for an explanation of a term",
  arguments: [{ name: "term", required: true }],
};

function getPrompt(
  params: { name: string; arguments?: { term?: string } },
): object {
  if (params.name !== prompt.name) {
    throw new RpcError(-32602, `Unknown prompt: ${params.name}`);
  }
  const term = params.arguments?.term;
  const resource = read(BASE + term);
  if (!resource) {
    throw new RpcError(-32602, `"term" must be one of ${[...TERMS.keys()]}`);
  }
  const text = `Explain ${term} to a beginner, with an example.`;
  return {
    messages: [
      { role: "user", content: { type: "resource", resource } },
      { role: "user", content: { type: "text", text } },
    ],
  };
}

// Completion suggests values while the user types an argument.

function complete({ ref, argument }: {
  ref?: { type: string; name?: string; uri?: string };
  argument?: { name: string; value: unknown };
}): object {
  const isOurs = ref?.type === "ref/prompt"
    ? ref.name === prompt.name
    : ref?.uri === template.uriTemplate;
  if (!isOurs) throw new RpcError(-32602, "Unknown prompt or template");
  if (argument?.name !== "term" || typeof argument.value !== "string") {
    throw new RpcError(-32602, 'The only argument is "term", a string');
  }
  const typed = argument.value.toLowerCase();
  const all = [...TERMS.keys()]
    .filter((term) => term.toLowerCase().startsWith(typed));
  const values = all.slice(0, 100); // The spec allows no more.
  const hasMore = all.length > values.length;
  return { completion: { values, total: all.length, hasMore } };
}

// The handlers imply the capabilities `resources`, `prompts` and `completions`.
serve({
  info: { name: "glossary", version: "1.0.0" },
  handlers: {
    "resources/list": () => ({ resources }),
    "resources/templates/list": () => ({ resourceTemplates: [template] }),
    "resources/read": readResource,
    "prompts/list": () => ({ prompts: [prompt] }),
    "prompts/get": getPrompt,
    "completion/complete": complete,
  },
});
