import { connect, launch } from "../../client.ts";
import { measure, serverCommand } from "./measure.mjs";

await measure(async () => {
  let server;
  const client = await connect(() => server = launch(serverCommand));
  return {
    pid: server.pid,
    callTool: (params) => client.request("tools/call", params),
    listTools: () => client.request("tools/list"),
    close: () => client.close(),
  };
});
