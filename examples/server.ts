// A server. It needs no permission: deno run examples/server.ts

import "../guard.ts"; // First, so that no later import can print to stdout.
import { serve } from "../server.ts";
import { handlers, info } from "./handlers.ts";

serve({ info, handlers });
