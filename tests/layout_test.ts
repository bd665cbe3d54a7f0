// The shape of the library: which files there are, and what each may import.

import { assert, assertEquals } from "@std/assert";
import { posix } from "node:path";
import { path, processTest } from "./helpers.ts";

/** From the bottom up. A file may import from its own layer and those below. */
const LAYERS = {
  helpers: /^internal\/(wait|report)\.ts$/,
  message: /^internal\/message\.ts$/,
  framer: /^framing\.ts$/,
  jsonRpc: /^internal\/(wire|rpc)\w*\.ts$/,
  mcp: /^internal\/(mcp|client_\w+|server_\w+)\.ts$/,
  platform: /^internal\/(child_pipes|process_tree|stdio)\.ts$/,
  transport: /^(client|server)\.ts$/,
  entry: /^(mod|guard)\.ts$/,
};
const layerOf = (file: string) =>
  Object.values(LAYERS).findIndex((pattern) => pattern.test(file));

const list = (folder: string) =>
  [...Deno.readDirSync(path(folder))].map(({ name }) => folder + name)
    .filter((name) => name.endsWith(".ts")).sort();
const library = () => [...list(""), ...list("internal/")];

const codeOf = (file: string) =>
  Deno.readTextFileSync(path(file)).replace(/\/\*[^]*?\*\/|\/\/ .*/g, "");

/** What a file imports or re-exports. Types of `node:` load nothing. */
function importsOf(file: string) {
  const statements = /^(?:import|export) (?:[^;]*? from )?"([^"]+)";$/gm;
  return [...codeOf(file).matchAll(statements)]
    .filter(([all]) => !/^import type .*"node:/.test(all))
    .map(([, target]) => {
      assert(/^\.\.?\//.test(target), `${file} imports ${target}`);
      return posix.join(posix.dirname(file), target);
    });
}

function reachedFrom(
  file: string,
  trail: string[] = [],
  seen = new Set<string>(),
) {
  assert(!trail.includes(file), `A cycle: ${[...trail, file].join(" > ")}`);
  if (seen.has(file)) return seen;
  seen.add(file);
  for (const target of importsOf(file)) {
    reachedFrom(target, [...trail, file], seen);
  }
  return seen;
}

processTest("the root has five modules, and internal/ at most eighteen", () => {
  assertEquals(list(""), [
    "client.ts",
    "framing.ts",
    "guard.ts",
    "mod.ts",
    "server.ts",
  ]);
  assert(list("internal/").length <= 18);
});

processTest(
  "the library imports only itself, all of itself, with no cycle",
  () => {
    const reached = reachedFrom("guard.ts", [], reachedFrom("mod.ts"));
    assertEquals([...reached].sort(), library().sort());
  },
);

processTest(
  "no file imports from a layer above it, or from the other role",
  () => {
    const roleOf = (file: string) => /\b(client|server)/.exec(file)?.[1];
    for (const file of library()) {
      assert(layerOf(file) >= 0, `${file} is in no layer`);
      for (const target of importsOf(file)) {
        assert(layerOf(target) <= layerOf(file), `${file} imports ${target}`);
        if (!roleOf(target) || LAYERS.entry.test(file)) continue;
        assertEquals(roleOf(file), roleOf(target), `${file} imports ${target}`);
      }
    }
  },
);

processTest(
  "the framer and the JSON-RPC and MCP layers do not use Deno",
  () => {
    const { message, framer, jsonRpc, mcp } = LAYERS;
    for (const file of library()) {
      if (
        ![message, framer, jsonRpc, mcp].some((each) => each.test(file))
      ) continue;
      assert(!/\bDeno\b/.test(codeOf(file)), `${file} uses Deno`);
    }
  },
);

processTest("the JSON-RPC layer knows no role and no revision", () => {
  for (const file of library().filter((each) => LAYERS.jsonRpc.test(each))) {
    const found = /isServer|isClient|modern|legacy|\d{4}-\d\d-\d\d/i.exec(
      codeOf(file),
    );
    assertEquals(found?.[0], undefined, `${file} has ${found}`);
  }
});

processTest("nothing that guard.ts loads has a top-level await", () => {
  const files = [...reachedFrom("guard.ts")].map((file) => path(file));
  // Node's `require` refuses a module with one, wherever in it the await is.
  const code = `import { createRequire } from "node:module";
    for (const file of Deno.args) createRequire(file)(file);`;
  const { success, stderr } = new Deno.Command(Deno.execPath(), {
    args: ["eval", code, ...files],
  }).outputSync();
  assert(success, new TextDecoder().decode(stderr));
});
