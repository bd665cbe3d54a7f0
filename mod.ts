/**
 * The stdio transport of the Model Context Protocol: a client launches a server
 * as a subprocess, and the two exchange JSON-RPC messages, one a line.
 *
 * Start from {@linkcode serve} or {@linkcode connect}. Importing this module
 * has no side effect.
 *
 * To learn how the transport works, read `framing.ts`, `connection.ts`,
 * `client.ts` and `server.ts`, in that order.
 *
 * @module
 */

export * from "./framing.ts";
export * from "./client.ts";
export * from "./server.ts";
