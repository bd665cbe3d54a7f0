// This process's stdin and stdout as a channel. They can be claimed once.
//
// Pipes are driven through `node:net` sockets: they are the fastest way, and
// the only one that neither blocks nor repeats bytes on a non-blocking pipe.
// Files and terminals fall back to plain reads and writes.

import type { Socket, SocketConstructorOpts } from "node:net";
import type { Channel } from "./_protocol.ts";
import { divertedStdio, divertStdout, type Stdio } from "./_divert.ts";
import { Slab, SLAB_SIZE } from "./_slab.ts";
import { ignore } from "./internal/wait.ts";

/** Time for the code after `await server.closed`, before the forced exit. */
const EXIT_DELAY = 500;

/**
 * Takes this process's stdin and stdout for the protocol, and sends all other
 * output to stderr. `serve` does this for you; use `claimStdio` to speak the
 * protocol yourself, or through `toTransport`. It needs no permission.
 *
 * @example
 * ```ts
 * import { claimStdio, encodeMessage } from "mcp-stdio/mod.ts";
 *
 * const writer = claimStdio().writable.getWriter();
 * console.log("This goes to stderr");
 * await writer.write(encodeMessage({ jsonrpc: "2.0", id: 1, result: {} }));
 * ```
 *
 * @throws If they have been claimed before.
 */
export function claimStdio(): Channel {
  const stdio = divertStdout();
  if (stdio.claimed) {
    throw new Error("Cannot claim stdin and stdout: they are already claimed");
  }
  return stdio.claimed = {
    readable: readSocket(stdio.input) ?? readFile(stdio),
    writable: writeSocket(stdio.output) ?? writeFile(stdio),
  };
}

/** Whether `channel` is the one that `claimStdio` gave. */
export function isOwnStdio(channel: Channel): boolean {
  return divertedStdio()?.claimed === channel;
}

/** Ends this process soon, even if a timer or a socket would keep it alive. */
export function exitSoon(): void {
  Deno.unrefTimer(setTimeout(() => Deno.exit(), EXIT_DELAY));
}

function openSocket(options: SocketConstructorOpts): Socket | undefined {
  const net = process.getBuiltinModule("node:net");
  try {
    return new net.Socket(options);
  } catch {
    return undefined;
  }
}

function readSocket(fd: number): ReadableStream<Uint8Array> | undefined {
  let output!: ReadableStreamDefaultController<Uint8Array>;
  const buffer = new Uint8Array(SLAB_SIZE);
  const slab = new Slab();
  let isAwaited = false;
  // `onread` skips Node's stream machinery. Returning false pauses the socket.
  const callback = (length: number): boolean => {
    const bytes = buffer.subarray(0, length);
    const wasAwaited = isAwaited;
    isAwaited = false;
    output.enqueue(wasAwaited ? slab.copy(bytes) : bytes.slice());
    return wasAwaited;
  };
  const socket = openSocket({
    fd,
    writable: false,
    onread: { buffer, callback },
  });
  if (!socket) return undefined;
  socket.on("end", () => output.close());
  socket.on("error", (error) => output.error(error));
  return new ReadableStream({
    start: (controller) => void (output = controller),
    pull(): void {
      isAwaited = true;
      socket.resume();
    },
    cancel: () => void socket.removeAllListeners("end").destroy(),
  }, { highWaterMark: 0 });
}

function writeSocket(fd: number): WritableStream<Uint8Array> | undefined {
  const socket = openSocket({ fd, readable: false });
  if (!socket) return undefined;
  socket.on("error", ignore); // The write that failed gets the same error.
  return new WritableStream({
    write: (chunk) =>
      new Promise((resolve, reject) => {
        socket.write(chunk, (error) => error ? reject(error) : resolve());
      }),
    close: () => void socket.destroy(),
  });
}

function readFile({ read }: Stdio): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const buffer = new Uint8Array(SLAB_SIZE);
      const length = await read(buffer);
      if (length === null) controller.close();
      else controller.enqueue(buffer.subarray(0, length));
    },
  });
}

function writeFile({ write }: Stdio): WritableStream<Uint8Array> {
  return new WritableStream({
    async write(chunk): Promise<void> {
      for (let done = 0; done < chunk.length;) {
        done += await write(chunk.subarray(done));
      }
    },
  });
}
