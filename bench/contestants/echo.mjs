// The tool that every contestant's server runs.

export const info = { name: "echo", version: "1.0.0" };

export function echo(params) {
  return { content: [{ type: "text", text: params.arguments.text }] };
}

/** Serves it on a bare transport. */
export function serveTransport(transport) {
  transport.onmessage = ({ id, params }) =>
    transport.send({ jsonrpc: "2.0", id, result: echo(params) });
  return transport.start();
}
