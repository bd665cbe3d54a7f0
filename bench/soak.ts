// `deno task soak`: a million requests with random cancellations and timeouts,
// 200 kills of the server under load, and 500 rounds of connect and close. It
// reads /proc, so it needs Linux. It stops by itself within 20 minutes.

import { fileURLToPath } from "node:url";
import {
  type Client,
  connect,
  ConnectionClosedError,
  launch,
  serve,
} from "../mod.ts";
import { printTable } from "./figures.ts";

const TIME_LIMIT = 20 * 60_000;
const MIB = 1024 * 1024;
/** How much may be gained in a phase's second half. V8 sizes up in the first. */
const SLACK: Gauges = { heap: MIB, rss: 16 * MIB, descriptors: 0 };

interface Gauges {
  heap: number;
  rss: number;
  descriptors: number;
}

function expect(condition: boolean, problem: string): void {
  if (!condition) throw new Error(problem);
}

function gauges(): Gauges {
  Reflect.get(globalThis, "gc")();
  const { heapUsed: heap, rss } = Deno.memoryUsage();
  return {
    heap,
    rss,
    descriptors: [...Deno.readDirSync("/proc/self/fd")].length,
  };
}

function runServer(): void {
  serve({
    info: { name: "soak", version: "1.0.0" },
    handlers: {
      gauges,
      echo: ({ n, slow }) =>
        slow ? new Promise((resolve) => setTimeout(resolve, 2, { n })) : { n },
    },
  });
}

let seed = 20260728;
const random = (): number => (seed = seed * 48271 % 2147483647) / 2147483647;

const tally = { sent: 0, answered: 0, cancelled: 0, timedOut: 0, lost: 0 };
const rows: string[][] = [];
const faults: string[] = [];
let pid = 0;

function open(): Promise<Client> {
  /** The requests of the current process that were sent and may be answered. */
  const answerable = new Set<number>();
  return connect(() => {
    answerable.clear();
    const server = launch({
      command: Deno.execPath(),
      args: [
        "run",
        "-A",
        "--v8-flags=--expose-gc",
        fileURLToPath(import.meta.url),
        "--serve",
      ],
    });
    pid = server.pid;
    return server;
  }, {
    onError(error): void {
      // A kill may cut the last line short.
      if (!/SIGKILL|not JSON/.test(error.message)) faults.push(error.message);
    },
    tap(direction, line): void {
      const id = Number(/^\{"jsonrpc":"2.0","id":(\d+),/.exec(line)?.[1]);
      if (direction === "out" && id) answerable.add(id);
      else if (id && !answerable.delete(id)) faults.push(`Doubled: ${line}`);
      // Cancelled requests get no answer, so the set is trimmed by age.
      if (direction === "out" && id) answerable.delete(id - 20_000);
    },
  });
}

/** Makes one request, and checks that it ends in a way that it may. */
async function call(client: Client, mayDie: boolean): Promise<void> {
  const n = tally.sent++;
  const fate = random();
  const controller = new AbortController();
  const timeout = fate < 0.05 ? 1 : 60_000;
  const answer = client.request("echo", { n, slow: random() < 0.1 }, {
    signal: controller.signal,
    timeout,
  });
  if (fate > 0.95) setTimeout(() => controller.abort(), random() * 3);
  try {
    expect((await answer).n === n, `Wrong answer to ${n}`);
    tally.answered++;
  } catch (error) {
    if (error === controller.signal.reason) tally.cancelled++;
    else if (timeout === 1 && (error as Error).name === "TimeoutError") {
      tally.timedOut++;
    } else if (mayDie && error instanceof ConnectionClosedError) tally.lost++;
    else throw error;
  }
}

/** Runs `step` ten times, and compares the gauges halfway and at the end. */
async function phase(
  name: string,
  step: () => Promise<void>,
  sides: Record<string, () => Gauges | Promise<Gauges>>,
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
    const [side, before] = [Object.keys(sides)[index], halfway[index]];
    const span = (key: keyof Gauges, unit = 1): string =>
      [before, last].map((each) => (each[key] / unit).toFixed(unit > 1 ? 1 : 0))
        .join(" to ");
    rows.push([
      `${name}, ${side}`,
      span("heap", MIB),
      span("rss", MIB),
      span("descriptors"),
    ]);
    for (const key of ["heap", "rss", "descriptors"] as const) {
      if (last[key] > before[key] + SLACK[key]) {
        faults.push(`${name}: the ${side}'s ${key} grew`);
      }
    }
  }
}

const times = (
  count: number,
  action: () => Promise<unknown>,
): Promise<unknown> => Promise.all(Array.from({ length: count }, action));

async function soak(): Promise<void> {
  const client = await open();
  await phase("1,000,000 requests", async () => {
    await times(100, async () => {
      for (let n = 0; n < 1000; n++) await call(client, false);
    });
  }, { client: gauges, server: () => client.request<Gauges>("gauges") });

  await phase("200 kills", async () => {
    for (let kill = 0; kill < 20; kill++) {
      let loaded = true;
      const load = times(50, async () => {
        while (loaded) await call(client, true);
      });
      await new Promise((resolve) => setTimeout(resolve, 5 + random() * 20));
      Deno.kill(pid, "SIGKILL");
      await client.request("echo").catch(() => {});
      // The load goes on through the relaunch.
      for (const killed = pid; pid === killed;) await call(client, true);
      await client.request("echo");
      loaded = false;
      await load;
    }
  }, { client: gauges });
  await client.close();

  await phase("500 connects", async () => {
    for (let round = 0; round < 50; round++) {
      await using client = await open();
      await call(client, false);
    }
  }, { client: gauges });

  const { sent, ...ends } = tally;
  const children = [...Deno.readDirSync("/proc/self/task")]
    .map(({ name }) =>
      Deno.readTextFileSync(`/proc/self/task/${name}/children`)
    ).join("");
  printTable([
    "From halfway to the end",
    "Heap (MiB)",
    "RSS (MiB)",
    "Descriptors",
  ], rows);
  console.log(tally, `in ${Math.round(performance.now() / 1000)} s`);
  expect(
    Object.values(ends).reduce((a, b) => a + b) === sent,
    "Unsettled requests",
  );
  expect(children === "", `Leftover processes: ${children}`);
  expect(faults.length === 0, faults.slice(0, 10).join("\n"));
  console.log(
    "No wrong, doubled or unsettled answer, and no leftover process.",
  );
}

if (Deno.args[0] === "--serve") runServer();
else {
  const limit = setTimeout(() => {
    console.error("The soak passed its time limit: something has not settled.");
    Deno.exit(1);
  }, TIME_LIMIT);
  await soak().finally(() => clearTimeout(limit));
}
