// The guard's patches: each sends one way of printing to stderr.

/** Sets a property, even one that is read-only or has a getter. */
export function replace(target: object, name: string, value: unknown): void {
  const property = { value, writable: true, configurable: true };
  Object.defineProperty(target, name, property);
}

/** `process.stdout` writes through `Deno.stdout`, so this covers it too. */
export function divertDenoStdout(): void {
  const write = (bytes: Uint8Array): Promise<number> =>
    Promise.resolve(writeStderrSync(bytes));
  const sink = { write: (bytes: Uint8Array) => void writeStderrSync(bytes) };
  replace(Deno.stdout, "writeSync", writeStderrSync);
  replace(Deno.stdout, "write", write);
  replace(Deno.stdout, "writable", new WritableStream(sink));
  replace(Deno.stdout, "close", () => {});
}

/** `node:fs` can write to descriptor 1, which is stdout. 2 is stderr. */
export function divertNodeFs(): void {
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

/** Not every method prints through `console.log`, so each is replaced. */
export function divertConsole(): void {
  const { error, group } = console;
  const log = (...data: unknown[]): void => {
    try {
      error(...data);
    } catch {
      // Stderr is closed. That must not fail the handler that logs.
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

/** A child that inherits our stdio could print to stdout, or read requests. */
export function divertChildren(): void {
  type Program = string | URL;
  type Options = Deno.CommandOptions;
  const Original = Deno.Command;

  function withoutOurStdio(options: Options = {}, byDefault: string): Options {
    const isOurs = (stream: unknown, fd: number): boolean =>
      (stream ?? byDefault) === "inherit" || stream === fd;
    const safe = { ...options };
    if (isOurs(options.stdin, 0)) safe.stdin = "null";
    // Deno takes a descriptor here, though its types do not say so.
    if (isOurs(options.stdout, 1)) Reflect.set(safe, "stdout", 2);
    return safe;
  }

  // Each method needs its own options, because their defaults differ. `output`
  // has no stdin and a piped stdout, while `spawn` inherits both.
  class Command extends Original {
    readonly #spawner: Deno.Command;
    constructor(program: Program, options?: Options) {
      super(program, withoutOurStdio({ stdin: "null", ...options }, "piped"));
      this.#spawner = new Original(
        program,
        withoutOurStdio(options, "inherit"),
      );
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

/** Writes all of `bytes` to stderr. A closed stderr is no reason to crash. */
function writeStderrSync(bytes: Uint8Array): number {
  for (let done = 0; done < bytes.length;) {
    try {
      done += Deno.stderr.writeSync(bytes.subarray(done));
    } catch (error) {
      if ((error as { code?: string }).code !== "EAGAIN") break;
      // A full non-blocking pipe: wait a millisecond, as a blocking one would.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
  return bytes.length;
}
