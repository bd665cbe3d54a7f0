// What the soak watches in a process, and the phases that compare it over time.

import { printTable } from "../figures.ts";

export const MIB = 1024 * 1024;
const TICK = 10;
/** A timer that is later than this, in ms, means a blocked event loop. */
const LONGEST_PAUSE = 1000;

/** What a process holds. `heap` includes the buffers outside V8's heap. */
interface Holdings {
  heap: number;
  rss: number;
  descriptors: number;
}

export interface Gauges extends Holdings {
  /** The longest time in ms between two ticks of a timer, since the last read. */
  pause: number;
}

/** How much a phase may gain in its second half. V8 sizes up in the first. */
export const SLACK: Holdings = { heap: MIB, rss: 16 * MIB, descriptors: 0 };

/** What has gone wrong so far. The soak fails at its end if there is any. */
export const problems: string[] = [];
const rows: string[][] = [];

export function expect(condition: boolean, problem: string): void {
  if (!condition) throw new Error(problem);
}

let lastTick = performance.now();
let longestPause = 0;

function tick(): void {
  longestPause = Math.max(longestPause, performance.now() - lastTick);
  lastTick = performance.now();
}
Deno.unrefTimer(setInterval(tick, TICK));

/** Reads this process's gauges, after a garbage collection. */
export function gauges(): Gauges {
  tick();
  const pause = longestPause;
  // The second collection waits for the first to free its buffers.
  for (let n = 0; n < 2; n++) Reflect.get(globalThis, "gc")();
  const { heapUsed, external, rss } = Deno.memoryUsage();
  const descriptors = [...Deno.readDirSync("/proc/self/fd")].length;
  longestPause = 0;
  lastTick = performance.now();
  return { heap: heapUsed + external, rss, descriptors, pause };
}

/** The ids of this process's children, or an empty string. */
export function children(): string {
  return [...Deno.readDirSync("/proc/self/task")]
    .map(({ name }) =>
      Deno.readTextFileSync(`/proc/self/task/${name}/children`)
    ).join("");
}

interface Phase {
  step(): Promise<void>;
  /** How to read the gauges of each process that is watched. */
  sides: Record<string, () => Gauges | Promise<Gauges>>;
  slack?: Holdings;
}

/** Runs `step` ten times, and compares the gauges halfway and at the end. */
export async function runPhase(
  name: string,
  { step, sides, slack = SLACK }: Phase,
): Promise<void> {
  const read = (): Promise<Gauges[]> =>
    Array.fromAsync(Object.values(sides), (side) => side());
  let halfway: Gauges[] = [];
  for (let tenth = 1; tenth <= 10; tenth++) {
    await step();
    console.error(`${name}: ${tenth}0%`);
    if (tenth === 5) halfway = await read();
  }
  for (const [index, last] of (await read()).entries()) {
    const title = `${name}, ${Object.keys(sides)[index]}`;
    const before = halfway[index];
    const span = (key: keyof Holdings, unit = 1): string =>
      [before, last].map((each) => (each[key] / unit).toFixed(unit > 1 ? 1 : 0))
        .join(" to ");
    const pause = Math.round(Math.max(before.pause, last.pause));
    rows.push([
      title,
      span("heap", MIB),
      span("rss", MIB),
      span("descriptors"),
      String(pause),
    ]);
    for (const key of ["heap", "rss", "descriptors"] as const) {
      if (last[key] > before[key] + slack[key]) {
        problems.push(`${title}: ${key} grew`);
      }
    }
    if (pause > LONGEST_PAUSE) {
      problems.push(`${title}: timers stopped for ${pause} ms`);
    }
  }
}

/** Prints the gauges of every phase so far. */
export function printGauges(): void {
  printTable([
    "From halfway to the end",
    "Heap (MiB)",
    "RSS (MiB)",
    "Descriptors",
    "Longest pause in the phase (ms)",
  ], rows);
}
