// How the time of a load grows when the load grows tenfold.

import { formatRatios, median, printTable } from "./figures.ts";
import { type Load, LOADS } from "./growth_loads.ts";

/** Measures each load, and prints a table. */
export async function measureGrowth(loads: Load[], rounds = 7): Promise<void> {
  const rows: string[][] = [];
  for (const { heading, prepare } of loads) {
    console.error(`Growth: ${heading}`);
    await using stack = new AsyncDisposableStack();
    const time = await prepare(stack);
    const smalls: number[] = [];
    const larges: number[] = [];
    for (let round = 0; round < rounds; round++) {
      // Ten small loads make as much garbage as one large one, so both sides
      // of the ratio pay for its collection.
      let sum = 0;
      for (let n = 0; n < 10; n++) sum += await time(1);
      smalls.push(sum / 10);
      larges.push(await time(10));
    }
    const ratios = larges.map((tenfold, round) => tenfold / smalls[round]);
    rows.push([
      heading,
      median(smalls).toFixed(1),
      median(larges).toFixed(1),
      formatRatios(ratios, 1),
    ]);
  }
  printTable(["Growth", "Small (ms)", "Tenfold (ms)", "Ratio"], rows);
}

if (import.meta.main) await measureGrowth(LOADS);
