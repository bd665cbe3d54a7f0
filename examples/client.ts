// A client that launches server.ts, calls its tool, and shows all three streams.
// deno run --allow-run --allow-env examples/client.ts

import { connect } from "../client.ts";

await using client = await connect({
  command: Deno.execPath(),
  args: ["run", import.meta.resolve("./server.ts")],
  stderr: (line) => console.log(`stderr  ${line}`),
}, {
  tap: (direction, line) =>
    console.log(direction === "out" ? "stdin  " : "stdout ", line),
});

const text = "It was the best of times, it was the worst of times";
const { content } = await client.request<{ content: { text: string }[] }>(
  "tools/call",
  { name: "count_words", arguments: { text } },
);
await client.close();

const { info, protocolVersion } = client.server;
console.log(`\n${info?.name} (${protocolVersion}) says ${content[0].text}`);
