// The seed of the property tests is fixed. FC_SEED chooses another, and FC_RUNS
// multiplies the number of cases.

import { permitted } from "./conditions.ts";

const setting = (name: string) => permitted ? Number(Deno.env.get(name)) : NaN;

/** The parameters of fast-check for `count` cases. */
export const runs = (count: number) => ({
  seed: setting("FC_SEED") || 20260728,
  numRuns: count * (setting("FC_RUNS") || 1),
});
