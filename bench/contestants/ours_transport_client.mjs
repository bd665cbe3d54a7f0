import { launch } from "../../client.ts";
import { toTransport } from "../../extras/sdk.ts";
import { measureTransport } from "./measure.mjs";

await measureTransport((command) => toTransport(launch(command)));
