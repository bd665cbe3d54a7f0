// The twin of server.ts, with extras/tools.ts and zod in place of hand-written
// handlers. It needs no permission: deno run examples/typed_server.ts

import "../guard.ts"; // First, so that no later import can print to stdout.
import { z } from "npm:zod@4.6.7";
import { tool, toolHandlers } from "../extras/tools.ts";
import { serve } from "../server.ts";
import { countWords, info } from "./handlers.ts";

const counter = tool({
  name: "count_words",
  description: "Counts the words of a text in any language",
  input: z.object({ text: z.string() }),
  output: z.object({ words: z.int(), commonest: z.array(z.string()) }),
  run: ({ text }) => ({ structuredContent: countWords(text) }),
});

serve({ info, handlers: toolHandlers([counter]) });
