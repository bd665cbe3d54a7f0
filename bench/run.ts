// `deno task bench [--rounds N] [--only REGEXP]`: a tools/call echo between two
// processes, for each contestant, round after round. Then growth, then the
// decoder alone. The method is in docs/performance.md.

import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { median, printTable, quantile } from "./figures.ts";
import { measureGrowth } from "./growth.ts";
import { type Entrant, playRound } from "./round.ts";

const PEERS = {
  "@modelcontextprotocol/client": "2.6.0",
  "@modelcontextprotocol/server": "2.6.0",
  "@modelcontextprotocol/sdk": "1.32.3",
};

/** Each figure's key, its heading, and the most that ours may cost. */
const ROWS: [key: string, heading: string, atMost?: number][] = [
  ["pipelined64", "Call, 64 in flight (µs)", 0.33],
  ["roundTrip", "Round trip, median (µs)", 0.8],
  ["large", "Echo of 8 MiB (ms)", 0.7],
  ["launch", "Launch to first answer (ms)", 0.25],
  ["memory", "Server's peak memory (MiB)", 0.6],
  ["pipelined1000", "Call, 1,000 in flight (µs)"],
  ["p99", "Round trip, p99 (µs)"],
];

interface Contestant extends Entrant {
  group: "ours" | "peer" | "floor" | "our transport" | "their transport";
}

const here = (path: string): string =>
  fileURLToPath(new URL(path, import.meta.url));

async function run(command: string[], cwd?: string): Promise<string> {
  const [program, ...args] = command;
  const { success, stdout, stderr } = await new Deno.Command(program, {
    args,
    cwd,
  }).output();
  const decoder = new TextDecoder();
  if (success) return decoder.decode(stdout);
  throw new Error(`${command.join(" ")} failed:\n${decoder.decode(stderr)}`);
}

/** Node needs a node_modules folder, so the SDK's programs run from a copy. */
async function installPeers(folder: string): Promise<void> {
  for await (const { name } of Deno.readDir(here("contestants"))) {
    await Deno.copyFile(here(`contestants/${name}`), `${folder}/${name}`);
  }
  const manifest = JSON.stringify({ dependencies: PEERS });
  await Deno.writeTextFile(`${folder}/package.json`, manifest);
  await run([Deno.execPath(), "install"], folder);
}

function listContestants(folder: string, hasNode: boolean): Contestant[] {
  const list: Omit<Contestant, "samples">[] = [];
  const local = (name: string, group: Contestant["group"], file: string) =>
    list.push({
      name,
      group,
      stem: here(`contestants/${file}`),
      runtime: "deno",
    });
  const sdk = (name: string, group: Contestant["group"], file: string) => {
    const stem = `${folder}/${file}`;
    list.push({ name: `${name}, Deno`, group, stem, runtime: "deno" });
    if (hasNode) {
      list.push({ name: `${name}, Node`, group, stem, runtime: "node" });
    }
  };
  local("mcp-stdio", "ours", "ours");
  sdk("SDK 2.x", "peer", "sdk2");
  sdk("SDK 1.x", "peer", "sdk1");
  local("Floor", "floor", "floor");
  local("Our transport alone", "our transport", "ours_transport");
  sdk("SDK 2.x transport alone", "their transport", "sdk2_transport");
  return list.map((each) => ({ ...each, samples: [] }));
}

function printResults(contestants: Contestant[]): void {
  const values = ({ samples }: Contestant, key: string): number[] =>
    samples.flatMap((each) => each[key] ?? []);
  const best = (group: Contestant["group"], key: string): number =>
    Math.min(
      ...contestants.filter((each) => each.group === group)
        .map((each) => median(values(each, key))),
    );
  const ratio = (a: number, b: number): string =>
    Number.isFinite(a + b) ? (a / b).toFixed(2) : "-";
  const cell = (all: number[]): string => {
    if (all.length === 0) return "-";
    const half = (quantile(all, 0.75) - quantile(all, 0.25)) / 2;
    const middle = median(all);
    const digits = middle < 100 ? 1 : 0;
    return `${middle.toFixed(digits)} ±${Math.round(100 * half / middle)}%`;
  };

  printTable(
    ["Median ± half the IQR", ...ROWS.map(([, heading]) => heading)],
    contestants.map((each) => [
      each.name,
      ...ROWS.map(([key]) => cell(values(each, key))),
    ]),
  );
  printTable(
    ["Ratio", "To best peer", "Target", "To floor", "Transports alone"],
    ROWS.map(([key, heading, atMost]) => {
      const [ours, peer] = [best("ours", key), best("peer", key)];
      const verdict = ours / peer <= atMost! ? "met" : "missed";
      return [
        heading.replace(/ \(.*/, ""),
        ratio(ours, peer),
        atMost && Number.isFinite(ours + peer) ? `${atMost}, ${verdict}` : "-",
        ratio(ours, best("floor", key)),
        ratio(best("our transport", key), best("their transport", key)),
      ];
    }),
  );
  console.log("The SDK also validates payloads; mcp-stdio does not.\n");
}

const { values: flags } = parseArgs({
  args: Deno.args,
  options: {
    rounds: { type: "string", default: "4" },
    only: { type: "string" },
  },
});
const folder = await Deno.makeTempDir({ prefix: "mcp-stdio-bench-" });
try {
  const node = await run(["node", "--version"]).catch(() => "");
  console.log(
    `Deno ${Deno.version.deno}, Node ${node.trim() || "not found"}, ` +
      `${Deno.build.target}, ${navigator.hardwareConcurrency} cores\n`,
  );
  await installPeers(folder);
  const contestants = listContestants(folder, node !== "")
    .filter(({ name }) => new RegExp(flags.only ?? "").test(name));
  for (let round = 1; round <= Number(flags.rounds); round++) {
    await playRound(contestants, `Round ${round} of ${flags.rounds}`);
  }
  printResults(contestants);
} finally {
  await Deno.remove(folder, { recursive: true });
}
if (flags.only === undefined) {
  await measureGrowth();
  console.error("The decoder alone");
  console.log(
    await run([Deno.execPath(), "bench", "-A", here("decoder_bench.ts")]),
  );
}
