// Finds the keys of a file that hold servers, and the host of each.

import { isObject } from "../../internal/wire/message.ts";
import { type Host, hostOf, KEYS, ROOT } from "./hosts.ts";
import { entriesOf, lookUp, member } from "./json.ts";

/** The servers under one key. The host may be one that does not read that key. */
interface Section {
  key: string;
  entries: [name: string, entry: unknown][];
  host: Host;
}

/** `file` is undefined for text with no file. */
export function findSections(
  root: unknown,
  file: string | undefined,
  text: string,
): Section[] {
  const fail = (problem: string) =>
    new TypeError(`Cannot read ${file ?? "config"}: ${problem}`);
  const sections = KEYS.flatMap((key) => {
    const host = hostOf(file, key, text);
    const value = lookUp(root, key);
    if (value === undefined) return [];
    // `mcp` holds opencode's servers, but any setting of any other program.
    if (key.split(".")[0] === "mcp") {
      const entries = underMcp(key, value);
      const isOwn = host.ownsFile && host.keys.includes(key) && isObject(value);
      return isOwn || entries.some(isEntry) ? { key, entries, host } : [];
    }
    if (isObject(value ?? {})) return { key, entries: entriesOf(value), host };
    if (host.keys.includes(key)) throw fail(`"${key}" is not an object`);
    return [];
  });
  if (sections.length > 0) return sections;

  // Many other files have a "url", such as a package.json.
  const entries = entriesOf(root);
  const hasCommand = entries.some(([, value]) => member(value, "command"));
  const areAllEntries = entries.length > 0 && entries.every(isEntry);
  if (!hasCommand && !areAllEntries) {
    throw fail(`it has none of the keys ${KEYS.join(", ")}`);
  }
  return [{ key: ROOT, entries, host: hostOf(file, ROOT, text) }];
}

function isEntry([, value]: [string, unknown]): boolean {
  return ["command", "url"].some((key) => member(value, key));
}

/** opencode has two settings in `mcp`, whose names a server may also have. */
function underMcp(key: string, value: unknown): Section["entries"] {
  const isServer = (value: unknown) =>
    typeof member(value, "type") === "string";
  if (key === "mcp.servers") return isServer(value) ? [] : entriesOf(value);
  return entriesOf(value).filter(([name, value]) =>
    isServer(value) || !["servers", "timeout"].includes(name)
  );
}
