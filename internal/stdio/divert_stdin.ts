// The guard's patches for stdin. A keep-alive such as `process.stdin.resume()`,
// or a dependency's readline, would take the client's requests.
//
// Until the wire starts to read, other code gets stdin as usual, because the
// program may never serve on it. But what that code takes is kept, and the wire
// gets it first. From then on other code gets no bytes: only EOF, when it comes.

import { replace } from "./divert_stdout.ts";
import type { Stdio } from "./streams.ts";
import { ignore } from "../util/wait.ts";

/** A program that takes more than this has its own use for stdin. */
const MAX_KEPT = 16 * 1024 * 1024;

/** `process.stdin` reads through `Deno.stdin`, so this covers it too. */
export function divertStdin(stdio: Stdio): void {
  const readSync = Deno.stdin.readSync.bind(Deno.stdin);
  let kept: Uint8Array[] = [];
  let size = 0;
  let hasBeenRead = false;
  let reads: Promise<unknown> = Promise.resolve();
  /** Set once the wire reads. */
  let eof: Promise<void> | undefined;

  function keep(buffer: Uint8Array, length: number | null): number | null {
    hasBeenRead = true;
    size += length ?? 0;
    if (size > MAX_KEPT) kept = [];
    else if (length) kept.push(new Uint8Array(buffer.subarray(0, length)));
    return length;
  }
  async function read(buffer: Uint8Array): Promise<number | null> {
    if (!eof) {
      hasBeenRead = true;
      const reading = stdio.read(buffer).then((length) => keep(buffer, length));
      const earlier = reads;
      reads = reading.catch(ignore).then(() => earlier);
      const length = await reading;
      if (!eof) return length;
    }
    await eof;
    return null;
  }
  replace(Deno.stdin, "read", read);
  replace(
    Deno.stdin,
    "readSync",
    (buffer: Uint8Array) => eof ? null : keep(buffer, readSync(buffer)),
  );
  replace(Deno.stdin, "close", () => eof ? undefined : stdio.closeInput!());
  let readable: ReadableStream<Uint8Array> | undefined;
  Object.defineProperty(Deno.stdin, "readable", {
    get: () => readable ??= byteStream(read),
    configurable: true,
  });
  divertNodeReads(read, () => eof !== undefined);

  stdio.takeInput = (wireEof) => {
    eof = wireEof;
    if (!hasBeenRead) return [];
    // A read that has begun cannot be cancelled, so its bytes follow.
    const rest = reads.then(() =>
      new Uint8Array(Buffer.concat(kept.splice(0)))
    );
    const taken = fromFirstMessage(kept.splice(0));
    size = 0;
    return [taken, rest];
  };
}

function byteStream(read: Stdio["read"]): ReadableStream<Uint8Array> {
  return new ReadableStream({
    type: "bytes",
    autoAllocateChunkSize: 64 * 1024,
    async pull(controller): Promise<void> {
      const request = controller.byobRequest!;
      const length = await read(request.view as Uint8Array);
      if (length === null) controller.close();
      request.respond(length ?? 0);
    },
    cancel: () => Deno.stdin.close(),
  });
}

/** `node:fs` can read descriptor 0. Its streams use `read`, and the rest finds EOF. */
function divertNodeReads(
  read: Stdio["read"],
  isWireReading: () => boolean,
): void {
  type Callback = (error: null, ...values: unknown[]) => void;
  const later = (args: unknown[], ...values: unknown[]): void =>
    queueMicrotask(() => (args.at(-1) as Callback)(null, ...values));
  const nothing = (options: unknown): unknown =>
    typeof options === "string" || Object(options).encoding
      ? ""
      : Buffer.alloc(0);
  const atEof: Record<string, (args: unknown[]) => unknown> = {
    read: (args) => later(args, 0, args[1]),
    readSync: () => 0,
    readFile: (args) => later(args, nothing(args[1])),
    readFileSync: (args) => nothing(args[1]),
  };
  const fs = process.getBuiltinModule("node:fs");
  for (const [name, respond] of Object.entries(atEof)) {
    const diverted = new Proxy(Reflect.get(fs, name), {
      apply(original, self, args): unknown {
        const [fd, buffer, offset, length, , callback] = args;
        if (fd === 0 && name === "read" && callback) {
          const space = new Uint8Array(
            buffer.buffer,
            buffer.byteOffset + offset,
            length,
          );
          return void read(space).then(
            (count) => callback(null, count ?? 0, buffer),
            callback,
          );
        }
        if (fd === 0 && isWireReading()) return respond(args);
        return Reflect.apply(original, self, args);
      },
    });
    replace(fs, name, diverted);
  }
}

/** Leaves out the lines before the first message: a program may have asked for those. */
function fromFirstMessage(chunks: Uint8Array[]): Uint8Array {
  const bytes = Buffer.concat(chunks);
  const first = bytes.indexOf('"jsonrpc"');
  const start = bytes.lastIndexOf("\n", first === -1 ? undefined : first) + 1;
  return new Uint8Array(bytes.subarray(start));
}
