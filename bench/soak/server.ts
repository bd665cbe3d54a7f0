// The soak's server, written with the library.

import { connect, serve } from "../../mod.ts";
import { UNRULY_SERVER } from "./commands.ts";
import { children, gauges } from "./gauges.ts";

serve({
  info: { name: "soak", version: "1.0.0" },
  handlers: {
    gauges,
    children: () => ({ ids: children() }),
    echo: ({ n, slow }) =>
      slow ? new Promise((resolve) => setTimeout(resolve, 2, { n })) : { n },
    text: ({ length }) => ({ text: "x".repeat(Number(length)) }),

    /** Sends notifications as fast as it may, until it is cancelled. */
    async chatter(_, context) {
      while (!context.signal.aborted) {
        await context.notify("notifications/message", {
          level: "debug",
          data: "chatter",
        });
      }
      return {};
    },

    /** Is the host of a flood on stderr, which goes on to its own stderr. */
    async host({ size }) {
      await using client = await connect(UNRULY_SERVER);
      await client.request("flood", { kind: "stderr", size });
      return {};
    },
  },
});
