/**
 * The second tier of the stdout guard: it moves the descriptors themselves, so
 * it also covers workers, native code, `/dev/stdout` and every kind of child.
 * Import it first, in place of `guard.ts`, and run with `--allow-ffi`.
 *
 * Afterwards descriptor 1 is stderr, descriptor 0 is `/dev/null`, and the wire
 * is on two private descriptors that no child inherits. On Windows, and where
 * two standard streams are one file (a terminal, a single socket), moving them
 * would break the process, so only the first tier is installed.
 *
 * @example
 * ```ts
 * import "mcp-stdio/extras/guard_fd.ts";
 * ```
 *
 * @module
 */

import { divertStdout, type Stdio } from "../_divert.ts";

const isMac = Deno.build.os === "darwin";
/** The ioctl for close-on-exec. Unlike fcntl it needs no variadic argument. */
const FIOCLEX = isMac ? 0x20006601n : 0x5451n;
/** Deno's own duplicates are made at start-up, so their numbers are low. */
const DESCRIPTORS = 1024;

const TRANSFER = {
  parameters: ["i32", "buffer", "usize"],
  result: "isize",
  nonblocking: true,
} as const;
const SYMBOLS = {
  dup: { parameters: ["i32"], result: "i32" },
  dup2: { parameters: ["i32", "i32"], result: "i32" },
  ioctl: { parameters: ["i32", "u64"], result: "i32" },
  fstat: { parameters: ["i32", "buffer"], result: "i32" },
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  read: TRANSFER,
  write: TRANSFER,
} as const;

type Libc = Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];

function openLibc(): Libc {
  try {
    return Deno.dlopen(isMac ? "libSystem.B.dylib" : "libc.so.6", SYMBOLS)
      .symbols;
  } catch (cause) {
    const problem = cause instanceof Deno.errors.NotCapable
      ? "it needs --allow-ffi"
      : "the C library could not be loaded";
    throw new Error(
      `Cannot guard descriptor 1: ${problem}; guard.ts needs no permission`,
      { cause },
    );
  }
}

/** What a descriptor points at: `struct stat` starts with device and inode. */
function identify(libc: Libc, fd: number): string | undefined {
  const stat = new Uint8Array(512);
  return libc.fstat(fd, stat) === 0 ? stat.subarray(0, 16).join() : undefined;
}

function succeed(result: number | bigint, call: string): number {
  if (result >= 0) return Number(result);
  throw new Error(`Cannot use the wire's descriptors: ${call} failed`);
}

/**
 * Points `fd` at `target`, and gives a private descriptor for its old file.
 * Deno keeps duplicates of `fd` for its children, so those move too.
 */
function move(libc: Libc, fd: number, target: number): number {
  const file = identify(libc, fd);
  const kept = succeed(libc.dup(fd), "dup");
  succeed(libc.ioctl(kept, FIOCLEX), "ioctl");
  for (let each = 0; each < DESCRIPTORS; each++) {
    if (each === kept || each === target) continue;
    if (identify(libc, each) !== file) continue;
    succeed(libc.dup2(target, each), "dup2");
    if (each > 2) succeed(libc.ioctl(each, FIOCLEX), "ioctl");
  }
  return kept;
}

function moveDescriptors(stdio: Stdio): void {
  if (stdio.output !== 1) return; // Another copy of this module has run.
  const libc = openLibc();
  if (new Set([0, 1, 2].map((fd) => identify(libc, fd))).size < 3) return;
  if (stdio.claimed) {
    throw new Error(
      "Cannot guard descriptor 1: it is in use; import guard_fd.ts first",
    );
  }
  const path = new TextEncoder().encode("/dev/null\0");
  const nothing = succeed(libc.open(path, 0), "open");
  const input = stdio.input = move(libc, 0, nothing);
  const output = stdio.output = move(libc, 1, 2);
  libc.close(nothing);
  stdio.read = async (buffer) =>
    succeed(await libc.read(input, buffer, BigInt(buffer.length)), "read") ||
    null;
  stdio.write = async (bytes) =>
    succeed(await libc.write(output, bytes, BigInt(bytes.length)), "write");
}

const stdio = divertStdout();
if (Deno.build.os !== "windows") moveDescriptors(stdio);
