// The part of gateway.ts that keeps it from serving itself. A host's config file
// lists the gateway too, and no command line shows that for certain: it may be a
// script, a task or a container.
//
// So each gateway tells its servers the trail of config files that led to them.
// One that finds its own file there is a copy. It launches nothing and says so,
// and the gateway above leaves it out.
//
// The trail goes both in the environment and in each request, since one wrapper
// clears the environment, and another makes requests of its own.

import { createHash } from "node:crypto";
import { type JsonObject, RpcError } from "../mod.ts";

const VARIABLE = "MCP_GATEWAY_TRAIL";
const META_KEY = "mcp-stdio/gatewayTrail";
/** The error of a copy. A wrapper may change its code, but keeps its text. */
export const LOOP = "Left out, since it is this gateway itself";

export class Trail {
  readonly #inherited = Deno.env.get(VARIABLE) ?? "";
  readonly #own: string;

  constructor(configFile: string) {
    try {
      configFile = Deno.realPathSync(configFile);
    } catch {
      // A pipe has no real path.
    }
    // A hash, since the servers have no need to know the path.
    this.#own = createHash("sha256").update(configFile).digest("hex");
  }

  /** What to add to each server's environment. */
  get env(): Record<string, string> {
    return { [VARIABLE]: `${this.#inherited} ${this.#own}`.trim() };
  }

  /** Returns what to add to `_meta` for a host's request. Throws in a copy. */
  metaFor({ _meta }: JsonObject): JsonObject {
    const above = `${this.#inherited} ${Object(_meta)[META_KEY] ?? ""}`;
    const files = new Set(above.split(" ").filter(Boolean));
    if (files.has(this.#own)) throw new RpcError(-32603, LOOP);
    return { [META_KEY]: [...files, this.#own].join(" ") };
  }
}
