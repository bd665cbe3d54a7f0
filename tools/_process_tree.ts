// Finds the processes that a server started, with `ps`.

import { Buffer } from "node:buffer";

export interface Process {
  pid: number;
  parent: number;
  group: number;
  name: string;
}

/** Whether `ps` has worked, so that leftovers could be looked for. */
export let canListProcesses = false;

/** The live processes in a group or among `known`, and their descendants. */
export async function listTree(
  group: number,
  known: Process[],
): Promise<Process[]> {
  const args = ["pid", "ppid", "pgid", "stat", "comm"].flatMap((
    f,
  ) => ["-o", `${f}=`]);
  let listing;
  try {
    listing = await new Deno.Command("ps", { args: ["-A", ...args] }).output();
  } catch {
    return [];
  }
  canListProcesses ||= listing.success;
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
