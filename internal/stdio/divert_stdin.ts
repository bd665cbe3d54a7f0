// The guard's patches for stdin, which belongs to the wire. A keep-alive such as
// `process.stdin.resume()`, or a dependency's readline, would take the client's
// requests. So other code gets only EOF: at once from a read that would block the
// process, and at shutdown from any other.

import { intercept, replace } from "./patch.ts";
import type { Stdio } from "./streams.ts";

/** `process.stdin` reads through `Deno.stdin`, so this covers it too. */
export function divertStdin({ eofForOtherCode }: Stdio): void {
  const eof = eofForOtherCode.promise;
  replace(Deno.stdin, "read", () => eof.then(() => null));
  replace(Deno.stdin, "readSync", () => null);
  replace(Deno.stdin, "close", () => {});
  let readable: ReadableStream<Uint8Array> | undefined;
  Object.defineProperty(Deno.stdin, "readable", {
    get: () => readable ??= emptyStream(eof),
    configurable: true,
  });
  divertNodeReads(eof);
}

function emptyStream(eof: Promise<void>): ReadableStream<Uint8Array> {
  let isCancelled = false;
  return new ReadableStream({
    type: "bytes",
    async pull(controller): Promise<void> {
      await eof;
      if (isCancelled) return;
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel: () => void (isCancelled = true),
  });
}

/** `node:fs` can read descriptor 0. Its streams use `read`. */
function divertNodeReads(eof: Promise<void>): void {
  type Callback = (error: null, ...values: unknown[]) => void;
  const callBack = (args: unknown[], ...values: unknown[]): void =>
    void eof.then(() => (args.at(-1) as Callback)(null, ...values));
  const noContent = (options: unknown): unknown =>
    typeof options === "string" || Object(options).encoding
      ? ""
      : Buffer.alloc(0);
  const bufferIn = (given: unknown): unknown =>
    ArrayBuffer.isView(given) ? given : Object(given).buffer ?? Buffer.alloc(0);

  const fs = process.getBuiltinModule("node:fs");
  const reads: [object, string, (args: unknown[]) => unknown][] = [
    [fs, "read", (args) => callBack(args, 0, bufferIn(args[1]))],
    [fs, "readv", (args) => callBack(args, 0, args[1])],
    [fs, "readFile", (args) => callBack(args, noContent(args[1]))],
    [fs, "readSync", () => 0],
    [fs, "readvSync", () => 0],
    [fs, "readFileSync", (args) => noContent(args[1])],
    [fs.promises, "readFile", (args) => eof.then(() => noContent(args[1]))],
  ];
  for (const [module, name, findEof] of reads) {
    intercept(
      module,
      name,
      (read, args) => args[0] === 0 ? findEof(args) : read(...args),
    );
  }
}
