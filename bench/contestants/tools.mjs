// The tools that every contestant's server offers.

import { imageData, toolList } from "./payloads.mjs";

export const info = { name: "bench", version: "1.0.0" };

/** Handles `tools/call`, for the tools `image` and `echo`. */
export function callTool(params) {
  const item = params.name === "image"
    ? { type: "image", data: imageData(), mimeType: "image/png" }
    : { type: "text", text: params.arguments.text };
  return { content: [item] };
}

/** Handles `tools/list`. */
export function listTools() {
  return { tools: toolList() };
}

/** Returns the response to a request, for a server with no protocol layer. */
export function respond({ id, method, params }) {
  const result = method === "tools/list" ? listTools() : callTool(params);
  return { jsonrpc: "2.0", id, result };
}

/** Serves the tools on a bare transport. */
export function serveTransport(transport) {
  transport.onmessage = (request) => transport.send(respond(request));
  return transport.start();
}
