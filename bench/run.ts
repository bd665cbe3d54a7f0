// `deno task bench`: calls between two processes, for each contestant, round
// after round. Then growth, then the decoder alone. docs/performance.md has the
// method.

import { resolve } from "node:path";
import { parseArgs } from "node:util";
import {
  checkNode,
  installPeers,
  isPeer,
  listContestants,
} from "./contestants.ts";
import { measureDecoder } from "./decoder.ts";
import { measureGrowth } from "./growth.ts";
import { type Entrant, playRound } from "./round.ts";
import { LARGE_ROWS, type Row, SMALL_ROWS, STAGES } from "./rows.ts";
import { printFigures, printRatios } from "./tables.ts";

const ROWS = [...SMALL_ROWS, ...LARGE_ROWS];
const ROW_KEYS = ROWS.map(({ key }) => key);
const ALL_KEYS = [...ROW_KEYS, "growth", "decoder"];

const USAGE = `Usage: deno task bench [OPTIONS]

  --only REGEXP  The contestants whose names match, such as 'mcp-stdio|Floor'
  --rows A,B     Any of: ${ALL_KEYS.join(", ")}
  --rounds N     How many rounds to run (default: 4)
  --node PATH    The Node 24 to use (default: the node on PATH)`;

interface Options {
  only: RegExp;
  keys: string[];
  rounds: number;
  node: string;
}

function parseOptions(args: string[]): Options | undefined {
  const { values } = parseArgs({
    args,
    options: {
      only: { type: "string" },
      rows: { type: "string" },
      rounds: { type: "string", default: "4" },
      node: { type: "string", default: "node" },
      help: { type: "boolean" },
    },
  });
  if (values.help) return undefined;
  const keys = values.rows?.split(",") ??
    (values.only === undefined ? ALL_KEYS : ROW_KEYS);
  const unknown = keys.find((key) => !ALL_KEYS.includes(key));
  if (unknown !== undefined) {
    throw new Error(`No row is named "${unknown}": use ${ALL_KEYS.join(", ")}`);
  }
  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) {
    throw new Error(`--rounds needs a positive integer: "${values.rounds}"`);
  }
  // The contestants run in other folders, so a relative path would not do.
  const node = values.node.includes("/") ? resolve(values.node) : values.node;
  return { only: new RegExp(values.only ?? ""), keys, rounds, node };
}

/** Runs the rounds with the peers installed in `folder`, and prints tables. */
async function compare(
  rows: Row[],
  { only, rounds, node }: Options,
  folder: string,
): Promise<void> {
  const entrants: Entrant[] = listContestants(folder, node)
    .filter(({ name }) => only.test(name))
    .map((contestant) => ({ ...contestant, rounds: [], left: new Map() }));
  if (entrants.length === 0) throw new Error(`No contestant matches ${only}`);

  const versions = [`Deno ${Deno.version.deno}`];
  if (entrants.some(({ runtime }) => runtime[0] === node)) {
    versions.push(`Node ${await checkNode(node)}`);
  }
  if (entrants.some(isPeer)) versions.push(...await installPeers(folder));

  const needed = rows.flatMap(({ workloads }) => workloads);
  const stages = STAGES
    .map((stage) => stage.filter(({ name }) => needed.includes(name)))
    .filter((stage) => stage.length > 0);
  for (let round = 1; round <= rounds; round++) {
    await playRound(entrants, stages, `Round ${round} of ${rounds}`);
  }

  const cores = navigator.hardwareConcurrency;
  console.log(`${versions.join(", ")}; ${Deno.build.target}, ${cores} cores\n`);
  printRatios(entrants, rows);
  for (const table of [SMALL_ROWS, LARGE_ROWS]) {
    printFigures(entrants, table.filter((row) => rows.includes(row)));
  }
}

async function main(): Promise<void> {
  const options = parseOptions(Deno.args);
  if (!options) return console.log(USAGE);
  const rows = ROWS.filter(({ key }) => options.keys.includes(key));
  if (rows.length > 0) {
    const folder = await Deno.makeTempDir({ prefix: "mcp-stdio-bench-" });
    await compare(rows, options, folder)
      .finally(() => Deno.remove(folder, { recursive: true }));
  }
  if (options.keys.includes("growth")) await measureGrowth();
  if (options.keys.includes("decoder")) await measureDecoder();
}

await main();
