// Reads the config file and the files that it names, each with a bound.

import { Buffer } from "node:buffer";

/** Why one entry cannot be used. It names keys and variables, never values. */
export class Skip extends Error {}

export const MIB = 1024 * 1024;
/** Far above a config, since Claude Code keeps its history in the same file. */
const MAX_FILE_SIZE = 32 * MIB;

/** By a file's first byte: neither can start UTF-8, and each starts a BOM. */
const UTF_16: Record<number, string> = { 0xff: "utf-16le", 0xfe: "utf-16be" };

/** `FileReader` would find the BOM itself, but `parseConfig` cannot wait for it. */
function decode(bytes: Uint8Array, name: string): string {
  try {
    const text = new TextDecoder(UTF_16[bytes[0]], { fatal: true })
      .decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // It is binary, or in another encoding.
  }
  throw new SyntaxError(
    `Cannot read ${name}: it is not text in UTF-8, or in UTF-16 with a BOM; ` +
      "save it as UTF-8",
  );
}

/**
 * Reads the path that the caller gave, which may be a pipe. `Deno.readFile` has
 * no bound, and in Deno 2.8 it stops the event loop until a pipe has a writer.
 */
export async function readConfigFile(file: string): Promise<string> {
  if ((await Deno.stat(file)).isDirectory) {
    throw new TypeError(`Cannot read ${file}: it is a folder`);
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (await Deno.open(file)).readable) {
    chunks.push(chunk);
    size += chunk.length;
    if (size <= MAX_FILE_SIZE) continue;
    throw new RangeError(
      `Cannot read ${file}: it is larger than ${MAX_FILE_SIZE / MIB} MiB`,
    );
  }
  return decode(Buffer.concat(chunks), file);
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
    return decode(Deno.readFileSync(path), `its "${name}"`);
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
