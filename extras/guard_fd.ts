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
 * It is tested on Linux, with glibc 2.28 and 2.36. The macOS path follows
 * Apple's headers and kernel source, and has never been run.
 *
 * @example
 * ```ts
 * import "mcp-stdio/extras/guard_fd.ts";
 * ```
 *
 * @module
 */

import { savedStdio, type Stdio } from "../internal/stdio/streams.ts";
import { guardStdout } from "../server.ts";

const isMac = Deno.build.os === "darwin";
/**
 * The ioctl for close-on-exec. Unlike fcntl it needs no variadic argument,
 * which FFI cannot pass on Apple silicon. Nor does `open` without `O_CREAT`.
 */
const FIOCLEX = isMac ? 0x20006601n : 0x5451n;
/** The bits of `st_mode` that hold the file's type. */
const S_IFMT = 0o170000;
/** Asks `__fxstat` for the kernel's own `struct stat`, on x86-64 and ARM64. */
const STAT_VER_KERNEL = 0;
/** Deno's own duplicates are made at start-up, so their numbers are low. */
const DESCRIPTORS = 1024;

const TRANSFER = {
  parameters: ["i32", "buffer", "usize"],
  result: "isize",
} as const;
const SYMBOLS = {
  dup: { parameters: ["i32"], result: "i32" },
  dup2: { parameters: ["i32", "i32"], result: "i32" },
  ioctl: { parameters: ["i32", "u64"], result: "i32" },
  fstat: {
    // On Intel Macs the plain name has an older layout, with 32-bit inodes.
    name: isMac && Deno.build.arch === "x86_64" ? "fstat$INODE64" : "fstat",
    parameters: ["i32", "buffer"],
    result: "i32",
    optional: true,
  },
  // Before 2.33, glibc exports this in place of `fstat`.
  __fxstat: {
    parameters: ["i32", "i32", "buffer"],
    result: "i32",
    optional: true,
  },
  open: { parameters: ["buffer", "i32"], result: "i32" },
  fflush: { parameters: ["pointer"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  read: { ...TRANSFER, nonblocking: true },
  write: { ...TRANSFER, nonblocking: true },
  readSync: { ...TRANSFER, name: "read" },
  writeSync: { ...TRANSFER, name: "write" },
  errno: {
    name: isMac ? "__error" : "__errno_location",
    parameters: [],
    result: "pointer",
  },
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

/**
 * Identifies the file behind a descriptor. On Linux and on macOS, the first 16
 * bytes of `struct stat` hold its device and inode.
 */
function identify(libc: Libc, fd: number): string | undefined {
  const stat = new Uint16Array(256);
  const result = libc.fstat?.(fd, stat) ??
    libc.__fxstat?.(STAT_VER_KERNEL, fd, stat);
  if (result !== 0) return undefined;
  // On macOS they also hold `st_mode`, and a socket's permission bits change
  // when its peer closes it, which can happen between two calls.
  if (isMac) stat[2] &= S_IFMT;
  return stat.subarray(0, 8).join();
}

function succeed(result: number | bigint, call: string): number {
  if (result >= 0) return Number(result);
  throw new Error(`Cannot use the wire's descriptors: ${call} failed`);
}

/** Reads or writes on another thread. An error has a `code`, such as EPIPE. */
async function transfer(
  libc: Libc,
  call: "read" | "write",
  fd: number,
  bytes: Uint8Array,
): Promise<number> {
  const length = BigInt(bytes.length);
  const count = await libc[call](fd, bytes, length);
  if (count >= 0) return Number(count);

  // Each thread has its own errno, so the call is repeated on this one. The
  // failed call moved no bytes, and this one will fail as quickly or succeed.
  const errno = new Deno.UnsafePointerView(libc.errno()!);
  const repeated = libc[`${call}Sync`](fd, bytes, length);
  const number = errno.getInt32();
  if (repeated >= 0) return Number(repeated);
  const { getSystemErrorName } = process.getBuiltinModule("node:util");
  const code = getSystemErrorName(-number);
  const message = `Cannot use the wire's descriptors: ${call} failed (${code})`;
  throw Object.assign(new Error(message), { code });
}

/**
 * Points `fd` at `target`, and returns a private descriptor for its old file.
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
    await transfer(libc, "read", input, buffer) || null;
  stdio.write = (bytes) => transfer(libc, "write", output, bytes);
  // `deno run --watch` runs the new code in this process, which moves them again.
  // So those that are still open go back.
  const moved = [input, output].map((fd) => ({ fd, file: identify(libc, fd) }));
  addEventListener("unload", () => {
    libc.fflush(null); // What native code has printed must still go to stderr.
    for (const [home, { fd, file }] of moved.entries()) {
      if (identify(libc, fd) === file) libc.dup2(fd, home);
    }
  });
}

guardStdout();
if (Deno.build.os !== "windows") moveDescriptors(savedStdio()!);
