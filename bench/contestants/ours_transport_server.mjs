import { toTransport } from "../../extras/sdk.ts";
import { claimStdio } from "../../server.ts";
import { serveTransport } from "./tools.mjs";

await serveTransport(toTransport(claimStdio()));
