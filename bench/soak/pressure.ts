// The soak's phase of floods and slow readers, against each side in turn.
//
// The connections last for the whole phase, so whatever they keep adds up.

import { setTimeout as delay } from "node:timers/promises";
import {
  type Client,
  type Command,
  connect,
  ConnectionClosedError,
} from "../../mod.ts";
import { SERVER, UNRULY_SERVER } from "./commands.ts";
import { expect, type Gauges, gauges, MIB, runPhase, SLACK } from "./gauges.ts";

/** How long each flood lasts, in ms. */
const FLOOD = 250;
/** How many bytes go to a stalled stderr: more than its backlog holds. */
const STDERR_FLOOD = 24 * MIB;
/** How many messages of 1 MiB go to a slow reader: more than a queue holds. */
const BACKLOG = 48;
/** The allocator may keep or return the pages of a queue that was full. */
const RSS_SLACK = 96 * MIB;

/** How often each kind of pressure was felt. None may stay at 0. */
const seen = {
  junkReports: 0,
  notifications: 0,
  stderrLines: 0,
  stalledWrites: 0,
  unsentRequests: 0,
  serverJunkReports: 0,
};

function connectUnruly(stderr: Command["stderr"]): Promise<Client> {
  return connect({ ...UNRULY_SERVER, stderr }, {
    restart: false,
    onError: () => seen.junkReports++,
    onNotification: () => seen.notifications++,
  });
}

/** A target for stderr that never finishes its first write. */
function stalledStream(): WritableStream<Uint8Array> {
  return new WritableStream({
    write(): Promise<void> {
      seen.stalledWrites++;
      return new Promise(() => {});
    },
  });
}

/** Sends more than a slow server can read before the requests time out. */
async function outpaceServer(client: Client): Promise<void> {
  await client.request("slow", { ms: 10 });
  const text = "x".repeat(MIB);
  const outcomes: Promise<unknown>[] = [];
  while (outcomes.length < BACKLOG) {
    const request = client.request("echo", { text }, { timeout: 2 * FLOOD });
    outcomes.push(request.catch((error) => error));
    await delay(0);
  }
  for (const outcome of await Promise.all(outcomes)) {
    if (!(outcome instanceof Error)) continue;
    const isRefusal = outcome.message.includes("limit");
    if (outcome.name !== "TimeoutError" && !isRefusal) throw outcome;
    seen.unsentRequests++;
  }
  await client.request("slow", { ms: 0 });
}

/** Closes a server that would flood for a minute, and does not see EOF. */
async function closeDuringFlood(): Promise<void> {
  const flooding = Promise.withResolvers<void>();
  const client = await connect({ ...UNRULY_SERVER, gracePeriod: 50 }, {
    onError: () => flooding.resolve(),
  });
  const outcome = client.request("flood", { kind: "junk", ms: 60_000 })
    .catch((error) => error);
  await flooding.promise;
  await client.close();
  expect(
    await outcome instanceof ConnectionClosedError,
    "A request outlived close()",
  );
}

/** Our server, with pipes that the soak controls. Nobody reads its stderr. */
class PressedServer implements AsyncDisposable {
  readonly #child = new Deno.Command(SERVER.command, {
    args: SERVER.args,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  readonly #stdin = this.#child.stdin.getWriter();
  #readsSlowly = false;
  #chunks = 0;
  readonly #client = connect(() => ({
    readable: this.#child.stdout.pipeThrough(
      new TransformStream<Uint8Array, Uint8Array>({
        transform: async (chunk, controller): Promise<void> => {
          if (this.#readsSlowly && ++this.#chunks % 4 === 0) await delay(1);
          controller.enqueue(chunk);
        },
      }),
    ),
    writable: new WritableStream({
      write: (chunk) => this.#stdin.write(chunk),
      close: () => this.#stdin.close(),
    }),
  }), { restart: false, onError: () => seen.serverJunkReports++ });

  async gauges(): Promise<Gauges> {
    return await (await this.#client).request<Gauges>("gauges");
  }

  /** Writes copies of `line` past the client, which must be idle. */
  async flood(line: string): Promise<void> {
    const client = await this.#client;
    const copies = `${line}\n`.repeat(16_384 / (line.length + 1));
    const bytes = new TextEncoder().encode(copies);
    const end = performance.now() + FLOOD;
    while (performance.now() < end) await this.#stdin.write(bytes);
    await client.request("echo");
  }

  /** Asks for more than the server can queue, and reads it slowly. */
  async readSlowly(): Promise<void> {
    const client = await this.#client;
    this.#readsSlowly = true;
    await Promise.all(Array.from({ length: BACKLOG }, async () => {
      const { text } = await client.request<{ text: string }>("text", {
        length: MIB,
      });
      expect(text.length === MIB, "A slow reader got a wrong result");
    }));
    this.#readsSlowly = false;
  }

  /** Runs a handler that only stops once the server reads its cancellation. */
  async chatter(): Promise<void> {
    const client = await this.#client;
    await client.request("chatter", {}, { timeout: FLOOD }).catch((error) => {
      if (error.name !== "TimeoutError") throw error;
    });
    await client.request("echo");
  }

  /** Has the server pass a child's flood on to its own stalled stderr. */
  async hostFlood(): Promise<void> {
    const client = await this.#client;
    await client.request("host", { size: STDERR_FLOOD });
    const { ids } = await client.request("children");
    expect(ids === "", `The server has leftover processes: ${ids}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#client).close();
    const { code } = await this.#child.status;
    await this.#child.stderr.cancel();
    expect(code === 0, `The server exited with code ${code}`);
  }
}

/** Runs the phase, and returns how often each kind of pressure was felt. */
export async function soakUnderPressure(): Promise<typeof seen> {
  await using client = await connectUnruly(() => seen.stderrLines++);
  await using stalled = await connectUnruly(stalledStream());
  await using server = new PressedServer();
  await runPhase("Floods and slow readers", {
    async step(): Promise<void> {
      for (const kind of ["junk", "notifications", "stderr"]) {
        await client.request("flood", { kind, ms: FLOOD });
      }
      await stalled.request("flood", { kind: "stderr", size: STDERR_FLOOD });
      await outpaceServer(client);
      await closeDuringFlood();

      await server.flood("not JSON");
      await server.flood('{"jsonrpc":"2.0","method":"notifications/flood"}');
      await server.chatter();
      await server.readSlowly();
      await server.hostFlood();
    },
    sides: { client: gauges, server: () => server.gauges() },
    slack: { ...SLACK, rss: RSS_SLACK },
  });
  for (const [name, count] of Object.entries(seen)) {
    expect(count > 0, `The phase of floods had no ${name}`);
  }
  return seen;
}
