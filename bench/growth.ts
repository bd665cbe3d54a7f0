// How the time of an echo grows when its load grows tenfold.

import { fileURLToPath } from "node:url";
import { type Client, connect } from "../client.ts";
import { formatRatios, median, printTable } from "./figures.ts";

const MIB = 1024 * 1024;
const ROUNDS = 7;

/** About `bytes` of JSON: chains of objects and arrays, 100 levels deep. */
function structured(bytes: number): unknown {
  const chain = '{"a":['.repeat(50) + "1" + "]}".repeat(50);
  const count = Math.round(bytes / (chain.length + 1));
  return JSON.parse(`[${Array(count).fill(chain)}]`);
}

/** Each load at a scale of 1 or 10: the values to echo, all at once. */
const LOADS: Record<string, (scale: number) => unknown[]> = {
  "ASCII, 1 to 10 MiB": (scale) => ["x".repeat(scale * MIB)],
  "Non-ASCII, 1 to 10 MiB": (scale) => ["é語🙂x".repeat(scale * MIB / 10)],
  "Structured, 1 to 10 MiB": (scale) => [structured(scale * MIB)],
  "In flight, 1,000 to 10,000": (scale) =>
    Array.from({ length: scale * 1000 }, (_, n) => String(n).padEnd(100, "x")),
};

async function time(client: Client, values: unknown[]): Promise<number> {
  const start = performance.now();
  const results = await Promise.all(
    values.map((text) =>
      client.request<{ content: { text: unknown }[] }>("tools/call", {
        name: "echo",
        arguments: { text },
      })
    ),
  );
  const elapsed = performance.now() - start;
  const echoed = results.map(({ content }) => content[0].text);
  if (JSON.stringify(echoed) !== JSON.stringify(values)) {
    throw new Error("Wrong result");
  }
  return elapsed;
}

/** Measures each load, and prints a table. */
export async function measureGrowth(): Promise<void> {
  const server = import.meta.resolve("./contestants/ours_server.mjs");
  const rows: string[][] = [];
  for (const [name, load] of Object.entries(LOADS)) {
    console.error(`Growth: ${name}`);
    await using client = await connect({
      command: Deno.execPath(),
      args: ["run", fileURLToPath(server)],
    });
    const [small, large] = [load(1), load(10)];
    const smalls: number[] = [];
    const larges: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      // Ten small echoes make as much garbage as one large one, so both sides
      // of the ratio pay for its collection.
      let sum = 0;
      for (let n = 0; n < 10; n++) sum += await time(client, small);
      smalls.push(sum / 10);
      larges.push(await time(client, large));
    }
    const ratios = larges.map((tenfold, round) => tenfold / smalls[round]);
    rows.push([
      name,
      median(smalls).toFixed(1),
      median(larges).toFixed(1),
      formatRatios(ratios, 1),
    ]);
  }
  printTable(["Growth", "Small (ms)", "Tenfold (ms)", "Ratio"], rows);
}

if (import.meta.main) await measureGrowth();
