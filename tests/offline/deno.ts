// Runs a deno subcommand with the real @std packages where they resolve, and
// otherwise with the stand-ins in this folder. NO_JSR=1 picks the stand-ins
// without trying the network, and STD_IMPORT_MAP names any other import map.
// Tests pass the choice on to the programs that they start.

import { fileURLToPath } from "node:url";

async function reachesJsr(): Promise<boolean> {
  const { success } = await new Deno.Command(Deno.execPath(), {
    args: [
      "eval",
      ["assert", "jsonc", "streams"].map((n) => `import "@std/${n}";`).join(""),
    ],
    signal: AbortSignal.timeout(60_000),
  }).output();
  return success;
}

let map = Deno.env.get("STD_IMPORT_MAP");
if (!map && (Deno.env.get("NO_JSR") === "1" || !await reachesJsr())) {
  map = fileURLToPath(import.meta.resolve("./import_map.json"));
  console.error("Without JSR: tests/offline/ stands in for the @std packages.");
}

const [subcommand, ...args] = Deno.args;
const { code } = await new Deno.Command(Deno.execPath(), {
  args: [subcommand, ...(map ? ["--import-map", map] : []), ...args],
  env: map ? { STD_IMPORT_MAP: map } : {},
}).spawn().status;
Deno.exit(code);
