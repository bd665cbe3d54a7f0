// Finds the processes that a program started, with `ps`, and signals them.

import { isWindows } from "../../internal/util/platform.ts";

export interface Process {
  pid: number;
  parent: number;
  group: number;
  name: string;
}

/**
 * The live processes in a group or among `known`, and their descendants.
 * Returns nothing where there is no `ps`.
 */
export async function listTree(
  group: number,
  known: Process[],
): Promise<Process[] | undefined> {
  if (isWindows()) return undefined;
  const columns = ["pid", "ppid", "pgid", "stat", "comm"]
    .flatMap((column) => ["-o", `${column}=`]);
  const listing = await outputOf("ps", ["-A", ...columns]);
  if (!listing) return undefined;
  const all = listing.trim().split("\n")
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , , state]) => state && !state.startsWith("Z"))
    .map(([pid, parent, group, , ...name]): Process => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      name: name.join(" "),
    }));
  const tree = all.filter((each) =>
    each.group === group || known.some(({ pid }) => pid === each.pid)
  );
  for (const { pid } of tree) {
    tree.push(
      ...all.filter((each) => each.parent === pid && !tree.includes(each)),
    );
  }
  return tree;
}

/**
 * Kills each process that has `variable`, as NAME=VALUE, in its environment.
 * That finds those that left their group and lost their parent, on Linux only.
 */
export async function killMarked(variable: string): Promise<void> {
  if (Deno.build.os !== "linux") return;
  const script = 'grep -lsF "$1" /proc/[0-9]*/environ';
  const files = await outputOf("/bin/sh", ["-c", script, "sh", variable]);
  signalEach((files.match(/\d+/g) ?? []).map(Number), "SIGKILL");
}

/** What a program prints. It is empty if the program cannot be run. */
async function outputOf(program: string, args: string[]): Promise<string> {
  try {
    const { stdout } = await new Deno.Command(program, { args }).output();
    return new TextDecoder().decode(stdout);
  } catch {
    return "";
  }
}

/** Signals each process, unless it has ended in the meantime. */
export function signalEach(pids: number[], signal: Deno.Signal): void {
  for (const pid of pids) {
    try {
      Deno.kill(pid, signal);
    } catch {
      // It is gone.
    }
  }
}
