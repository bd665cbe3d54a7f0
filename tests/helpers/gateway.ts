// examples/gateway.ts, with the test as its host.

import { paginate } from "../../extras/paginate.ts";
import type { CallToolResult } from "../../extras/tools.ts";
import {
  type Command,
  connect,
  type ConnectOptions,
  type RequestOptions,
} from "../../mod.ts";
import { script, stdFlags } from "./commands.ts";
import { tempFolder } from "./files.ts";
import { LEGACY, MODERN } from "./messages.ts";
import { until } from "./wait.ts";

const upstream = (era: string) => script("tests/fixtures/upstream.ts", [era]);
export const BOTH = { modern: upstream(MODERN), legacy: upstream(LEGACY) };

/** A config's servers, or a function from the gateway's own command to them. */
type Servers =
  | Record<string, Command>
  | ((self: Command) => Record<string, Command>);

export function gatewayFor(servers: Servers) {
  const folder = tempFolder();
  // A config's servers inherit few variables, and these need Deno's cache.
  const env = Object.fromEntries(
    Object.entries(Deno.env.toObject())
      .filter(([name]) => /^(DENO_|NPM_CONFIG_)/i.test(name)),
  );
  const flags = ["--allow-run", "--allow-env", "--allow-read", ...stdFlags()];
  const file = folder.write("mcp.json", "");
  const self = script("examples/gateway.ts", [file], flags);
  const entries = Object
    .entries(typeof servers === "function" ? servers(self) : servers)
    .map(([name, { command, args }]) => [name, { command, args, env }]);
  const mcpServers = Object.fromEntries(entries);
  folder.write("mcp.json", JSON.stringify({ mcpServers }));
  return { ...folder, command: self };
}

export async function host(
  era: string,
  servers: Servers,
  options: ConnectOptions = {},
) {
  const gateway = gatewayFor(servers);
  const log: string[] = [];
  const client = await connect(
    { ...gateway.command, stderr: (line) => log.push(line) },
    { versions: [era], probeTimeout: 60_000, restart: false, ...options },
  );
  const names = () =>
    Array.fromAsync(paginate(client, "tools/list"), (x) => x.name);
  return {
    client,
    log,
    names,
    /** Lists until these servers are in. On a busy machine any may be late. */
    async namesWith(...prefixes: string[]) {
      let found: string[] = [];
      await until(async () => {
        found = await names();
        return prefixes.every((prefix) =>
          found.some((name) => name.startsWith(`${prefix}__`))
        );
      });
      return found;
    },
    async call(name: string, args = {}, options?: RequestOptions) {
      const { content } = await client.request<CallToolResult>(
        "tools/call",
        { name, arguments: args },
        options,
      );
      return content.map(({ text }) => text).join("\n");
    },
    async [Symbol.asyncDispose]() {
      await client.close();
      gateway[Symbol.dispose]();
    },
  };
}
