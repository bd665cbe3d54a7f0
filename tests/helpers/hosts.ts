// Typed features in memory, under our client and under the official SDK's.

import { assertEquals } from "@std/assert";
import { Client as Client2 } from "npm:@modelcontextprotocol/client@2.6.0";
import { Client as Client1 } from "npm:@modelcontextprotocol/sdk@1.32.3/client";
import { ElicitRequestSchema } from "npm:@modelcontextprotocol/sdk@1.32.3/types.js";
import { type Feature, handlersFor } from "../../extras/features.ts";
import { toTransport } from "../../extras/sdk.ts";
import { type Channel, connect, serve } from "../../mod.ts";
import { channelPair } from "./in_memory.ts";
import { info, type Json, LEGACY, MODERN } from "./messages.ts";

type Person = (params: Json) => Json;

/** The SDK's name for each method. Its methods check their results. */
const SDK_METHODS: Record<string, string> = {
  "tools/list": "listTools",
  "tools/call": "callTool",
  "prompts/list": "listPrompts",
  "prompts/get": "getPrompt",
  "resources/list": "listResources",
  "resources/templates/list": "listResourceTemplates",
  "resources/read": "readResource",
  "completion/complete": "complete",
};

const ours = (revision: string) => ({
  name: `our client in ${revision}`,
  revision,
  async open(channel: Channel, person?: Person) {
    const client = await connect(() => channel, {
      versions: [revision],
      restart: false,
      handlers: person ? { "elicitation/create": person } : {},
    });
    return {
      request: (method: string, params?: object): Promise<Json> =>
        client.request(method, params),
      close: () => client.close(),
    };
  },
});

const sdk = (major: 1 | 2, revision: string) => ({
  name: `the SDK's ${major}.x client in ${revision}`,
  revision,
  async open(channel: Channel, person?: Person) {
    const capabilities = person ? { elicitation: {} } : {};
    const mode = revision === MODERN ? "auto" : "legacy";
    const client: Json = major === 1
      ? new Client1(info, { capabilities })
      : new Client2(info, { capabilities, versionNegotiation: { mode } });
    const question = major === 1 ? ElicitRequestSchema : "elicitation/create";
    if (person) {
      client.setRequestHandler(question, ({ params }: Json) => person(params));
    }
    await client.connect(toTransport(channel));
    if (major === 2) {
      assertEquals(client.getNegotiatedProtocolVersion(), revision);
    }
    return {
      request: (method: string, params?: object): Promise<Json> =>
        client[SDK_METHODS[method]](params),
      close: (): Promise<void> => client.close(),
    };
  },
});

export const HOSTS = [
  ours(MODERN),
  ours(LEGACY),
  ours("2025-06-18"),
  sdk(1, LEGACY),
  sdk(2, LEGACY),
  sdk(2, MODERN),
];

/** Serves `features` to a host, whose user is `person`. */
export async function serveTo(
  host: typeof HOSTS[number],
  features: Feature[],
  person?: Person,
) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const onError = (error: Error) => errors.push(error);
  const handlers = handlersFor(features);
  const server = serve({ info, handlers, channel, onError });
  const { request, close } = await host.open(near, person);
  return {
    request,
    errors,
    async [Symbol.asyncDispose]() {
      await Promise.all([close(), server.closed]);
    },
  };
}
