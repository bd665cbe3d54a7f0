// Lets the suite, which speaks only HTTP, reach a stdio server. Messages pass
// unchanged. The bridge adds only what belongs to HTTP: the status codes, and
// the check that the version header matches the message.

import { type Command, launch } from "../../client.ts";
import { encode, type Json, linesOf, MODERN, PREFIX } from "../helpers.ts";

const STATUS: Record<number, number> = {
  [-32601]: 404,
  [-32602]: 400,
  [-32021]: 400,
  [-32022]: 400,
};

function start(command: Command) {
  const child = launch(command);
  const writer = child.writable.getWriter();
  /** What receives the messages of each open request, by id. */
  const open = new Map<unknown, (message: Json) => void>();
  const reading = (async () => {
    for await (const line of linesOf(child.readable)) {
      const message = JSON.parse(line);
      // What names no request belongs to the latest: the suite works in turn.
      const id = message.method
        ? message.params?._meta?.[`${PREFIX}subscriptionId`] ??
          [...open.keys()].at(-1)
        : message.id;
      open.get(id)?.(message);
    }
  })();
  return {
    open,
    send: (message: Json) =>
      writer.write(encode(`${JSON.stringify(message)}\n`)),
    close: () => Promise.all([writer.close(), reading]).then(child.close),
  };
}

/** Sends a request, and streams what the server sends for it as events. */
function exchange(server: ReturnType<typeof start>, request: Json) {
  const { id } = request;
  const first = Promise.withResolvers<Json>();
  const events = new ReadableStream({
    start(controller) {
      server.open.set(id, (message) => {
        first.resolve(message);
        controller.enqueue(encode(`data: ${JSON.stringify(message)}\n\n`));
        if (message.method) return;
        server.open.delete(id);
        controller.close();
      });
      return server.send(request);
    },
    cancel() {
      if (!server.open.delete(id)) return;
      const method = "notifications/cancelled";
      return server.send({ jsonrpc: "2.0", method, params: { requestId: id } });
    },
  });
  return { first: first.promise, events };
}

/** Serves `command` on loopback. Each legacy session gets a new process. */
export function httpToStdio(command: Command) {
  let server = start(command);
  const options = { hostname: "127.0.0.1", port: 0, onListen() {} };
  const http = Deno.serve(options, async (request) => {
    if (request.method !== "POST") return new Response(null, { status: 405 });
    const message = await request.json();
    const { id, method, params } = message;
    const header = request.headers.get("mcp-protocol-version");
    const version = params?._meta?.[`${PREFIX}protocolVersion`];
    if (version && version !== header) {
      const error = { code: -32020, message: "Header mismatch" };
      return Response.json({ jsonrpc: "2.0", id, error }, { status: 400 });
    }
    if (method === "initialize" && !version) {
      await server.close();
      server = start(command);
    }
    if (id === undefined || !method) {
      await server.send(message);
      return new Response(null, { status: 202 });
    }
    const { first, events } = exchange(server, message);
    const response = await first;
    const status = (version || header === MODERN) &&
      STATUS[response.error?.code];
    if (status) return Response.json(response, { status });
    const headers = { "content-type": "text/event-stream" };
    return new Response(events, { headers });
  });
  return {
    url: `http://127.0.0.1:${http.addr.port}/mcp`,
    async [Symbol.asyncDispose]() {
      await server.close();
      await http.shutdown();
    },
  };
}
