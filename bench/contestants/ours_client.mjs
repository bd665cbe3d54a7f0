import { connect, launch } from "../../client.ts";
import { measureOurs, serverCommand } from "./measure.mjs";

await measureOurs(connect, () => launch(serverCommand));
