import { connect, launch } from "../../client.ts";
import { measure, paramsFor, serverCommand } from "./measure.mjs";

await measure(async () => {
  let server;
  const client = await connect(() => server = launch(serverCommand));
  return {
    pid: server.pid,
    echo: (text) => client.request("tools/call", paramsFor(text)),
    close: () => client.close(),
  };
});
