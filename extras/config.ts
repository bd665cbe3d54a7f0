/**
 * Reads the config files of Claude Desktop, Claude Code, Cursor, VS Code, Zed
 * and Gemini CLI into commands that `connect` takes.
 *
 * Reading launches nothing. One bad entry never costs the others. Values stay
 * text: they are expanded once, reach no shell, and are in no error.
 *
 * @module
 */

import { basename, dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isObject, type JsonObject } from "../_protocol.ts";
import { type Command, INHERITED } from "../_spawn.ts";
import { decodeText, parseEnvFile, parseJsonc } from "./_config_text.ts";
import {
  type Dialect,
  dialectOf,
  expand,
  type Scope,
  Skip,
} from "./_config_variables.ts";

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
  /** The values of `${input:id}`, by id. */
  inputs?: Record<string, string>;
  /**
   * The value of `${workspaceFolder}`, and the base of a relative `cwd` or
   * `envFile`. `readConfig` defaults it from the file's place.
   */
  workspaceFolder?: string;
}

const ROOT_KEYS = ["mcpServers", "servers", "context_servers"];
/** A file in one of these belongs to the folder above. */
const HOST_FOLDERS = [".vscode", ".cursor", ".gemini", ".zed", ".roo"];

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
  const text = decodeText(await Deno.readFile(file), file);
  const folder = dirname(file);
  const above = HOST_FOLDERS.includes(basename(folder));
  const scope = toScope(options);
  scope.workspaceFolder ??= above ? dirname(folder) : folder;
  if (!options.env) scope.env = readVariable;
  return load(text, file, scope);
}

/**
 * Parses a config file's text. It reads no file but an entry's `envFile`, and
 * no variable but those in `options`.
 *
 * @throws If the text is not JSON, or has no known root key.
 */
export function parseConfig(text: string, options: ConfigOptions = {}): Config {
  return load(text, "config", toScope(options));
}

function toScope(options: ConfigOptions): Scope {
  const { env = {}, inputs = {}, workspaceFolder } = options;
  return {
    env: (name) => Object.hasOwn(env, name) ? env[name] : undefined,
    inputs,
    workspaceFolder,
  };
}

function readVariable(name: string): string | undefined {
  try {
    return Deno.env.get(name);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotCapable)) return undefined;
    throw new Skip(`reading the variable ${name} needs --allow-env`);
  }
}

function load(text: string, file: string, scope: Scope): Config {
  const root = parseJsonc(text, file);
  const keys = ROOT_KEYS.filter((key) => isObject(root) && key in root);
  if (!isObject(root) || keys.length === 0) {
    throw new TypeError(
      `Cannot read ${file}: it has none of the keys ${ROOT_KEYS.join(", ")}`,
    );
  }
  const servers = new Map<string, Command>();
  const skipped: Config["skipped"] = [];
  for (const key of keys) {
    const entries = root[key] ?? {};
    if (!isObject(entries)) {
      throw new TypeError(`Cannot read ${file}: "${key}" is not an object`);
    }
    const dialect = dialectOf(file, key);
    for (const [name, entry] of Object.entries(entries)) {
      try {
        if (servers.has(name)) throw new Skip(`"${key}" repeats the name`);
        servers.set(name, toCommand(stdioEntry(entry), scope, dialect));
      } catch (error) {
        if (!(error instanceof Skip)) throw error;
        skipped.push({ name, reason: error.message });
      }
    }
  }
  return { servers: Object.fromEntries(servers), skipped };
}

/** Gives an enabled stdio entry, with Zed's older form flattened. */
function stdioEntry(entry: unknown): JsonObject {
  if (!isObject(entry)) throw new Skip("the entry is not an object");
  for (const key of ["disabled", "enabled"]) {
    if (typeof (entry[key] ?? true) === "boolean") continue;
    throw new Skip(`"${key}" is not true or false`);
  }
  if (entry.disabled || entry.enabled === false) {
    throw new Skip("it is disabled");
  }
  const url = ["url", "httpUrl", "serverUrl"].find((key) => entry[key]);
  if (url) throw new Skip(`it is remote: it has "${url}"`);
  if ((entry.type ?? "stdio") !== "stdio") {
    throw new Skip('it is remote: its "type" is not "stdio"');
  }
  const { command } = entry;
  return isObject(command)
    ? { ...entry, ...command, command: command.path }
    : entry;
}

function toCommand(entry: JsonObject, scope: Scope, dialect: Dialect): Command {
  const text = (value: unknown, key: string): string => {
    if (typeof value === "string") {
      return expand(value, scope, dialect, key.startsWith("env."));
    }
    throw new Skip(`"${key}" is ${value == null ? "missing" : "not a string"}`);
  };
  const path = (key: string): string | undefined => {
    if (entry[key] == null || entry[key] === "") return undefined;
    const { workspaceFolder: base } = scope;
    const value = text(entry[key], key);
    return base === undefined ? value : resolve(base, value);
  };

  const command: Command = { command: text(entry.command, "command") };
  if (command.command === "") throw new Skip('"command" is empty');
  const [args, env] = [entry.args ?? [], entry.env ?? {}];
  if (!Array.isArray(args)) throw new Skip('"args" is not an array');
  if (!isObject(env)) throw new Skip('"env" is not an object');
  command.args = args.map((arg, index) => text(arg, `args[${index}]`));
  const [cwd, envFile] = [path("cwd"), path("envFile")];
  if (cwd !== undefined) command.cwd = cwd;

  const variables = new Map(envFile ? readEnvFile(envFile) : []);
  for (const [name, value] of Object.entries(env)) {
    if (typeof value === "number") variables.set(name, String(value));
    else if (value === null) variables.delete(name);
    else variables.set(name, text(value, `env.${name}`));
  }
  command.env = Object.fromEntries(variables);
  // A null unsets a variable, even one that is inherited by default.
  const inherited = INHERITED.filter((name) => env[name] !== null);
  if (inherited.length < INHERITED.length) command.inheritEnv = inherited;
  return command;
}

function readEnvFile(path: string): [string, string][] {
  const name = "envFile"; // Not its path, which may hold a variable's value.
  try {
    return parseEnvFile(decodeText(Deno.readFileSync(path), name), name);
  } catch (error) {
    if (error instanceof SyntaxError) throw new Skip(error.message);
    const problem = error instanceof Deno.errors.NotFound
      ? "does not exist"
      : error instanceof Deno.errors.NotCapable
      ? "needs --allow-read"
      : "cannot be read";
    throw new Skip(`its "envFile" ${problem}`);
  }
}
