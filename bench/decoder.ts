// Runs decoder_bench.ts, and prints its results as a table.

import { fileURLToPath } from "node:url";
import { run } from "./contestants.ts";
import { printTable } from "./figures.ts";

/** One entry in the output of `deno bench --json`. Times are nanoseconds. */
interface Bench {
  group: string;
  name: string;
  results: [{ ok: { avg: number } }];
}

export async function measureDecoder(): Promise<void> {
  console.error("The decoder alone");
  const file = fileURLToPath(import.meta.resolve("./decoder_bench.ts"));
  const output = await run([Deno.execPath(), "bench", "-A", "--json", file]);
  const benches: Bench[] = JSON.parse(output).benches;
  const groups = [...Map.groupBy(benches, ({ group }) => group)];
  printTable(
    ["Input", ...groups[0][1].map(({ name }) => `${name} (ms)`)],
    groups.map(([group, members]) => [
      group,
      ...members.map(({ results }) => (results[0].ok.avg / 1e6).toFixed(1)),
    ]),
  );
}
