// The stdout guard: each way in which JavaScript commonly reaches descriptor 1
// is pointed at stderr, and only `_stdio.ts` keeps a way to the real one.
//
// It needs no permission, and is synchronous, so that it is in place before the
// next import runs. It must not import `node:` modules statically: that would
// fix their named exports before they are patched.

import { writeStderr } from "./internal/report.ts";

/** The way to the real stdin and stdout. */
export interface Stdio {
  input: number;
  output: number;
  /** For a file or a terminal, which no socket can wrap. */
  read(buffer: Uint8Array): Promise<number | null>;
  write(bytes: Uint8Array): Promise<number>;
  /** The channel, once it has been claimed. */
  claimed?: object;
}

/** Kept on the global object, so copies from other URLs find the same one. */
const STDIO = Symbol.for("mcp-stdio.stdio");

/** Gives what `divertStdout` gave, if any copy of it has run. */
export function divertedStdio(): Stdio | undefined {
  return Reflect.get(globalThis, STDIO);
}

/** Installs the guard, once. */
export function divertStdout(): Stdio {
  const existing = divertedStdio();
  if (existing) return existing;
  const stdio: Stdio = {
    input: 0,
    output: 1,
    read: Deno.stdin.read.bind(Deno.stdin),
    write: Deno.stdout.write.bind(Deno.stdout),
  };
  Object.defineProperty(globalThis, STDIO, { value: stdio });
  divertDenoStdout();
  divertNodeFs();
  divertConsole();
  divertChildren();
  return stdio;
}

function replace(target: object, name: string, value: unknown): void {
  const property = { value, writable: true, configurable: true };
  Object.defineProperty(target, name, property);
}

/** `process.stdout` writes through `Deno.stdout`, so this covers it too. */
function divertDenoStdout(): void {
  const writeSync = (bytes: Uint8Array): number => {
    writeStderr(bytes);
    return bytes.length;
  };
  replace(Deno.stdout, "writeSync", writeSync);
  replace(
    Deno.stdout,
    "write",
    (b: Uint8Array) => Promise.resolve(writeSync(b)),
  );
  replace(Deno.stdout, "close", () => {});
  replace(Deno.stdout, "writable", new WritableStream({ write: writeStderr }));
}

function divertNodeFs(): void {
  const fs = process.getBuiltinModule("node:fs");
  for (const stem of ["write", "writev", "writeFile", "appendFile"]) {
    for (const name of [stem, `${stem}Sync`]) {
      // A proxy keeps the properties that `util.promisify` looks for.
      const diverted = new Proxy(Reflect.get(fs, name), {
        apply: (write, self, [fd, ...rest]) =>
          Reflect.apply(write, self, [fd === 1 ? 2 : fd, ...rest]),
      });
      replace(fs, name, diverted);
    }
  }
}

function divertConsole(): void {
  const { error, group } = console;
  const log = (...data: unknown[]): void => {
    try {
      error(...data);
    } catch {
      // Stderr is closed. A log is not worth the handler that made it.
    }
  };
  for (const name of ["log", "info", "debug", "dirxml"]) {
    replace(console, name, log);
  }
  for (const name of ["group", "groupCollapsed"]) {
    replace(console, name, (...label: unknown[]) => {
      if (label.length > 0) log(...label);
      group(); // With no label it only indents.
    });
  }
  replace(console, "clear", () => {});

  // The rest format their own text, so they go to a console made for stderr.
  let other: Console | undefined;
  const formatters = ["dir", "table", "count", "countReset"];
  for (const name of [...formatters, "time", "timeLog", "timeEnd"]) {
    replace(console, name, (...args: unknown[]) => {
      const { Console } = process.getBuiltinModule("node:console");
      other ??= new Console({ stdout: process.stderr, colorMode: false });
      Reflect.apply(Reflect.get(other, name), other, args);
    });
  }
}

/** A child that inherits the wire can write into it, or steal requests. */
function divertChildren(): void {
  type Program = string | URL;
  type Options = Deno.CommandOptions;
  const Original = Deno.Command;

  function offTheWire(options: Options = {}, unset: string): Options {
    const isWire = (stream: unknown, fd: number): boolean =>
      (stream ?? unset) === "inherit" || stream === fd;
    const safe = { ...options };
    if (isWire(options.stdin, 0)) safe.stdin = "null";
    // Deno takes a descriptor here, though its types do not say so.
    if (isWire(options.stdout, 1)) Reflect.set(safe, "stdout", 2);
    return safe;
  }

  // `output` pipes what was left unset, while `spawn` inherits it.
  class Command extends Original {
    readonly #spawner: Deno.Command;
    constructor(program: Program, options?: Options) {
      super(program, offTheWire({ stdin: "null", ...options }, "piped"));
      this.#spawner = new Original(program, offTheWire(options, "inherit"));
    }
    override spawn(): Deno.ChildProcess {
      return this.#spawner.spawn();
    }
  }
  replace(Deno, "Command", Command);

  const shorthands = {
    spawn: "spawn",
    spawnAndWait: "output",
    spawnAndWaitSync: "outputSync",
  } as const;
  for (const [name, method] of Object.entries(shorthands)) {
    replace(
      Deno,
      name,
      (program: Program, second?: Options, third?: Options) => {
        const options = Array.isArray(second)
          ? { ...third, args: second }
          : second;
        return new Command(program, options)[method]();
      },
    );
  }
}
