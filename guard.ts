/**
 * Import this first, and nothing that a later import prints can reach stdout.
 *
 * `serve` installs the same guard, but only when it is called, which is after
 * every import has run. The guard needs no permission, and importing it twice
 * is harmless. `deno run --preload guard.ts server.ts` works too.
 *
 * @example
 * ```ts
 * import "mcp-stdio/guard.ts";
 *
 * console.log("This goes to stderr");
 * ```
 *
 * @module
 */

import { guardStdout } from "./server.ts";

guardStdout();
