// The flags with which call and check take a server from a host's config file.

import type { Command } from "../mod.ts";
import { type Invocation, UsageError } from "./_cli.ts";

export const CONFIG_FLAGS = {
  config: { type: "string" },
  server: { type: "string" },
  input: { type: "string", multiple: true },
} as const;

export const CONFIG_HELP = `\
  --config FILE       A host's config file, in place of COMMAND
  --server NAME       The entry of that file to launch
  --input ID=VALUE    A value for \${input:ID} in that file; may be repeated`;

/** Returns the command after `--`, or else the entry that the flags name. */
export async function chooseServer(
  { config, server, input = [] }: Invocation<typeof CONFIG_FLAGS>["flags"],
  command: Command | undefined,
): Promise<Command> {
  if (command && config === undefined && server === undefined) return command;
  if (!command && config) return await fromConfig(config, server, input);
  throw new UsageError("Give either -- COMMAND or --config FILE --server NAME");
}

async function fromConfig(
  file: string,
  name: string | undefined,
  assignments: string[],
): Promise<Command> {
  const inputs = Object.fromEntries(assignments.map((assignment) => {
    const match = /^([^=]+)=(.*)$/s.exec(assignment);
    if (!match) throw new UsageError("--input takes ID=VALUE");
    return [match[1], match[2]];
  }));
  // A specifier in a variable is not fetched at start-up, nor is @std/jsonc.
  const specifier = import.meta.resolve("../extras/config.ts");
  const { readConfig } = await import(specifier);
  const { servers, skipped } = await readConfig(file, { inputs });
  if (name !== undefined && Object.hasOwn(servers, name)) return servers[name];
  for (const entry of skipped) {
    if (entry.name !== name) continue;
    throw new Error(`Cannot launch "${name}": ${entry.reason}`);
  }
  const names = Object.keys(servers).join(", ") || "(it has none)";
  throw new UsageError(`--server must name a server of ${file}: ${names}`);
}
