/**
 * Reads the config files of Claude Desktop, Claude Code, Cursor, VS Code, Zed,
 * Gemini CLI, Copilot CLI, Cline and Roo Code into commands that `connect`
 * takes. Each entry becomes the command that the file's own host would launch,
 * or is skipped with a reason.
 *
 * Reading launches nothing, and a bad entry does not affect the others. Values
 * are expanded once, are passed to no shell, and appear in no error.
 *
 * @module
 */

import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isObject, type JsonObject } from "../internal/message.ts";
import type { Command } from "../client.ts";
import { ignore } from "../internal/wait.ts";
import {
  type Context,
  envKey,
  restrictedBy,
  toCommand,
} from "./_config_entry.ts";
import { type Host, hostsOf, ROOT } from "./_config_hosts.ts";
import { decodeText, parseJsonc } from "./_config_text.ts";
import { HOME, Skip } from "./_config_variables.ts";

export type { Command };

/** The servers of one config file. */
export interface Config {
  /** The command of each stdio server, by name. */
  servers: Record<string, Command>;
  /** Each entry that cannot be launched, and why. */
  skipped: { name: string; reason: string }[];
}

/** Where a config's variables get their values. */
export interface ConfigOptions {
  /**
   * The values of `${NAME}` and `${env:NAME}`. Defaults to this process's
   * environment for `readConfig`, and to none for `parseConfig`.
   */
  env?: Record<string, string>;
  /** The values of `${input:id}`, by id. They win over an input's `default`. */
  inputs?: Record<string, string>;
  /**
   * The project's folder: the value of `${workspaceFolder}`, the default `cwd`,
   * and the base of a relative `cwd` or `envFile`. `readConfig` finds it from
   * the place of a project's file.
   */
  workspaceFolder?: string;
}

const SERVER_KEYS = ["mcpServers", "servers", "context_servers", "mcp.servers"];
/** A file in one of these belongs to the folder above. */
const HOST_FOLDER = /^\.(vscode|cursor|gemini|zed|roo|github)$/i;

const MIB = 1024 * 1024;
/** Far above a config, since Claude Code keeps its history in the same file. */
const MAX_FILE_SIZE = 32 * MIB;
/** How much text variables and env files may add to one entry, and to all. */
const MAX_ADDED_TO_ENTRY = MIB;
const MAX_ADDED_TO_FILE = 16 * MIB;

/**
 * Reads a config file. Needs `--allow-read`, and `--allow-env` for the
 * variables that the file uses.
 *
 * @example
 * ```ts
 * import { connect } from "mcp-stdio/client.ts";
 * import { readConfig } from "mcp-stdio/extras/config.ts";
 *
 * const { servers, skipped } = await readConfig(".vscode/mcp.json");
 * for (const { name, reason } of skipped) console.error(name, reason);
 * await using client = await connect(servers.memory);
 * ```
 *
 * @throws If the file is unreadable, is not JSON, or has no known root key.
 */
export async function readConfig(
  path: string | URL,
  options: ConfigOptions = {},
): Promise<Config> {
  const file = path instanceof URL ? fileURLToPath(path) : resolve(path);
  const { isFile, size } = await Deno.stat(file);
  if (!isFile) {
    throw new TypeError(`Cannot read ${file}: it is not a regular file`);
  }
  if (size > MAX_FILE_SIZE) {
    const limit = `${MAX_FILE_SIZE / MIB} MiB`;
    throw new RangeError(`Cannot read ${file}: it is larger than ${limit}`);
  }
  // Some files in /proc claim to be empty, and never end.
  const text = size === 0 ? "" : decodeText(await Deno.readFile(file), file);
  const environment: Environment = options.env
    ? givenEnvironment(options.env)
    : { env: readVariable, envIfPermitted: readIfPermitted };
  // A file that names no variable may need these, so they cause no prompt.
  environment.home ??= readIfPermitted(HOME);
  environment.path ??= readIfPermitted("PATH");
  return load(text, file, environment, options);
}

/**
 * Parses a config file's text. It reads no file but an entry's `envFile`, and
 * no variable but those in `options`.
 *
 * @example
 * ```ts
 * import { assertEquals } from "@std/assert";
 * import { parseConfig } from "mcp-stdio/extras/config.ts";
 *
 * const text = '{ "mcpServers": { "notes": { "command": "${BIN}/notes" } } }';
 * const { servers } = parseConfig(text, { env: { BIN: "/opt" } });
 * assertEquals(servers.notes.command, "/opt/notes");
 * ```
 *
 * @throws If the text is not JSON, or has no known root key.
 */
export function parseConfig(text: string, options: ConfigOptions = {}): Config {
  return load(text, undefined, givenEnvironment(options.env ?? {}), options);
}

type Environment = Pick<Context, "env" | "envIfPermitted" | "home" | "path">;

function givenEnvironment(variables: Record<string, string>): Environment {
  const values = new Map(
    Object.entries(variables).map(([name, value]) => [envKey(name), value]),
  );
  const env = (name: string) => values.get(envKey(name));
  return { env, envIfPermitted: env, home: env(HOME), path: env("PATH") };
}

function readVariable(name: string): string | undefined {
  try {
    return Deno.env.get(name);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotCapable)) return undefined;
    throw new Skip(`reading the variable ${name} needs --allow-env`);
  }
}

function readIfPermitted(variable: string): string | undefined {
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  return state === "granted" ? Deno.env.get(variable) : undefined;
}

function load(
  text: string,
  file: string | undefined,
  environment: Environment,
  options: ConfigOptions,
): Config {
  const root = parseJsonc(text, file ?? "config");
  const hosts = hostsOf(file, text);
  const newCounter = counters();
  const servers = new Map<string, Command>();
  const skipped: Config["skipped"] = [];

  for (const [key, entries] of findServers(root, file ?? "config")) {
    const host = hosts.find(({ keys }) => keys.includes(key));
    if (!host) {
      const reason = wrongKey(hosts, key);
      for (const name of Object.keys(entries)) skipped.push({ name, reason });
      continue;
    }
    const checkSettings = settingsCheck(root, host);
    const context = {
      ...environment,
      ...findFolders(file, host, environment.home, options),
      host,
      inputs: options.inputs ?? {},
      inputDefaults: inputDefaults(root),
    };
    for (const [name, entry] of Object.entries(entries)) {
      try {
        if (servers.has(name)) throw new Skip(`"${key}" repeats the name`);
        checkSettings(name);
        const count = newCounter();
        servers.set(name, toCommand(entry, { ...context, count }));
      } catch (error) {
        if (!(error instanceof Skip)) throw error;
        skipped.push({ name, reason: error.message });
      }
    }
  }
  return { servers: Object.fromEntries(servers), skipped };
}

/** Finds a setting such as `mcp.servers`, as one key or as two nested ones. */
function lookUp(root: unknown, key: string): unknown {
  if (!isObject(root)) return undefined;
  const [outer, inner] = key.split(".");
  return key in root || !inner ? root[key] : lookUp(root[outer], inner);
}

/** Returns each key that holds servers, with its entries. */
function findServers(root: unknown, file: string): [string, JsonObject][] {
  const keys = SERVER_KEYS.filter((key) => lookUp(root, key) !== undefined);
  if (keys.length === 0) {
    if (isObject(root) && looksLikeServers(root)) return [[ROOT, root]];
    throw new TypeError(
      `Cannot read ${file}: it has none of the keys ${SERVER_KEYS.join(", ")}`,
    );
  }
  return keys.map((key) => {
    const entries = lookUp(root, key) ?? {};
    if (isObject(entries)) return [key, entries];
    throw new TypeError(`Cannot read ${file}: "${key}" is not an object`);
  });
}

function looksLikeServers(root: JsonObject): boolean {
  const values = Object.values(root);
  const has = (key: string) => values.some((value) => lookUp(value, key));
  // Many other files have a "url", such as a package.json.
  return has("command") || (has("url") && values.every(isObject));
}

function wrongKey(hosts: Host[], key: string): string {
  const { name, keys } = hosts.find(({ keys }) => keys[0] !== ROOT)!;
  const place = key === ROOT ? "at the root" : `in "${key}"`;
  return `it is ${place}, but ${name} looks in "${keys[0]}"`;
}

function findFolders(
  file: string | undefined,
  { owner }: Host,
  home: string | undefined,
  { workspaceFolder: given }: ConfigOptions,
): Pick<Context, "fileFolder" | "workspaceFolder" | "project"> {
  if (file === undefined) return { workspaceFolder: given, project: given };
  const fileFolder = dirname(file);
  const isHostFolder = HOST_FOLDER.test(basename(fileFolder));
  const above = isHostFolder ? dirname(fileFolder) : fileFolder;
  const isHome = home !== undefined && join(home, "/") === join(above, "/");
  // The user's own file applies to every project, so its place names none.
  const isUserFile = owner === "user" ||
    (owner === "user if in the home folder" && isHome);
  const workspaceFolder = given ?? (isUserFile ? undefined : above);
  const project = owner ? workspaceFolder : given;
  return { fileFolder, workspaceFolder, project };
}

function inputDefaults(root: unknown): Map<unknown, string> {
  const inputs = lookUp(root, "inputs") ?? lookUp(root, "mcp.inputs");
  const defaults = new Map<unknown, string>();
  for (const input of Array.isArray(inputs) ? inputs : []) {
    const value = lookUp(input, "default");
    if (typeof value === "string") defaults.set(lookUp(input, "id"), value);
  }
  return defaults;
}

/** Returns a function that throws if the file's settings rule out a server. */
function settingsCheck(root: unknown, host: Host): (name: string) => void {
  const { settings: keys } = host;
  if (!keys) return ignore;
  const [allowed, excluded] = [keys.allowed, keys.excluded].map((key) => {
    const names = lookUp(root, key);
    return new Set(Array.isArray(names) ? names : []);
  });
  const sandbox = lookUp(root, keys.sandbox);
  const isSandboxed = isObject(sandbox) ? sandbox.enabled : sandbox;
  return (name) => {
    if (excluded.has(name)) throw new Skip(`it is in "${keys.excluded}"`);
    if (allowed.size > 0 && !allowed.has(name)) {
      throw new Skip(`it is not in "${keys.allowed}"`);
    }
    if (isSandboxed) throw restrictedBy(keys.sandbox);
  };
}

/**
 * Returns a function that makes the counter of one entry. A short file can use
 * a long value many times, so without a limit it could fill the memory.
 */
function counters(): () => Context["count"] {
  const tooMuch = (limit: number, target: string) =>
    new Skip(
      `variables and env files add more than ${limit / MIB} MiB to ${target}`,
    );
  let addedToFile = 0;
  return () => {
    let added = 0;
    return (length) => {
      added += length;
      if (added > MAX_ADDED_TO_ENTRY) throw tooMuch(MAX_ADDED_TO_ENTRY, "it");
      addedToFile += length;
      if (addedToFile > MAX_ADDED_TO_FILE) {
        throw tooMuch(MAX_ADDED_TO_FILE, "this file's entries");
      }
    };
  };
}
