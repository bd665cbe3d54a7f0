// One round of the benchmark: fresh processes for every contestant, which then
// take short turns at each workload.
//
// A shared machine changes its speed from one second to the next. With short
// turns, every contestant meets the same changes.

import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { type Contestant, isPeer } from "./contestants.ts";
import type { Turn, Workload } from "./rows.ts";

/**
 * A peer leaves a workload for good after a turn of more than `ms` that also
 * took `times` as long as the quickest peer's. It cannot be the best, and would
 * take most of the run.
 */
const TOO_SLOW = { ms: 1000, times: 10 };

/** A contestant, and what it has measured so far. */
export interface Entrant extends Contestant {
  /** For each round, the turns of each workload. */
  rounds: Record<string, Turn[]>[];
  /** The workloads that it left for being too slow, each with its last turn. */
  left: Map<string, Turn>;
}

/** A contestant's running client, which has its own server. */
class Player implements AsyncDisposable {
  readonly entrant: Entrant;
  readonly #child: Deno.ChildProcess;
  readonly #input: WritableStreamDefaultWriter<Uint8Array>;
  readonly #lines: AsyncIterator<string>;
  readonly #stderr: Promise<string>;

  constructor(entrant: Entrant) {
    const { stem, runtime } = this.entrant = entrant;
    const [program, ...flags] = runtime;
    const server = [...runtime, `${stem}_server.mjs`];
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

  async play(workload: string): Promise<Turn> {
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

/** Adds one round to each entrant. Each stage runs in fresh processes. */
export async function playRound(
  entrants: Entrant[],
  stages: Workload[][],
  title: string,
): Promise<void> {
  for (const { rounds } of entrants) rounds.push({});
  for (const workloads of stages) {
    await using stack = new AsyncDisposableStack();
    const players = entrants.map((entrant) => stack.use(new Player(entrant)));
    // Nobody is timed while another process is still starting.
    await Promise.all(players.map((player) => player.play("connect")));
    for (const { name, turns } of workloads) {
      console.error(`${title}: ${name}`);
      for (let turn = 0; turn < turns; turn++) {
        // No contestant always follows the same one, and meets its leftovers.
        await playTurn(players.reverse(), name);
      }
    }
  }
}

async function playTurn(players: Player[], workload: string): Promise<void> {
  const peers: { entrant: Entrant; turn: Turn; elapsed: number }[] = [];
  for (const player of players) {
    const { entrant } = player;
    if (entrant.left.has(workload)) continue;
    const start = performance.now();
    const turn = await player.play(workload);
    const elapsed = performance.now() - start;
    (entrant.rounds.at(-1)![workload] ??= []).push(turn);
    if (isPeer(entrant)) peers.push({ entrant, turn, elapsed });
  }
  for (const { entrant, turn, elapsed } of peers) {
    const rivals = peers.filter((each) => each.entrant.group === entrant.group);
    const quickest = Math.min(...rivals.map((each) => each.elapsed));
    if (elapsed > Math.max(TOO_SLOW.ms, TOO_SLOW.times * quickest)) {
      entrant.left.set(workload, turn);
    }
  }
}
