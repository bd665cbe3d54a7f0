// A stdio server that passes each message, unchanged, to one of the suite's mock
// HTTP servers, and passes back what that sends. It adds only HTTP's headers.

import { encode, type Json, linesOf, PREFIX } from "../helpers/messages.ts";

// The suite says "localhost", and suite.ts has bound its mocks to this address.
const url = Deno.args[0].replace("localhost", "127.0.0.1");
const stdout = Deno.stdout.writable.getWriter();
const headers = new Headers({
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
});

async function relay(response: Response) {
  const type = response.headers.get("content-type") ?? "";
  const write = (line: string) => stdout.write(encode(`${line}\n`));
  if (type.includes("json")) return write(await response.text());
  if (!type.includes("event-stream")) return response.body?.cancel();
  for await (const line of linesOf(response.body!)) {
    if (line.startsWith("data: {")) await write(line.slice("data: ".length));
  }
}

for await (const body of linesOf(Deno.stdin.readable)) {
  const { method, params }: Json = JSON.parse(body);
  const version = params?._meta?.[`${PREFIX}protocolVersion`] ??
    params?.protocolVersion;
  if (version) headers.set("mcp-protocol-version", version);
  const sent = fetch(url, { method: "POST", headers, body });
  if (method === "notifications/initialized") {
    await relay(await sent);
    // A legacy server may send its own requests on a stream of their own.
    const stream = await fetch(url, { headers });
    if (stream.ok) relay(stream);
    continue;
  }
  sent.then((response) => {
    const session = response.headers.get("mcp-session-id");
    if (session) headers.set("mcp-session-id", session);
    return relay(response);
  });
}
Deno.exit();
