/**
 * The stdio transport of the Model Context Protocol: a client launches a server
 * as a subprocess, and the two exchange JSON-RPC messages, one a line.
 *
 * Start from {@linkcode serve} or {@linkcode connect}. Importing this module
 * has no side effect.
 *
 * To read how it works, follow one request. It goes from `client.ts` through
 * `_session.ts` (the era), `_calls.ts` (its id, metadata and timeout),
 * `_wire.ts` and `_outbox.ts` to the pipe. The server's `_wire.ts` and
 * `framing.ts` read it, and `_peer.ts` and `_dispatch.ts` take it to its
 * handler. The answer comes back the same way.
 *
 * @module
 */

export * from "./framing.ts";
export * from "./client.ts";
export * from "./server.ts";
