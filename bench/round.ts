// One round of the benchmark: fresh processes for every contestant, which then
// take short turns at each workload.
//
// A shared machine changes its speed from one second to the next. With short
// turns, every contestant meets the same changes.

import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";

type Figures = Record<string, number | null>;

/** A pair of programs, and the figures that it has given. */
export interface Entrant {
  name: string;
  /** The path of its two programs, before `_client.mjs` or `_server.mjs`. */
  stem: string;
  runtime: "deno" | "node";
  samples: Figures[];
}

/**
 * The workloads of contestants/measure.mjs, with the turns that warm up and
 * those that count. V8 takes some 20,000 calls to reach its full speed.
 */
const WORKLOADS: [name: string, warmUps: number, turns: number][] = [
  ["pipelined64", 3, 10],
  ["memory", 0, 1],
  ["sequential", 2, 10],
  ["pipelined1000", 1, 4],
  ["large", 1, 8],
  ["launch", 1, 6],
];
/** An entrant that has a figure sits out the rest after this many ms. */
const TIME_PER_WORKLOAD = 15_000;

class Player implements AsyncDisposable {
  readonly entrant: Entrant;
  readonly #child: Deno.ChildProcess;
  readonly #input: WritableStreamDefaultWriter<Uint8Array>;
  readonly #lines: AsyncIterator<string>;
  readonly #stderr: Promise<string>;

  constructor(entrant: Entrant) {
    const { stem, runtime } = this.entrant = entrant;
    const [program, ...flags] = runtime === "deno"
      ? [Deno.execPath(), "run", "-A"]
      : ["node"];
    const server = [program, ...flags, `${stem}_server.mjs`];
    this.#child = new Deno.Command(program, {
      args: [...flags, `${stem}_client.mjs`, ...server],
      cwd: dirname(stem),
      stdin: "piped",
      stdout: "piped",
      stderr: "piped", // Under load the SDK prints hundreds of warnings.
    }).spawn();
    this.#stderr = new Response(this.#child.stderr).text();
    this.#input = this.#child.stdin.getWriter();
    const input = Readable.from(this.#child.stdout);
    this.#lines = createInterface({ input })[Symbol.asyncIterator]();
  }

  async play(workload: string): Promise<Figures> {
    await this.#input.write(new TextEncoder().encode(`${workload}\n`));
    const { done, value } = await this.#lines.next();
    if (!done) return JSON.parse(value);
    throw new Error(`${this.entrant.name} failed:\n${await this.#stderr}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#input.close();
    await this.#child.status;
  }
}

/** Adds one round's figures to each entrant's samples. */
export async function playRound(
  entrants: Entrant[],
  title: string,
): Promise<void> {
  await using stack = new AsyncDisposableStack();
  const players = entrants.map((entrant) => stack.use(new Player(entrant)));
  for (const [workload, warmUps, turns] of WORKLOADS) {
    console.error(`${title}: ${workload}`);
    const spent = new Map<Player, number>();
    for (let turn = -warmUps; turn < turns; turn++) {
      // No contestant always follows the same one, and meets its leftovers.
      players.reverse();
      for (const player of players) {
        const before = spent.get(player) ?? 0;
        if (turn > 0 && before > TIME_PER_WORKLOAD) continue;
        const start = performance.now();
        const figures = await player.play(workload);
        spent.set(player, before + performance.now() - start);
        if (turn >= 0) player.entrant.samples.push(figures);
      }
    }
  }
}
