// What the three commands share: flags, help, exit codes and safe printing.
//
// The commands use only the public API, so the few helpers that they have in
// common with the root's private files are their own.

import { parseArgs, type ParseArgsConfig } from "node:util";
import type { Command, JsonObject } from "../mod.ts";

/** The command was called wrongly. It exits with 2. */
export class UsageError extends Error {}

type Flags = NonNullable<ParseArgsConfig["options"]>;

/** A command line: flags, other words, and the server's command after `--`. */
export interface Invocation<F extends Flags> {
  flags: ReturnType<typeof parseArgs<{ options: F }>>["values"];
  words: string[];
  server?: Command;
}

/** Runs a command, and exits with its code or with a plain message. */
export async function main<const F extends Flags>(
  name: string,
  help: string,
  options: F,
  run: (invocation: Invocation<F>) => Promise<number>,
): Promise<never> {
  const split = Deno.args.includes("--") ? Deno.args.indexOf("--") : Infinity;
  const own = Deno.args.slice(0, split);
  const [command, ...args] = Deno.args.slice(split + 1);
  if (own.includes("--help") || own.includes("-h")) {
    console.log(help.trim());
    Deno.exit(0);
  }
  try {
    const { values: flags, positionals: words } = parse(own, options);
    // As from a shell, the server gets the whole environment.
    const server = command ? { command, args, inheritEnv: true } : undefined;
    Deno.exit(await run({ flags, words, server }));
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    console.error(`${name}: ${printableLines(message)}`);
    if (error instanceof UsageError) console.error("See --help.");
    Deno.exit(error instanceof UsageError ? 2 : 1);
  }
}

function parse<F extends Flags>(
  args: string[],
  options: F,
): ReturnType<typeof parseArgs<{ options: F; allowPositionals: true }>> {
  try {
    return parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw new UsageError(
      (error as Error).message.replace(/\. To specify.*/s, ""),
    );
  }
}

/** Parses an argument that must be a JSON object. */
export function parseObject(json: string, what: string): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    throw new UsageError(`${what} are not JSON: ${(error as Error).message}`);
  }
  if (isObject(value)) return value;
  throw new UsageError(`${what} must be a JSON object`);
}

/** Parses the value of `--timeout`. */
export function parseTimeout(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new UsageError("--timeout takes a number of milliseconds, above 0");
}

/** Whether `value` is what JSON calls an object. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Escapes what could drive a terminal. Inside a JSON string, it stays JSON. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029\uFEFF]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Like `printable`, but keeps the newlines. */
export function printableLines(text: string): string {
  return text.split("\n").map(printable).join("\n");
}

/** Prints a value as JSON on stdout. */
export function printJson(value: unknown): void {
  console.log(printableLines(JSON.stringify(value, null, 2)));
}

/** Colours text with an ANSI code, on a terminal and without NO_COLOR. */
export function paint(
  code: number,
  text: string,
  stream: { isTerminal(): boolean },
): string {
  const plain = Deno.noColor || !stream.isTerminal();
  return plain ? text : `\x1b[${code}m${text}\x1b[0m`;
}

/** Gives a signal that aborts at Ctrl-C or SIGTERM. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    Deno.addSignalListener(
      name,
      () => controller.abort(new Error("Cancelled")),
    );
  }
  return controller.signal;
}
