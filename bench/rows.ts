// What the benchmark measures: its workloads, and the rows made from them.

import { mean, median } from "./figures.ts";

/** What one turn of a workload measured. */
export interface Turn {
  time: number;
  p99?: number;
  memory?: number;
}

/** A workload of contestants/measure.mjs. */
export interface Workload {
  name: string;
  /** How many turns a round has, with those that only warm up. */
  turns: number;
}

/** One figure that every contestant gets. */
export interface Row {
  /** Its name for `--rows`. */
  key: string;
  heading: string;
  unit: string;
  /** The workloads that must run for it. It is made from the last one. */
  workloads: string[];
  /** A round's figure, from that round's turns. */
  figure(turns: Turn[]): number;
}

/** The workloads in order. Each inner list runs in fresh processes. */
export const STAGES: Workload[][] = [
  [
    { name: "pipelined64", turns: 9 },
    { name: "sequential", turns: 6 },
    { name: "pipelined1000", turns: 3 },
    { name: "launch", turns: 4 },
    { name: "text", turns: 6 },
    { name: "source", turns: 6 },
    { name: "image", turns: 5 },
    // Last, since an SDK client that has a list does more work for a call.
    { name: "list", turns: 6 },
  ],
  [{ name: "large", turns: 7 }],
];

/** The median of the turns that follow the warm-up. */
function after(warmUps: number, member: keyof Turn = "time"): Row["figure"] {
  return (turns) =>
    median(turns.slice(warmUps).flatMap((turn) => turn[member] ?? []));
}

/** Rows about small messages. V8 needs some 20,000 calls to reach full speed. */
export const SMALL_ROWS: Row[] = [{
  key: "calls",
  heading: "Call, 64 in flight",
  unit: "µs",
  workloads: ["pipelined64"],
  figure: after(4),
}, {
  key: "calls1000",
  heading: "Call, 1,000 in flight",
  unit: "µs",
  workloads: ["pipelined64", "pipelined1000"],
  figure: after(1),
}, {
  key: "trip",
  heading: "Round trip",
  unit: "µs",
  workloads: ["pipelined64", "sequential"],
  figure: after(2),
}, {
  key: "p99",
  heading: "Round trip, p99",
  unit: "µs",
  workloads: ["pipelined64", "sequential"],
  figure: after(2, "p99"),
}, {
  key: "launch",
  heading: "Launch",
  unit: "ms",
  workloads: ["launch"],
  figure: after(1),
}, {
  key: "memory",
  heading: "Server's peak memory",
  unit: "MiB",
  workloads: ["pipelined64"],
  figure: (turns) => turns.at(-1)?.memory ?? NaN,
}];

/** Rows about large messages. */
export const LARGE_ROWS: Row[] = [{
  key: "list",
  heading: "200 KiB tool list",
  unit: "ms",
  workloads: ["list"],
  figure: after(2),
}, {
  key: "text",
  heading: "1 MiB of non-ASCII text",
  unit: "ms",
  workloads: ["text"],
  figure: after(2),
}, {
  key: "source",
  heading: "1 MiB of source code",
  unit: "ms",
  workloads: ["source"],
  figure: after(2),
}, {
  key: "image",
  heading: "2 MiB image",
  unit: "ms",
  workloads: ["image"],
  figure: after(2),
}, {
  key: "first",
  heading: "8 MiB, first three",
  unit: "ms",
  workloads: ["large"],
  figure: (turns) => mean(turns.slice(0, 3).map(({ time }) => time)),
}, {
  key: "large",
  heading: "8 MiB, warm",
  unit: "ms",
  workloads: ["large"],
  figure: after(4),
}];
