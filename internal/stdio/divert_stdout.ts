// The guard's patches: each sends one way of printing to stderr.

import { intercept, replace } from "./patch.ts";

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
  const divert: Parameters<typeof intercept>[2] = (write, [fd, ...rest]) =>
    write(fd === 1 ? 2 : fd, ...rest);
  intercept(fs.promises, "writeFile", divert);
  intercept(fs.promises, "appendFile", divert);
  for (const stem of ["write", "writev", "writeFile", "appendFile"]) {
    for (const name of [stem, `${stem}Sync`]) {
      intercept(fs, name, divert);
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
