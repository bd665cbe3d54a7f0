// Checking a command, and explaining one that cannot start. Each error names its
// cause and a fix. None shows an argument or a variable's value, since those
// often hold keys.

import type { Command } from "../client/api.ts";
import { isWindows } from "../util/platform.ts";
import { toError } from "../util/report.ts";

export function checkCommand(command: Command): void {
  const { stderr } = command;
  if (!("Deno" in globalThis)) {
    throw cannotLaunch(
      command,
      "launching needs Deno; on another runtime, pass connect a function that opens a Channel",
    );
  }
  // "ignore" is Node's word for "null".
  if (typeof stderr === "string" && !/^(inherit|null|ignore)$/.test(stderr)) {
    throw new TypeError(
      `Cannot use "${stderr}" as stderr: pass a function to get its lines, ` +
        'a WritableStream to get its bytes, "inherit" or "null"',
    );
  }
}

/** Calls `spawn` with each name that the program may have, until one starts. */
export function startProgram(
  command: Command,
  spawn: (program: string) => Deno.ChildProcess,
): Deno.ChildProcess {
  const errors: unknown[] = [];
  for (const program of programsToTry(command.command)) {
    try {
      return spawn(program);
    } catch (error) {
      errors.push(error);
    }
  }
  // Prefer an error that says more than "not found".
  const cause =
    errors.find((each) => !(each instanceof Deno.errors.NotFound)) ?? errors[0];
  throw cannotLaunch(command, explain(command, cause), cause);
}

/**
 * The names to try for a program, in order. Windows finds `npx.cmd` for `npx`,
 * but not for a path such as `C:\nodejs\npx`.
 */
function programsToTry(program: string): string[] {
  const isBarePath = /[\\/]/.test(program) &&
    !/\.(exe|com|cmd|bat)$/i.test(program);
  return isWindows() && isBarePath
    ? [program, `${program}.cmd`, `${program}.bat`]
    : [program];
}

function explain({ command, args = [], cwd }: Command, error: unknown): string {
  const text = toError(error).message;
  if (error instanceof Deno.errors.NotCapable) {
    // Deno's own words are needed where a variable is the obstacle.
    if (/environment variable/.test(text)) return text;
    const hint = programsToTry(command).length > 1 ? " with its extension" : "";
    return `it needs --allow-run, or --allow-run=${command}${hint}`;
  }
  // A missing program and a missing folder differ only in the text.
  if (/No such cwd|cwd is not a directory/.test(text)) {
    return `its cwd, "${cwd}", is not a folder; create it or correct the path`;
  }
  if (error instanceof Deno.errors.NotFound) {
    const what = isWindows() ? "" : " (or the interpreter on its #! line)";
    const hint = /\s/.test(command) ? ", and put its arguments in args" : "";
    return `the program${what} was not found; ` +
      `install it, or give its full path or the PATH that has it${hint}`;
  }
  if (isWindows()) return explainOnWindows(command, args, text);
  if (error instanceof Deno.errors.PermissionDenied) {
    return "permission denied, as when a file is not executable; " +
      "use chmod +x, or launch its interpreter";
  }
  return text;
}

/** Names the fix for a launch error that only Windows has, or returns `text`. */
function explainOnWindows(
  program: string,
  args: readonly string[],
  text: string,
): string {
  if (/os error (193|216)/.test(text)) {
    const fix = /\.ps1$/i.test(program)
      ? 'launch "powershell" with "-File" and its path in args'
      : 'launch its interpreter, such as "node" or "deno", with its path in args';
    return `Windows cannot run this kind of file; ${fix}`;
  }
  if (/batch file/i.test(text) && args.some((arg) => /[\r\n]/.test(arg))) {
    return "a batch file cannot take an argument with a newline; " +
      "pass that text in env or a file, or launch the program behind it";
  }
  return text;
}

export function cannotLaunch(
  { command }: Command,
  problem: string,
  cause?: unknown,
): Error {
  return new Error(`Cannot launch "${command}": ${problem}`, { cause });
}
