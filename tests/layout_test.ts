// The shape of the library: what each file may import, and what it may name.

import { assert, assertEquals } from "@std/assert";
import { posix } from "node:path";
import { filesIn, path, processTest } from "./helpers.ts";

/** The folders of internal/, and the others that each may import from. */
const FOLDERS: Record<string, string[]> = {
  util: [],
  wire: ["util"],
  process: ["util", "wire"],
  stdio: ["util", "wire"],
  mcp: ["util", "wire"],
  client: ["util", "wire", "process", "mcp"],
  server: ["util", "wire", "stdio", "mcp"],
};
/** All that internal/ may take from the root. */
const CONNECTION_TYPE =
  'import type { Connection } from "../../connection.ts";';

const library = () =>
  [...filesIn("", false), ...filesIn("internal/")]
    .filter((name) => name.endsWith(".ts"));

const codeOf = (file: string) =>
  Deno.readTextFileSync(path(file)).replace(/\/\*[^]*?\*\/|\/\/ .*/g, "");

/** What a file imports or re-exports. Types of `node:` load nothing. */
function importsOf(file: string) {
  const statements = /^(?:import|export) (?:[^;]*? from )?"([^"]+)";$/gm;
  return [...codeOf(file).matchAll(statements)]
    .filter(([all]) => !/^import type .*"node:/.test(all))
    .filter(([all]) => all !== CONNECTION_TYPE)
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

processTest(
  "each folder imports only from those below it, with no cycle",
  () => {
    for (const file of filesIn("internal/")) {
      const [, own] = file.split("/");
      const allowed = [own, ...FOLDERS[own]].map((name) => `internal/${name}`);
      for (const target of importsOf(file)) {
        assert(
          allowed.includes(posix.dirname(target)),
          `${file} imports ${target}`,
        );
      }
    }
    reachedFrom("guard.ts", [], reachedFrom("mod.ts"));
  },
);

processTest("the library imports only itself, and all of itself", () => {
  const reached = reachedFrom("guard.ts", [], reachedFrom("mod.ts"));
  assertEquals([...reached].sort(), library().sort());
});

processTest("the connection knows no role and no revision", () => {
  for (const file of reachedFrom("connection.ts")) {
    const words = /client|server|modern|legacy|\d{4}-\d\d-\d\d/i;
    const found = words.exec(codeOf(file));
    assertEquals(found?.[0], undefined, `${file} has ${found}`);
  }
});

processTest(
  "the framer, the connection and the MCP files do not name Deno",
  () => {
    const isMcp = (file: string) => /\/(mcp|client|server)\//.test(file);
    const portable = new Set<string>();
    for (const file of ["connection.ts", ...library().filter(isMcp)]) {
      reachedFrom(file, [], portable);
    }
    assert(
      portable.has("framing.ts") &&
        portable.has("internal/mcp/input_rounds.ts"),
    );
    // Errors go to stderr by default. Its writer asks which runtime it is on.
    portable.delete("internal/util/stderr.ts");
    for (const file of portable) {
      assert(!/\bDeno\b/.test(codeOf(file)), `${file} names Deno`);
    }
  },
);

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
