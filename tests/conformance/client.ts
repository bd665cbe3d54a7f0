// The client that the suite tests. It lists a server's tools and calls each one.
// It has no code for any particular revision.

import { connect } from "../../client.ts";
import { paginate } from "../../extras/paginate.ts";
import type { Json } from "../helpers/messages.ts";

/** Plays a person who leaves each field of a form at its default. */
function acceptDefaults({ requestedSchema }: Json) {
  const fields = Object.entries<Json>(requestedSchema.properties);
  const values = fields.map(([name, field]) => [name, field.default]);
  return { action: "accept", content: Object.fromEntries(values) };
}

const bridge = import.meta.resolve("./stdio_to_http.ts");
const map = Deno.env.get("STD_IMPORT_MAP");
const flags = ["--allow-net=127.0.0.1", ...(map ? ["--import-map", map] : [])];

await using client = await connect({
  command: Deno.execPath(),
  args: ["run", ...flags, bridge, Deno.args[0]],
  inheritEnv: true,
}, {
  versions: [Deno.env.get("MCP_CONFORMANCE_PROTOCOL_VERSION")!],
  probeTimeout: 60_000,
  handlers: {
    "elicitation/create": acceptDefaults,
    "roots/list": () => ({ roots: [] }),
    "sampling/createMessage": () => ({
      role: "assistant",
      content: { type: "text", text: "Hello" },
      model: "none",
    }),
  },
});

if (client.server.capabilities.tools) {
  const tools = await Array.fromAsync(paginate(client, "tools/list"));
  const args: Record<string, object> = {
    add_numbers: { a: 2, b: 3 },
    json_schema_echo: { schema: tools[0]?.inputSchema },
  };
  // All at once, since one scenario checks that input rounds do not mix. The
  // mock server that lists lookup_user cannot run it.
  await Promise.all(
    tools.filter(({ name }) => name !== "lookup_user").map(({ name }) =>
      client.request("tools/call", { name, arguments: args[name] ?? {} })
    ),
  );
}
