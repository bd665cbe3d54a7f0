// A long call with progress, which Ctrl-C cancels. This file is both ends.
// deno run --allow-run --allow-env examples/progress.ts [LIMIT]

import { connect, serve } from "../mod.ts";

function isPrime(n: number): boolean {
  for (let d = 2; d * d <= n; d++) if (n % d === 0) return false;
  return n > 1;
}

function runServer(): void {
  serve({
    info: { name: "primes", version: "1.0.0" },
    handlers: {
      async "primes/count"({ limit }, { progress, signal }): Promise<object> {
        const total = Number(limit);
        let count = 0;
        for (let n = 1; n <= total; n++) {
          if (isPrime(n)) count++;
          if (n % 500_000 !== 0) continue;
          progress({ progress: n, total });
          // Busy code must yield, or the cancellation can never be read.
          await new Promise((resolve) => setTimeout(resolve));
          signal.throwIfAborted();
        }
        return { count };
      },
    },
  });
}

async function runClient(limit: number): Promise<void> {
  const stop = new AbortController();
  Deno.addSignalListener("SIGINT", () => stop.abort());
  await using client = await connect({
    command: Deno.execPath(),
    args: ["run", import.meta.url, "--serve"],
  });
  try {
    const { count } = await client.request("primes/count", { limit }, {
      signal: stop.signal,
      timeout: Infinity,
      onProgress: ({ progress, total }) =>
        console.log(`${progress} of ${total}`),
    });
    console.log(`There are ${count} primes up to ${limit}`);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    console.log("Cancelled");
  }
}

if (Deno.args[0] === "--serve") runServer();
else await runClient(Number(Deno.args[0] ?? 20_000_000));
