// The guard's patches for children. One that shared our stdout could print to the
// wire, so it gets stderr. One that shared our stdin could read requests, or make
// that pipe block, so it gets none.

import { isObject } from "../wire/message.ts";
import { intercept, replace } from "./patch.ts";

export function divertChildren(): void {
  divertDenoCommand();
  divertNodeChildren();
}

/** Which of our descriptors an option gives to a child's descriptor `index`. */
function descriptorOf(option: unknown, index: number): unknown {
  if (option === "inherit") return index;
  return isObject(option) ? option.fd : option; // Such as `process.stdout`.
}

function divertDenoCommand(): void {
  type Program = string | URL;
  type Options = Deno.CommandOptions;
  const Original = Deno.Command;

  function withoutOurStdio(options: Options = {}, byDefault: string): Options {
    const safe = { ...options };
    for (
      const [index, name] of (["stdin", "stdout", "stderr"] as const).entries()
    ) {
      const fd = descriptorOf(options[name] ?? byDefault, index);
      // Deno takes a descriptor here, though its types do not say so.
      if (fd === 0 || fd === 1) Reflect.set(safe, name, fd === 0 ? "null" : 2);
    }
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

/** `exec` and `execFile` always make pipes, so they need no patch. */
function divertNodeChildren(): void {
  const module = process.getBuiltinModule("node:child_process");
  for (
    const name of ["spawn", "spawnSync", "execSync", "execFileSync", "fork"]
  ) {
    intercept(module, name, (start, args) => {
      // The options follow the program, or its arguments if it has any.
      const index = name === "execSync" || isObject(args[1]) ? 1 : 2;
      const options = isObject(args[index]) ? args[index] : {};
      const isFork = name === "fork";
      let stdio = options.stdio ??
        (isFork && !options.silent ? "inherit" : "pipe");
      if (stdio === "inherit") stdio = [0, 1, 2, ...isFork ? ["ipc"] : []];
      if (!Array.isArray(stdio)) return start(...args);
      args[index] = { ...options, stdio: stdio.map(withoutWire) };
      return start(...args);
    });
  }
}

function withoutWire(option: unknown, index: number): unknown {
  const fd = descriptorOf(option, index);
  return fd === 0 ? "ignore" : fd === 1 ? 2 : option;
}
