// Programs that were written against a release keep working, and type-check.
//
// Each folder of fixtures/released/ is named for a released commit. A program
// there asserts its own results, and its first line is the command that runs
// it. When one fails, fix the library: never edit the program.

import { assert, assertEquals } from "@std/assert";
import {
  path,
  posixTest,
  processTest,
  request,
  script,
  startServer,
  stdFlags,
  stdoutOf,
  until,
} from "./helpers.ts";

const PROGRAMS = {
  "3cbccdf": [
    "client",
    "config",
    "double",
    "framing",
    "handler_interface",
    "handler_types",
    "include_context",
    "names",
    "sdk",
    "server",
  ],
  "4603b09": ["client", "config", "handler_types", "names", "tools"],
};

/** The command of a program, with the permissions that its first line names. */
function released(program: string, ...args: string[]) {
  const file = `tests/fixtures/released/${program}.ts`;
  const line = /^\/\/ deno run (.*)/.exec(Deno.readTextFileSync(path(file)));
  assert(line, `${file} does not start with its command`);
  const permissions = line[1].split(" ").filter((word) => word[0] === "-");
  return script(file, args, ["--check", ...stdFlags(), ...permissions]);
}

for (const [release, programs] of Object.entries(PROGRAMS)) {
  for (const program of programs) {
    processTest(
      `${program}.ts, written against ${release}, works`,
      async () => {
        await stdoutOf(released(`${release}/${program}`));
      },
    );
  }
}

for (const api of ["Deno.addSignalListener", "process.on"]) {
  for (const when of ["before", "after"]) {
    posixTest(
      `a server keeps SIGHUP and SIGINT with ${api} ${when} serve, as in 3cbccdf`,
      "signals",
      async () => {
        for (const signal of ["SIGHUP", "SIGINT"] as const) {
          const server = startServer(
            released("3cbccdf/reloading_server", signal, api, when),
          );
          const reloads = async () => {
            const response = await server.ask(request(1, "reloads"));
            assert(response?.result, `The server ended at ${signal}`);
            return response.result.reloads;
          };
          try {
            assertEquals(await reloads(), 0);
            for (const count of [1, 2]) {
              server.child.kill(signal);
              await until(async () => await reloads() === count);
            }
            assertEquals(await reloads(), 2);
          } finally {
            await Promise.all([server.end(), server.rest(), server.stderr]);
            await server.child.status;
          }
          assertEquals((await server.child.status).code, 0);
          assertEquals(await server.stderr, "closed\n");
        }
      },
    );
  }
}
