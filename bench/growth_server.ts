// The server for the growth of subscriptions. `touch` sends an update for each
// of its URIs.

import "../guard.ts";
import { serve } from "../server.ts";

serve({
  info: { name: "bench", version: "1.0.0" },
  capabilities: { resources: { subscribe: true } },
  handlers: {
    async touch({ uris }: { uris: string[] }, { notify }) {
      for (const uri of uris) {
        await notify("notifications/resources/updated", { uri });
      }
      return {};
    },
  },
});
