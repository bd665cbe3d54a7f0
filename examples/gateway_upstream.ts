// The part of gateway.ts that stands for one server: it launches that server,
// lists its tools and calls them. A slow or broken server costs only its own
// tools.

import { paginate } from "../extras/paginate.ts";
import type { Tool } from "../extras/tools.ts";
import {
  type Client,
  type Command,
  connect,
  type Context,
  type JsonObject,
  RpcError,
} from "../mod.ts";
import { Questions } from "./gateway_questions.ts";

export const info = { name: "gateway", version: "1.0.0" };

/** How long a host waits for one server's tools. Some hosts give up at 5 s. */
const PATIENCE = 3000;
/** How long all the pages of a list may take, with or without a waiting host. */
const LIST_TIMEOUT = 60_000;

type Connected = { client: Client; questions?: Questions };

export class Upstream {
  /** The latest list that the server gave, or empty if that list failed. */
  tools: Tool[] = [];
  readonly #name: string;
  readonly #command: Command;
  readonly #onChange: () => Promise<void>;
  readonly #closing = new AbortController();
  #connected?: Promise<Connected>;
  /** How many lists were started, and which of them `tools` came from. */
  #started = 0;
  #shown = 0;
  /** How many lists are going on with no host waiting. */
  #late = 0;

  constructor(name: string, command: Command, onChange: () => Promise<void>) {
    this.#name = name;
    this.#command = command;
    this.#onChange = onChange;
  }

  /**
   * Brings `tools` up to date, if the server is quick. Otherwise that goes on in
   * the background, and ends in `onChange`.
   */
  refresh(context: Context): Promise<void> {
    return new Promise((stopWaiting) => {
      let isLate = false;
      const timer = setTimeout(() => {
        isLate = true;
        this.#late++;
        stopWaiting();
      }, this.#late > 0 ? 0 : PATIENCE); // Do not wait twice for one delay.

      this.#update(context).then((hasChanged) => {
        clearTimeout(timer);
        if (!isLate) return stopWaiting();
        this.#late--;
        // A host lists again at each notification. With a server that is always
        // slow, one for a list that has not changed would start an endless loop.
        if (hasChanged) return this.#onChange();
      }).catch((error) => this.#warn(error));
    });
  }

  /** Forwards a `tools/call`, with its progress, cancellation and error. */
  async call(params: JsonObject, context: Context): Promise<object> {
    const { client, questions } = await this.#connect(context);
    const _meta = {
      ...Object(params._meta),
      "io.modelcontextprotocol/clientCapabilities": capabilitiesOf(context),
    };
    const forwarded = { ...params, _meta };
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

  /** Ends the server, even one that is still starting. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connected?.then(({ client }) => client.close(), () => {});
  }

  /** Reads the server's list into `tools`. Returns whether that changed them. */
  async #update(context: Context): Promise<boolean> {
    const number = ++this.#started;
    let tools: Tool[] = [];
    try {
      tools = await this.#list(context);
    } catch (error) {
      if (context.signal.aborted) return false; // The host has given up.
      this.#warn(error);
    }
    if (number < this.#shown) return false; // A later list has overtaken it.
    this.#shown = number;
    const hasChanged = JSON.stringify(tools) !== JSON.stringify(this.tools);
    this.tools = tools;
    return hasChanged;
  }

  async #list(context: Context): Promise<Tool[]> {
    const { client } = await this.#connect(context);
    if (!client.server.capabilities.tools) return [];
    const timeout = AbortSignal.timeout(LIST_TIMEOUT);
    const signal = AbortSignal.any([context.signal, timeout]);
    const tools = [];
    for await (const tool of paginate(client, "tools/list", {}, { signal })) {
      // For one malformed item, a host may reject the tools of all the servers.
      if (typeof tool?.name !== "string") {
        this.#warn("Left out a tool that has no name");
        continue;
      }
      const inputSchema = { ...tool.inputSchema, type: "object" };
      tools.push({ ...tool, inputSchema });
    }
    return tools;
  }

  /** Launches the server at its first use, when the host's capabilities are known. */
  #connect(context: Context): Promise<Connected> {
    return this.#connected ??= this.#launch(context).catch((error) => {
      this.#connected = undefined; // Try again next time.
      throw error;
    });
  }

  async #launch(context: Context): Promise<Connected> {
    const capabilities = capabilitiesOf(context);
    const questions = new Questions();
    const client = await connect(this.#command, {
      info,
      capabilities,
      handlers: questions.handlers,
      signal: this.#closing.signal,
    });
    this.#forwardChanges(client).catch((error) => this.#warn(error));
    const isLegacy = client.server.protocolVersion < "2026-07-28";
    const mayAsk = Object.values(capabilities).some(Boolean);
    return isLegacy && mayAsk ? { client, questions } : { client };
  }

  async #forwardChanges(client: Client): Promise<void> {
    for await (const _ of await client.listen({ toolsListChanged: true })) {
      await this.#onChange();
    }
  }

  #warn(problem: unknown): void {
    if (!this.#closing.signal.aborted) {
      console.warn(`${this.#name}: ${problem}`);
    }
  }
}

/** The part of the host's capabilities that the gateway can pass on. */
function capabilitiesOf(context: Context): JsonObject {
  const { elicitation, sampling, roots } = context.clientCapabilities;
  return { elicitation, sampling, roots: roots && {} };
}
