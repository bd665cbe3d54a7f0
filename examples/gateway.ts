// A gateway: one server that offers the tools of every server in a host's config
// file, each as SERVER__TOOL. See docs/recipes.md.
// deno run --allow-run --allow-env --allow-read examples/gateway.ts CONFIG

import "../guard.ts";
import { readConfig } from "../extras/config.ts";
import { paginate } from "../extras/paginate.ts";
import type { Tool } from "../extras/tools.ts";
import {
  type Client,
  connect,
  type Context,
  type JsonObject,
  RpcError,
  serve,
} from "../mod.ts";
import { Questions } from "./gateway_questions.ts";

const info = { name: "gateway", version: "1.0.0" };
const { servers, skipped } = await readConfig(Deno.args[0] ?? ".mcp.json");
for (const { name, reason } of skipped) console.warn(`${name}: ${reason}`);

/** Server names by prefix. A prefix has no "_" until its end. */
const names = new Map<string, string>();
for (const name of Object.keys(servers)) {
  const prefix = `${name.replace(/[^A-Za-z0-9]/g, "-")}__`;
  if (names.has(prefix)) throw new Error(`Rename ${name}: ${prefix} is taken`);
  names.set(prefix, name);
}

type Upstream = { client: Client; questions?: Questions };
const upstreams = new Map<string, Promise<Upstream>>();
const closing = new AbortController();

/** Launches a server at its first use, when the host's capabilities are known. */
function upstream(name: string, context: Context): Promise<Upstream> {
  const launched = upstreams.get(name) ?? open(name, context).catch((error) => {
    upstreams.delete(name); // Try again next time.
    throw error;
  });
  upstreams.set(name, launched);
  return launched;
}

/** The part of the host's capabilities that the gateway can pass on. */
function capabilitiesOf(context: Context): JsonObject {
  const { elicitation, sampling, roots } = context.clientCapabilities;
  return { elicitation, sampling, roots: roots && {} };
}

async function open(name: string, context: Context): Promise<Upstream> {
  const capabilities = capabilitiesOf(context);
  const questions = new Questions();
  const client = await connect(servers[name], {
    info,
    capabilities,
    handlers: questions.handlers,
    timeout: 20_000, // A stuck server must not use up the host's timeout.
    signal: closing.signal,
  });
  forwardChanges(client).catch((error) => console.warn(`${name}: ${error}`));
  const isLegacy = client.server.protocolVersion < "2026-07-28";
  const mayAsk = Object.values(capabilities).some(Boolean);
  return isLegacy && mayAsk ? { client, questions } : { client };
}

async function forwardChanges(client: Client): Promise<void> {
  for await (const _ of await client.listen({ toolsListChanged: true })) {
    await server.notify("notifications/tools/list_changed");
  }
}

async function listTools(_: JsonObject, context: Context): Promise<object> {
  const lists = [...names].map(async ([prefix, name]): Promise<Tool[]> => {
    try {
      const { client } = await upstream(name, context);
      if (!client.server.capabilities.tools) return [];
      const tools = await Array.fromAsync(paginate(client, "tools/list"));
      return tools.map((tool) => ({ ...tool, name: prefix + tool.name }));
    } catch (error) {
      console.warn(`${name}: ${error}`); // The other servers are still listed.
      return [];
    }
  });
  return { tools: (await Promise.all(lists)).flat() };
}

async function callTool(params: JsonObject, context: Context): Promise<object> {
  const [, prefix, tool] = /^(.*?__)(.*)$/.exec(String(params.name)) ?? [];
  const name = names.get(prefix);
  if (!name) throw new RpcError(-32602, `Unknown tool: ${params.name}`);
  const { client, questions } = await upstream(name, context);
  const _meta = {
    ...Object(params._meta),
    "io.modelcontextprotocol/clientCapabilities": capabilitiesOf(context),
  };
  const forwarded = { ...params, name: tool, _meta };
  try {
    if (questions) return await questions.call(client, forwarded, context);
    return await client.request("tools/call", forwarded, {
      allowInputRequired: true, // The host answers, and calls again.
      onProgress: context.progress,
      signal: context.signal,
      timeout: Infinity, // The host decides how long to wait.
    });
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    throw new RpcError(error.code, error.message, error.data);
  }
}

const server = serve({
  info,
  handlers: { "tools/list": listTools, "tools/call": callTool },
  async onClose(): Promise<void> {
    closing.abort();
    await Promise.allSettled(
      [...upstreams.values()].map(async (each) => (await each).client.close()),
    );
  },
});
