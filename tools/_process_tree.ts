// Finds the processes that a server started, with `ps`, and signals them.

import { Buffer } from "node:buffer";

export interface Process {
  pid: number;
  parent: number;
  group: number;
  name: string;
}

const isWindows = Deno.build.os === "windows";

/**
 * The live processes in a group or among `known`, and their descendants.
 * Returns nothing where there is no `ps`.
 */
export async function listTree(
  group: number,
  known: Process[],
): Promise<Process[] | undefined> {
  if (isWindows) return undefined;
  const columns = ["pid", "ppid", "pgid", "stat", "comm"]
    .flatMap((column) => ["-o", `${column}=`]);
  const listing = await tryToRun("ps", ["-A", ...columns]);
  if (!listing?.success) return undefined;
  const all = Buffer.from(listing.stdout).toString().trim().split("\n")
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

/** Signals a child, the group that it leads, and `others`. */
export async function signalTree(
  child: Deno.ChildProcess,
  isAlive: boolean,
  others: Process[],
  signal: Deno.Signal,
): Promise<void> {
  if (!isWindows) {
    for (const pid of [-child.pid, ...others.map(({ pid }) => pid)]) {
      trySignal(() => Deno.kill(pid, signal));
    }
  } else if (isAlive) {
    await tryToRun("taskkill", ["/PID", String(child.pid), "/T", "/F"]);
  }
  trySignal(() => child.kill(signal)); // This needs no unscoped --allow-run.
}

async function tryToRun(
  program: string,
  args: string[],
): Promise<Deno.CommandOutput | undefined> {
  try {
    return await new Deno.Command(program, { args }).output();
  } catch {
    return undefined;
  }
}

function trySignal(send: () => void): void {
  try {
    send();
  } catch {
    // The process ended in the meantime.
  }
}
