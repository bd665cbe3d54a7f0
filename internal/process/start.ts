// Starting a program, and explaining one that cannot start. Each error names its
// cause and a fix. None shows an argument or a variable's value, since those
// often hold keys.

import { isWindows, mayReadEnv } from "../util/platform.ts";
import { toError } from "../util/report.ts";

/** What is being started. */
interface Program {
  command: string;
  args?: readonly string[];
  cwd?: string | URL;
  env?: Record<string, string>;
}

/** Calls `spawn` with each name that the program may have, until one starts. */
export function startProgram(
  command: Program,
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
  throw cannotLaunch(command.command, explain(command, cause), cause);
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

function explain(program: Program, error: unknown): string {
  const { command, args = [], cwd } = program;
  const { code } = error as { code?: string };
  const text = toError(error).message.replaceAll(
    command,
    () => nameOf(command),
  );
  if (error instanceof Deno.errors.NotCapable) {
    // Deno's own words are needed where a variable is the obstacle.
    if (/environment variable/.test(text)) return text;
    const hint = programsToTry(command).length > 1 ? " with its extension" : "";
    return `it needs --allow-run, or --allow-run=${nameOf(command)}${hint}`;
  }
  // A missing program and a missing folder differ only in the text.
  if (/No such cwd|cwd is not a directory/.test(text) || code === "ENOTDIR") {
    return `its cwd, "${cwd}", is not a folder; create it or correct the path`;
  }
  if (error instanceof Deno.errors.NotFound) return explainMissing(program);
  if (code === "E2BIG") {
    return `${longestPart(program)} is too long for this system`;
  }
  const badArgument = args.findIndex((arg) => String(arg).includes("\0"));
  if (badArgument !== -1) return `args[${badArgument}] has a NUL character`;
  if (isWindows()) return explainOnWindows(command, args, text);
  if (!(error instanceof Deno.errors.PermissionDenied)) return text;

  const folder = `its cwd, "${cwd}", may not be entered`;
  const file = "permission denied, as when a file is not executable; " +
    "use chmod +x, or launch its interpreter";
  const mayEnter = cwd === undefined || canEnter(cwd);
  if (mayEnter === undefined) return `${file}. Or ${folder}`;
  return mayEnter ? file : folder;
}

function explainMissing({ command, env = {} }: Program): string {
  const what = isWindows() ? "" : " (or the interpreter on its #! line)";
  const hint = /\s/.test(command) ? ", and put its arguments in args" : "";
  // A bare name is looked up on the server's PATH, which may not be ours.
  const ownPath = mayReadEnv("PATH") ? Deno.env.get("PATH") : env.PATH;
  const isOtherPath = !/[\\/]/.test(command) && "PATH" in env &&
    env.PATH !== ownPath;
  return isOtherPath
    ? `the program${what} was not found on the PATH in its env, which replaces ` +
      `this process's; add its folder there, or give its full path${hint}`
    : `the program${what} was not found; ` +
      `install it, or give its full path or the PATH that has it${hint}`;
}

function longestPart({ args = [], env = {} }: Program): string {
  const parts = [
    ...args.map((arg, index) => [`args[${index}]`, arg]),
    ...Object.entries(env).map((
      [name, value],
    ) => [`the variable ${name}`, value]),
  ];
  return parts.sort(([, a], [, b]) => b.length - a.length)[0][0];
}

/** Returns nothing if this process may not look. */
function canEnter(folder: string | URL): boolean | undefined {
  const { state } = Deno.permissions.querySync({ name: "read", path: folder });
  if (state !== "granted") return undefined;
  const fs = process.getBuiltinModule("node:fs");
  try {
    fs.accessSync(folder, fs.constants.X_OK);
    return true;
  } catch {
    return false;
  }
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
  command: string,
  problem: string,
  cause?: unknown,
): Error {
  const name = nameOf(command);
  // The system's error repeats the whole command.
  const options = name === command && cause ? { cause } : {};
  return new Error(`Cannot launch "${name}": ${problem}`, options);
}

/** A command may be a whole command line by mistake. This is only its program. */
function nameOf(command: string): string {
  const words = command.match(/(?:[^\s"'\\]|\\.?|"[^"]*"?|'[^']*'?)+/gs) ?? [];
  const word = words.find((word) => !/^\w+=|:\/\//.test(word)) ?? "";
  const program = /[^\s,"[]+/.exec(word)?.[0] ?? "";
  return program === command ? command : `${program} ...`.trim();
}
