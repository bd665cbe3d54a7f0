// Reads the config file and the files that it names, each with a bound.

import { Buffer } from "node:buffer";
import { constants, open } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import { decodeText } from "./_config_text.ts";

/** Why one entry cannot be used. It names keys and variables, never values. */
export class Skip extends Error {}

export const MIB = 1024 * 1024;
/** Far above a config, since Claude Code keeps its history in the same file. */
const MAX_FILE_SIZE = 32 * MIB;
/** How long a pipe may have no writer. A writer may then take its time. */
const WRITER_TIMEOUT_MS = 10_000;
const POLL_MS = 10;

/** Reads the path that the caller gave, which may be a pipe or a terminal. */
export async function readConfigFile(file: string): Promise<string> {
  const tooLarge = new RangeError(
    `Cannot read ${file}: it is larger than ${MAX_FILE_SIZE / MIB} MiB`,
  );
  const info = await Deno.stat(file);
  if (info.size > MAX_FILE_SIZE) throw tooLarge;
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of info.isFifo ? readPipe(file) : read(file, info)) {
    size += chunk.length;
    if (size > MAX_FILE_SIZE) throw tooLarge;
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), file);
}

async function* read(file: string, { isFile, isDirectory }: Deno.FileInfo) {
  using handle = isDirectory ? undefined : await Deno.open(file);
  if (!handle || !(isFile || handle.isTerminal())) {
    throw new TypeError(
      `Cannot read ${file}: it is not a regular file, a pipe or a terminal`,
    );
  }
  yield* handle.readable;
}

/** `Deno.open` would wait forever for a writer, and cannot be cancelled. */
async function* readPipe(file: string) {
  const pipe = await open(file, constants.O_RDONLY | constants.O_NONBLOCK);
  const deadline = performance.now() + WRITER_TIMEOUT_MS;
  const buffer = new Uint8Array(64 * 1024);
  let hadWriter = false;
  try {
    while (true) {
      // 0 means that no writer has it open, and EAGAIN that one is silent.
      const length = await pipe.read(buffer, 0, buffer.length, null).then(
        ({ bytesRead }) => bytesRead,
        (error) => error.code === "EAGAIN" ? null : Promise.reject(error),
      );
      if (length !== 0) hadWriter = true;
      else if (hadWriter) return;
      else if (performance.now() > deadline) {
        throw new TypeError(
          `Cannot read ${file}: it is not a regular file, but a pipe that ` +
            `had no writer for ${WRITER_TIMEOUT_MS / 1000} s`,
        );
      }
      if (length) yield buffer.slice(0, length);
      else await delay(POLL_MS);
    }
  } finally {
    await pipe.close();
  }
}

/**
 * Reads a regular file that an entry names. Errors call it `name`, since its
 * path may hold a variable's value. `count` throws if it is too large.
 */
export function readNamedFile(
  path: string,
  name: string,
  count: (size: number) => void,
): string {
  try {
    // Reading a pipe or a device may never end. The same is true of some files
    // in /proc, which claim to be regular and empty.
    const { isFile, size } = Deno.statSync(path);
    if (!isFile) throw new Skip(`its "${name}" is not a regular file`);
    if (size === 0) return "";
    count(size);
    return decodeText(Deno.readFileSync(path), name);
  } catch (error) {
    if (error instanceof Skip) throw error;
    if (error instanceof SyntaxError) throw new Skip(error.message);
    const problem = error instanceof Deno.errors.NotFound
      ? "does not exist"
      : error instanceof Deno.errors.NotCapable
      ? "needs --allow-read"
      : "cannot be read";
    throw new Skip(`its "${name}" ${problem}`);
  }
}
