// From a `Command` to a running child, or to an error that names the cure.
//
// No shell is involved, and no value of the environment or the arguments is
// ever put in an error: they often hold keys.

/** How to start a server. */
export interface Command {
  /** The program: a path, or a name to look up on the server's `PATH`. */
  command: string;
  /** Its arguments, passed as they are. No shell sees them. */
  args?: readonly string[];
  /** Its working folder. Defaults to this process's. */
  cwd?: string | URL;
  /** Variables to set, on top of those that it inherits. */
  env?: Record<string, string>;
  /**
   * Which of this process's variables it inherits: all, none, or those named.
   * Defaults to a short list with `PATH` and `HOME` and no secrets. Reading a
   * list of variables needs `--allow-env`.
   */
  inheritEnv?: boolean | readonly string[];
  /**
   * Where its stderr goes: to ours (the default), nowhere, to a function line
   * by line, or to a stream byte for byte. The server never waits for that
   * stream, so a slow one queues. In each case the end is kept for error messages.
   */
  stderr?:
    | "inherit"
    | "null"
    | ((line: string) => void)
    | WritableStream<Uint8Array>;
  /** Milliseconds from EOF to SIGTERM, and again to SIGKILL. Defaults to 2,000. */
  gracePeriod?: number;
}

/** What programs need in order to run at all. */
// deno-fmt-ignore
export const INHERITED: readonly string[] = Deno.build.os === "windows"
  ? [
    "APPDATA", "COMSPEC", "DENO_DIR", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA",
    "PATH", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES",
    "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
  ]
  : [
    "DENO_DIR", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH",
    "SHELL", "TERM", "TMPDIR", "TZ", "USER",
  ];

/** Starts a child with three pipes. If `detached`, it leads a new group. */
export function spawn(command: Command, detached: boolean): Deno.ChildProcess {
  const { args = [], cwd, inheritEnv = INHERITED } = command;
  const env = { ...inherit(command.command, inheritEnv), ...command.env };
  try {
    return new Deno.Command(command.command, {
      args: [...args],
      cwd,
      env,
      clearEnv: inheritEnv !== true,
      detached,
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
  } catch (cause) {
    throw cannotLaunch(command.command, explain(command, cause), cause);
  }
}

function inherit(
  program: string,
  names: boolean | readonly string[],
): Record<string, string> {
  const env: Record<string, string> = {};
  for (const name of typeof names === "boolean" ? [] : names) {
    try {
      const value = Deno.env.get(name);
      if (value !== undefined) env[name] = value;
    } catch (cause) {
      if (!(cause instanceof Deno.errors.NotCapable)) throw cause;
      const problem = `passing on ${name} needs --allow-env; grant that, or ` +
        "set inheritEnv to true, false or the names that are allowed";
      throw cannotLaunch(program, problem, cause);
    }
  }
  return env;
}

function explain({ command, cwd }: Command, error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  if (error instanceof Deno.errors.NotCapable) {
    // Deno's own words are needed where a variable is the obstacle.
    return /environment variable/.test(text)
      ? text
      : `it needs --allow-run, or --allow-run=${command}`;
  }
  // A missing program and a missing folder differ only in the text.
  if (/No such cwd|cwd is not a directory/.test(text)) {
    return `its cwd, "${cwd}", is not a folder; create it or correct the path`;
  }
  if (error instanceof Deno.errors.NotFound) {
    const hint = /\s/.test(command) ? ", and put its arguments in args" : "";
    return "the program (or the interpreter on its #! line) was not found; " +
      `install it, or give its full path or the PATH that has it${hint}`;
  }
  if (error instanceof Deno.errors.PermissionDenied) {
    return "permission denied, as when a file is not executable; " +
      "use chmod +x, or launch its interpreter";
  }
  return text;
}

function cannotLaunch(program: string, problem: string, cause: unknown): Error {
  return new Error(`Cannot launch "${program}": ${problem}`, { cause });
}
