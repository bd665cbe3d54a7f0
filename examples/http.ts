// The example server's handlers, unchanged, on the official SDK's Streamable
// HTTP transport. See docs/http.md.
// deno run --allow-net=127.0.0.1 examples/http.ts [PORT]

import {
  CLIENT_CAPABILITIES_META_KEY,
  createMcpHandler,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  originValidationResponse,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  Server,
  type ServerContext,
} from "npm:@modelcontextprotocol/server@2.6.0";
import { type Context, type JsonObject, RpcError } from "../server.ts";
import { handlers, info } from "./handlers.ts";

/** Our handlers' context, from the SDK's. */
function toContext({ mcpReq, http }: ServerContext): Context {
  const envelope: JsonObject = mcpReq.envelope ?? {};
  const progressToken = mcpReq._meta?.progressToken;
  const notify = (method: string, params?: object): Promise<void> =>
    mcpReq.notify({ method, params: { ...params } });
  return {
    id: mcpReq.id,
    signal: mcpReq.signal,
    protocolVersion: String(
      envelope[PROTOCOL_VERSION_META_KEY] ??
        http?.req?.headers.get("mcp-protocol-version") ?? "2025-03-26",
    ),
    clientCapabilities: Object(envelope[CLIENT_CAPABILITIES_META_KEY]),
    notify,
    log: (level, data) => notify("notifications/message", { level, data }),
    progress(progress): void {
      if (progressToken === undefined) return;
      notify("notifications/progress", { ...progress, progressToken })
        .catch(console.error);
    },
  };
}

function createServer(): Server {
  const server = new Server(info, { capabilities: { tools: {} } });
  server.fallbackRequestHandler = async ({ method, params = {} }, context) => {
    if (!Object.hasOwn(handlers, method)) {
      throw new ProtocolError(-32601, `Method not found: ${method}`);
    }
    try {
      return { ...await handlers[method](params, toContext(context)) };
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      throw new ProtocolError(error.code, error.message, error.data);
    }
  };
  return server;
}

const mcp = createMcpHandler(createServer);

Deno.serve({
  hostname: "127.0.0.1",
  port: Number(Deno.args[0] ?? 8000),
  onListen: ({ port }) => console.log(`http://127.0.0.1:${port}/mcp`),
}, (request) =>
  // Any web page can send requests to loopback. These two checks stop it.
  hostHeaderValidationResponse(request, localhostAllowedHostnames()) ??
    originValidationResponse(request, localhostAllowedOrigins()) ??
    (new URL(request.url).pathname === "/mcp"
      ? mcp.fetch(request)
      : new Response("Not found", { status: 404 })));
