// The whole idea of the transport, without the library: start a process, write
// a line of JSON to its stdin, read a line of JSON from its stdout, close stdin.
// deno run --allow-run examples/bare.ts
//
// The library adds what this leaves out: older servers, limits, bad lines,
// timeouts, cancellation, and a server that dies or will not exit.

import { TextLineStream } from "jsr:@std/streams@^1";

const server = new Deno.Command(Deno.execPath(), {
  args: ["run", import.meta.resolve("./server.ts")],
  stdin: "piped",
  stdout: "piped",
  stderr: "inherit", // Logs go here, and never on stdout.
}).spawn();

const request = {
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: {
    name: "count_words",
    arguments: { text: "One message a line" },
    _meta: {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": {},
    },
  },
};

// JSON.stringify never writes a newline, so a newline can end the message.
const stdin = server.stdin.getWriter();
await stdin.write(new TextEncoder().encode(JSON.stringify(request) + "\n"));

const lines = server.stdout
  .pipeThrough(new TextDecoderStream())
  .pipeThrough(new TextLineStream());
for await (const line of lines) {
  const message = JSON.parse(line);
  if (message.id !== request.id) continue; // Responses come in any order.
  console.log(message.result.content[0].text);
  await stdin.close(); // EOF tells the server to exit, which ends this loop.
}
console.log(`The server exited with code ${(await server.status).code}`);
