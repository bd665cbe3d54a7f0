// `deno task bench`: calls between two processes, for each contestant, round
// after round. Then growth, then the decoder alone. docs/performance.md has the
// method.

import { resolve } from "node:path";
import { parseArgs } from "node:util";
import {
  checkNode,
  installCommit,
  installPeers,
  listContestants,
  needsInstall,
} from "./contestants.ts";
import { measureDecoder } from "./decoder.ts";
import { measureGrowth } from "./growth.ts";
import { LOADS } from "./growth_loads.ts";
import { type Entrant, playRound } from "./round.ts";
import { LARGE_ROWS, type Row, SMALL_ROWS, STAGES } from "./rows.ts";
import { printFigures, printRatios } from "./tables.ts";

const ROWS = [...SMALL_ROWS, ...LARGE_ROWS];
const ROW_KEYS = ROWS.map(({ key }) => key);
const LOAD_KEYS = LOADS.map(({ key }) => key);
const ALL_KEYS = [...ROW_KEYS, "growth", ...LOAD_KEYS, "decoder"];

const USAGE = `Usage: deno task bench [OPTIONS]

  --only REGEXP     The contestants whose names match, such as 'mcp-stdio|Floor'
  --against COMMIT  Adds ours on Deno as it was at that commit
  --rows A,B        Any of: ${ROW_KEYS.join(", ")};
                    growth, or its rows ${LOAD_KEYS.join(", ")};
                    decoder
  --rounds N        How many rounds to run (default: 4, and 7 for growth)
  --node PATH       The Node 24 to use (default: the node on PATH)`;

interface Options {
  only: RegExp;
  against?: string;
  keys: string[];
  rounds?: number;
  node: string;
}

function parseOptions(args: string[]): Options | undefined {
  const { values } = parseArgs({
    args,
    options: {
      only: { type: "string" },
      against: { type: "string" },
      rows: { type: "string" },
      rounds: { type: "string" },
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
  const rounds = values.rounds === undefined
    ? undefined
    : Number(values.rounds);
  if (rounds !== undefined && (!Number.isInteger(rounds) || rounds < 1)) {
    throw new Error(`--rounds needs a positive integer: "${values.rounds}"`);
  }
  // The contestants run in other folders, so a relative path would not do.
  const node = values.node.includes("/") ? resolve(values.node) : values.node;
  const only = new RegExp(values.only ?? "");
  return { only, against: values.against, keys, rounds, node };
}

/** Runs the rounds with what they need installed in `folder`, and prints tables. */
async function compare(
  rows: Row[],
  { only, against, rounds = 4, node }: Options,
  folder: string,
): Promise<void> {
  const peers = `${folder}/peers`;
  const contestants = listContestants(peers, node)
    .filter(({ name }) => only.test(name));
  if (contestants.length === 0) {
    throw new Error(`No contestant matches ${only}`);
  }
  if (against !== undefined) {
    contestants.push(await installCommit(against, `${folder}/commit`));
  }
  const entrants: Entrant[] = contestants
    .map((contestant) => ({ ...contestant, rounds: [], left: new Map() }));

  const versions = [`Deno ${Deno.version.deno}`];
  if (entrants.some(({ runtime }) => runtime[0] === node)) {
    versions.push(`Node ${await checkNode(node)}`);
  }
  if (entrants.some(needsInstall)) versions.push(...await installPeers(peers));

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
  const { keys, rounds } = options;
  const rows = ROWS.filter(({ key }) => keys.includes(key));
  if (rows.length > 0) {
    const folder = await Deno.makeTempDir({ prefix: "mcp-stdio-bench-" });
    await compare(rows, options, folder)
      .finally(() => Deno.remove(folder, { recursive: true }));
  }
  const loads = keys.includes("growth")
    ? LOADS
    : LOADS.filter(({ key }) => keys.includes(key));
  if (loads.length > 0) await measureGrowth(loads, rounds);
  if (keys.includes("decoder")) await measureDecoder();
}

await main();
