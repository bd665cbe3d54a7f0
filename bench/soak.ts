// `deno task soak`: a million requests with random cancellations and timeouts,
// 200 kills of the server under load, 500 rounds of connect and close, and then
// floods and slow readers. It reads /proc, so it needs Linux. It stops by itself
// within 20 minutes.

import { type Client, connect, ConnectionClosedError, launch } from "../mod.ts";
import { SERVER } from "./soak/commands.ts";
import {
  children,
  expect,
  type Gauges,
  gauges,
  printGauges,
  problems,
  runPhase,
} from "./soak/gauges.ts";
import { soakUnderPressure } from "./soak/pressure.ts";

const TIME_LIMIT = 20 * 60_000;

let seed = 20260728;
const random = (): number => (seed = seed * 48271 % 2147483647) / 2147483647;

const tally = { sent: 0, resolved: 0, cancelled: 0, timedOut: 0, lost: 0 };
let pid = 0;
let tappedIds = 0;

function open(): Promise<Client> {
  /** The requests of the current process that may still get a response. */
  const awaited = new Set<number>();
  return connect(() => {
    awaited.clear();
    const server = launch(SERVER);
    pid = server.pid;
    return server;
  }, {
    onError(error): void {
      // A kill may cut the last line short.
      if (!/SIGKILL|not JSON/.test(error.message)) problems.push(error.message);
    },
    tap(direction, line): void {
      const id = Number(/^\{"jsonrpc":"2.0","id":(\d+),/.exec(line)?.[1]);
      if (id) tappedIds++;
      if (direction === "out" && id) awaited.add(id);
      else if (id && !awaited.delete(id)) problems.push(`Doubled: ${line}`);
      // Cancelled requests get no response, so the set is trimmed by age.
      if (direction === "out" && id) awaited.delete(id - 20_000);
    },
  });
}

/** Makes one request, and checks that it ends in a way that it may. */
async function call(client: Client, mayDie: boolean): Promise<void> {
  const n = tally.sent++;
  const fate = random();
  const controller = new AbortController();
  const timeout = fate < 0.05 ? 1 : 60_000;
  const result = client.request("echo", { n, slow: random() < 0.1 }, {
    signal: controller.signal,
    timeout,
  });
  if (fate > 0.95) setTimeout(() => controller.abort(), random() * 3);
  try {
    expect((await result).n === n, `Wrong result for ${n}`);
    tally.resolved++;
  } catch (error) {
    if (error === controller.signal.reason) tally.cancelled++;
    else if (timeout === 1 && (error as Error).name === "TimeoutError") {
      tally.timedOut++;
    } else if (mayDie && error instanceof ConnectionClosedError) tally.lost++;
    else throw error;
  }
}

const times = (
  count: number,
  action: () => Promise<unknown>,
): Promise<unknown> => Promise.all(Array.from({ length: count }, action));

async function killUnderLoad(client: Client): Promise<void> {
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

async function soak(): Promise<void> {
  const client = await open();
  await runPhase("1,000,000 requests", {
    async step(): Promise<void> {
      await times(100, async () => {
        for (let n = 0; n < 1000; n++) await call(client, false);
      });
    },
    sides: { client: gauges, server: () => client.request<Gauges>("gauges") },
  });
  await runPhase("200 kills", {
    async step(): Promise<void> {
      for (let kill = 0; kill < 20; kill++) await killUnderLoad(client);
    },
    sides: { client: gauges },
  });
  await client.close();

  await runPhase("500 connects", {
    async step(): Promise<void> {
      for (let round = 0; round < 50; round++) {
        await using client = await open();
        await call(client, false);
      }
    },
    sides: { client: gauges },
  });
  const pressure = await soakUnderPressure();

  printGauges();
  console.log(tally, pressure, `in ${Math.round(performance.now() / 1000)} s`);
  const { sent, ...ends } = tally;
  expect(
    Object.values(ends).reduce((a, b) => a + b) === sent,
    "Unsettled requests",
  );
  expect(tappedIds > tally.resolved, "The tap did not recognize the ids");
  expect(children() === "", `Leftover processes: ${children()}`);
  expect(problems.length === 0, problems.slice(0, 10).join("\n"));
  console.log(
    "No wrong, doubled or unsettled request, and no leftover process.",
  );
}

const limit = setTimeout(() => {
  console.error("The soak passed its time limit: something has not settled.");
  Deno.exit(1);
}, TIME_LIMIT);
await soak().finally(() => clearTimeout(limit));
