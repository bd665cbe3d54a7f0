// This process's real stdin and stdout, as Web Streams.
//
// Pipes go through `node:net` sockets: that is the only way that neither blocks
// nor repeats bytes on a non-blocking pipe. Files, terminals and Windows use
// plain reads and writes.

import type { Socket, SocketConstructorOpts } from "node:net";
import { type Channel, streamOfReads } from "./channel.ts";
import { ignore } from "./wait.ts";

/** The way to the real stdin and stdout, kept from before the guard. */
export interface Stdio {
  input: number;
  output: number;
  /** For what no socket can wrap. */
  read(buffer: Uint8Array): Promise<number | null>;
  write(bytes: Uint8Array): Promise<number>;
  /** The channel, once it has been claimed. */
  claimed?: object;
}

/** Kept on the global object, so copies from other URLs find the same one. */
const STDIO = Symbol.for("mcp-stdio.stdio");
/** Time for the code after `await server.closed`, before the forced exit. */
const EXIT_DELAY = 500;

const sockets = new Set<Socket>();

/** Returns what `saveRealStdio` kept, if any copy of this library has called it. */
export function savedStdio(): Stdio | undefined {
  return Reflect.get(globalThis, STDIO);
}

export function saveRealStdio(): void {
  const stdio: Stdio = {
    input: 0,
    output: 1,
    read: Deno.stdin.read.bind(Deno.stdin),
    write: Deno.stdout.write.bind(Deno.stdout),
  };
  Object.defineProperty(globalThis, STDIO, { value: stdio });
}

/** Whether `channel` is the one that `claimStdio` returned. */
export function isOwnStdio(channel: Channel): boolean {
  return savedStdio()?.claimed === channel;
}

/** Ends this process soon, even if a timer or a socket would keep it alive. */
export function exitSoon(hasFailed: boolean): void {
  if (hasFailed) Deno.exitCode ||= 1;
  Deno.unrefTimer(setTimeout(() => Deno.exit(), EXIT_DELAY));
}

export function openStdin(stdio: Stdio): ReadableStream<Uint8Array> {
  // Only closing stdin ends a read that waits.
  return readSocket(stdio.input) ??
    streamOfReads(stdio.read, () => Deno.stdin.close());
}

export function openStdout(stdio: Stdio): WritableStream<Uint8Array> {
  return writeSocket(stdio.output) ?? new WritableStream({
    async write(chunk): Promise<void> {
      for (let done = 0; done < chunk.length;) {
        done += await stdio.write(chunk.subarray(done));
      }
    },
  });
}

/** Fast path: with `Deno.stdin.readable` a round trip takes 50% longer. */
function readSocket(fd: number): ReadableStream<Uint8Array> | undefined {
  let output!: ReadableStreamDefaultController<Uint8Array>;
  const buffer = new Uint8Array(64 * 1024);
  let isAwaited = false;
  // `onread` skips Node's stream machinery. Returning false pauses the socket.
  const callback = (length: number): boolean => {
    const wasAwaited = isAwaited;
    isAwaited = false;
    output.enqueue(buffer.slice(0, length));
    return wasAwaited;
  };
  const socket = openSocket({
    fd,
    writable: false,
    onread: { buffer, callback },
  });
  if (!socket) return undefined;
  const end = (): void => {
    output.close();
    closeSocket(socket);
  };
  socket.on("end", end);
  socket.on("error", (error) => output.error(error));
  return new ReadableStream({
    start: (controller) => void (output = controller),
    pull(): void {
      isAwaited = true;
      socket.resume();
    },
    cancel: () => closeSocket(socket.off("end", end)),
  }, { highWaterMark: 0 });
}

function writeSocket(fd: number): WritableStream<Uint8Array> | undefined {
  const socket = openSocket({ fd, readable: false });
  if (!socket) return undefined;
  socket.on("error", ignore); // The write that failed gets the same error.
  return new WritableStream({
    start({ signal }): void {
      // A sink's `abort` would wait for a blocked write. This does not.
      signal.addEventListener("abort", () => closeSocket(socket));
    },
    write: (chunk) =>
      new Promise((resolve, reject) => {
        socket.write(chunk, (error) => error ? reject(error) : resolve());
      }),
    close: () => closeSocket(socket),
  });
}

function openSocket(options: SocketConstructorOpts): Socket | undefined {
  // On Windows, Deno's socket on stdin delivers one chunk and then nothing.
  if (Deno.build.os === "windows") return undefined;
  const net = process.getBuiltinModule("node:net");
  try {
    const socket = new net.Socket(options);
    sockets.add(socket);
    addEventListener("unload", () => setBlocking(socket, true));
    return socket;
  } catch {
    return undefined; // It is a file or a terminal.
  }
}

/** A socket makes its pipe non-blocking, for the next program in a shell too. */
function closeSocket(socket: Socket): void {
  setBlocking(socket, true);
  socket.destroy();
  sockets.delete(socket);
  // Stdin and stdout may be one file, and the other must still not block.
  for (const other of sockets) setBlocking(other, false);
}

function setBlocking(socket: Socket, isBlocking: boolean): void {
  Reflect.get(socket, "_handle")?.setBlocking?.(isBlocking);
}
