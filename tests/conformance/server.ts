// The server that the suite tests. The suite fixes the names of its tools,
// prompts and resources. It has no code for any particular revision.

import "../../guard.ts";
import { toolHandlers } from "../../extras/tools.ts";
import { RpcError, serve } from "../../server.ts";
import type { Json } from "../helpers/messages.ts";
import { form, image, PNG, resource, text, tools } from "./tools.ts";

const say = (...parts: object[]) => ({
  messages: parts.map((content) => ({ role: "user", content })),
});

const prompts: Record<string, (params: Json) => object> = {
  test_simple_prompt: () => say(text("A prompt")),
  test_prompt_with_arguments: ({ arguments: { arg1, arg2 } }) =>
    say(text(`arg1='${arg1}', arg2='${arg2}'`)),
  test_prompt_with_embedded_resource: (params) =>
    say(resource(params.arguments.resourceUri), text("Read this")),
  test_prompt_with_image: () => say(image, text("Look at this")),
  test_input_required_result_prompt: ({ inputResponses }) =>
    inputResponses?.user_context
      ? say(text(JSON.stringify(inputResponses.user_context)))
      : {
        resultType: "input_required",
        inputRequests: { user_context: form({ context: { type: "string" } }) },
      },
};

const resources: Record<string, object> = {
  "test://static-text": { mimeType: "text/plain", text: "Some text" },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched" },
};

function read({ uri }: { uri: string }) {
  const id = /^test:\/\/template\/(\w+)\/data$/.exec(uri)?.[1];
  const found = id ? { text: JSON.stringify({ id }) } : resources[uri];
  if (!found) throw new RpcError(-32002, "Resource not found", { uri });
  return { contents: [{ uri, ...found }] };
}

const named = (name: string) => ({ name, description: name });

serve({
  info: { name: "conformance", version: "1.0.0" },
  versions: Deno.args,
  capabilities: {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    completions: {},
    logging: {},
  },
  handlers: {
    ...toolHandlers(tools),
    "prompts/list": () => ({ prompts: Object.keys(prompts).map(named) }),
    "prompts/get": (params: { name: string }) => prompts[params.name](params),
    "resources/list": () => ({
      resources: Object.keys(resources).map((uri) => ({ uri, ...named(uri) })),
    }),
    "resources/templates/list": () => ({
      resourceTemplates: [
        { uriTemplate: "test://template/{id}/data", ...named("data") },
      ],
    }),
    "resources/read": read,
    "completion/complete": () => ({ completion: { values: ["paris"] } }),
  },
});
