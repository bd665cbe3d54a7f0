/**
 * The stdio transport of the Model Context Protocol: a client launches a server
 * as a subprocess, and the two exchange JSON-RPC messages, one a line.
 *
 * Start from {@linkcode serve} or {@linkcode connect}. Importing this module
 * has no side effect.
 *
 * @module
 */

export * from "./framing.ts";
export * from "./client.ts";
export * from "./server.ts";
