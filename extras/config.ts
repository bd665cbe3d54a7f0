/**
 * Reads the config files of Claude Desktop, Claude Code, Cursor, VS Code, Zed,
 * Gemini CLI, Copilot CLI, Cline, Roo Code, Kiro and opencode into commands that
 * `connect` takes. Each entry becomes a command, or is skipped with a reason.
 * Where the file's host gives something a meaning, that meaning wins.
 *
 * Reading launches nothing, and a bad entry does not affect the others. Values
 * are expanded once, are passed to no shell, and appear in no error.
 *
 * @module
 */

import { resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { isObject, type JsonObject } from "../internal/wire/message.ts";
import type { Command } from "../client.ts";
import { type Context, envKey, toCommand } from "./_config_entry.ts";
import { MIB, readConfigFile, Skip } from "./_config_files.ts";
import { findFolders } from "./_config_folders.ts";
import {
  hostOfKey,
  type Hosts,
  hostsOf,
  ROOT,
  rulesFor,
} from "./_config_hosts.ts";
import { lookUp } from "./_config_settings.ts";
import { parseJsonc } from "./_config_text.ts";
import { HOME } from "./_config_variables.ts";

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

const COMMON_KEYS = ["mcpServers", "servers", "context_servers"];

/** How much text variables and env files may add to one entry, and to all. */
const MAX_ADDED_TO_ENTRY = MIB;
const MAX_ADDED_TO_FILE = 16 * MIB;

/**
 * Reads a config file, or a pipe. Needs `--allow-read`, and `--allow-env` for the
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
  const text = await readConfigFile(file);
  const environment = toEnvironment(options.env ?? process.env);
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
  return load(text, undefined, toEnvironment(options.env ?? {}), options);
}

type Environment = Pick<Context, "env" | "envIfPermitted" | "home" | "path">;

function toEnvironment(
  variables: Record<string, string | undefined>,
): Environment {
  // Listing these would need the permission for every variable.
  if (variables === process.env) {
    return { env: readVariable, envIfPermitted: readIfPermitted };
  }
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

  for (const [key, entries] of findServers(root, hosts, file ?? "config")) {
    const rules = rulesFor(hosts, key);
    const checks = rules.settings.map((settings) => settings(root));
    const context = {
      ...environment,
      ...findFolders(file, rules.owner, {
        home: environment.home,
        given: options.workspaceFolder,
      }),
      rules,
      inputs: options.inputs ?? {},
      inputDefaults: inputDefaults(root),
    };
    for (const [name, entry] of Object.entries(entries)) {
      try {
        if (servers.has(name)) throw new Skip(`"${key}" repeats the name`);
        for (const check of checks) check(name);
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

/** Returns each key that holds servers, with its entries. */
function findServers(
  root: unknown,
  hosts: Hosts,
  file: string,
): [string, JsonObject][] {
  const found: [string, unknown][] = [
    ...COMMON_KEYS.map((key): [string, unknown] => [key, lookUp(root, key)]),
    ...underMcp(root, hostOfKey(hosts, "mcp") !== undefined),
  ];
  const present = found.filter(([, entries]) => entries !== undefined);
  if (present.length === 0) {
    if (isObject(root) && looksLikeServers(root)) return [[ROOT, root]];
    const keys = found.map(([key]) => key).join(", ");
    throw new TypeError(`Cannot read ${file}: it has none of the keys ${keys}`);
  }
  // The host's own keys come first, so that their entries keep their names.
  const rank = (key: string) => hostOfKey(hosts, key) ? 0 : 1;
  present.sort(([a], [b]) => rank(a) - rank(b));
  return present.flatMap(([key, value]): [string, JsonObject][] => {
    const entries = value ?? {};
    if (isObject(entries)) return [[key, entries]];
    // Beside a common key, `mcp` may hold any setting of any program.
    if (!COMMON_KEYS.includes(key) && present.length > 1) return [];
    throw new TypeError(`Cannot read ${file}: "${key}" is not an object`);
  });
}

/** `mcp` holds opencode's servers, but only settings for most other hosts. */
function underMcp(root: unknown, isOpencode: boolean): [string, unknown][] {
  const mcp = lookUp(root, "mcp");
  const nested = lookUp(root, "mcp.servers");
  // opencode has two settings in there, whose names a server may also have.
  const isEntry = (value: unknown) => typeof lookUp(value, "type") === "string";
  const entries = Object.entries(isObject(mcp) ? mcp : {}).filter(
    ([name, value]) => isEntry(value) || !["servers", "timeout"].includes(name),
  );
  const hasServers = isOpencode ||
    entries.some(([, value]) => isEntry(value) || lookUp(value, "command"));
  const direct = isObject(mcp) ? Object.fromEntries(entries) : mcp;
  return [
    ["mcp", hasServers ? direct : undefined],
    ["mcp.servers", isEntry(nested) ? undefined : nested],
  ];
}

function looksLikeServers(root: JsonObject): boolean {
  const values = Object.values(root);
  const has = (key: string) => values.some((value) => lookUp(value, key));
  // Many other files have a "url", such as a package.json.
  return has("command") || (has("url") && values.every(isObject));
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
