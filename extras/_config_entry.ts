// From one entry of a config file to its command, by the rules of its host.

import { delimiter, resolve } from "node:path";
import { isObject, type JsonObject } from "../internal/wire/message.ts";
import { type Command, INHERITED_ENV } from "../client.ts";
import { readNamedFile, Skip } from "./_config_files.ts";
import type { Folders } from "./_config_folders.ts";
import { RESTRICTS, type Rules } from "./_config_hosts.ts";
import { restrictedBy } from "./_config_settings.ts";
import { expand, HOME, type Scope } from "./_config_variables.ts";

/** What an entry is read with, besides its variables. */
export interface Context extends Scope, Folders {
  rules: Rules;
  /** The home folder and the `PATH` of the host, if they are known. */
  home?: string;
  path?: string;
}

const SHELL = /(^|[/\\])(ba|da|z)?sh(\.exe)?$/;

/** Windows ignores case in the name of a variable. */
export function envKey(name: string): string {
  return Deno.build.os === "windows" ? name.toUpperCase() : name;
}

/** @throws {Skip} If the entry cannot be launched. */
export function toCommand(value: unknown, context: Context): Command {
  const entry = stdioEntry(value, context.rules);
  const command = readString(entry.command, "command", context);
  if (command === "") throw new Skip('"command" is empty');
  const args = entry.args ?? [];
  if (!Array.isArray(args)) throw new Skip('"args" is not an array');
  const cwd = readPath(entry.cwd, "cwd", context);
  const { base, defaultCwd } = context;
  const isShell = SHELL.test(command);
  const environment = readEnv(entry, context);
  const serverMayHave = (name: string) =>
    isShell || Object.hasOwn(environment.env ?? {}, name);
  const forArgs = { ...context, serverMayHave };
  const folder = cwd === undefined ? defaultCwd : inFolder(base, cwd);
  return {
    command,
    args: args.map((arg, index) => readString(arg, "args", forArgs, index)),
    ...(folder !== undefined && { cwd: folder }),
    ...environment,
  };
}

/** Returns an enabled stdio entry, in the form that most hosts have. */
function stdioEntry(entry: unknown, rules: Rules): JsonObject {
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
  const type = entry.type ?? "stdio";
  if (typeof type !== "string") throw new Skip('"type" is not a string');
  if (/http|sse|^ws$|remote/i.test(type)) {
    throw new Skip('it is remote: its "type" is not "stdio"');
  }
  if (!rules.types.test(type)) {
    throw new Skip('its "type" is not "stdio" or "local"');
  }
  for (const key of rules.restrictions ?? []) {
    if (RESTRICTS[key](entry[key])) throw restrictedBy(key);
  }
  const { command, settings } = entry;
  if (!command && settings) {
    throw new Skip(
      '"command" is missing: an extension of its host supplies it',
    );
  }
  // Zed's older form.
  if (isObject(command)) return { ...entry, ...command, command: command.path };
  return rules.hasCommandArray ? fromOpencode(entry) : entry;
}

function fromOpencode(entry: JsonObject): JsonObject {
  const [command, ...rest] = [entry.command].flat();
  const args = entry.args ?? [];
  const env = entry.env ?? {};
  const environment = entry.environment ?? {};
  if (!isObject(environment)) throw new Skip('"environment" is not an object');
  if (rest.some((arg) => typeof arg !== "string")) {
    throw new Skip('"command" has an item that is not a string');
  }
  return {
    ...entry,
    command,
    args: Array.isArray(args) ? [...rest, ...args] : args,
    env: isObject(env) ? { ...env, ...environment } : env,
  };
}

/** Reads the value of `key`, or of its `member` if that is `args` or `env`. */
function readString(
  value: unknown,
  key: "command" | "args" | "env" | "cwd" | "envFile",
  context: Context,
  member?: number | string,
): string {
  const { rules, home } = context;
  const isList = key === "args" || key === "env";
  const suffix = key === "args" ? `[${member}]` : `.${member}`;
  const label = isList ? key + suffix : key;
  if (typeof value !== "string") {
    const scalars = key === "args" ? rules.argScalars : rules.envScalars;
    const isTaken = isList && scalars?.some((type) => type === typeof value);
    if (isTaken) return String(value);
    const isMissing = value == null && !isList;
    throw new Skip(`"${label}" is ${isMissing ? "missing" : "not a string"}`);
  }
  const envForms = key === "env" ? rules.envVariables : [];
  const text = expand(value, [...envForms, ...rules.variables], context);
  if (text.includes("\0")) throw new Skip(`"${label}" has a NUL character`);
  if (!rules.tilde?.includes(key) || !/^~($|[/\\])/.test(text)) return text;
  if (home !== undefined) return home + text.slice(1);
  if (key === "args") return text; // Many programs expand it themselves.
  throw new Skip(`"${key}" starts with ~, but ${HOME} cannot be read`);
}

function readPath(
  value: unknown,
  key: "cwd" | "envFile",
  context: Context,
): string | undefined {
  if (value == null || value === "") return undefined;
  return readString(value, key, context);
}

function inFolder(folder: string | undefined, path: string): string {
  return folder === undefined ? path : resolve(folder, path);
}

function readEnv(
  entry: JsonObject,
  context: Context,
): Pick<Command, "env" | "inheritEnv"> {
  const { rules } = context;
  const env = entry.env ?? {};
  if (!isObject(env)) throw new Skip('"env" is not an object');

  const variables = new Map<string, [name: string, value: string]>();
  for (const pair of readEnvFile(entry, context)) {
    variables.set(envKey(pair[0]), pair);
  }
  const unset = new Set<string>();
  for (const [name, value] of Object.entries(env)) {
    const key = envKey(name);
    if (value === null) {
      variables.delete(key);
      unset.add(key);
      continue;
    }
    const before = key === "PATH" && rules.appendsPath
      ? variables.get(key)?.[1] ?? context.path
      : undefined;
    const text = readString(value, "env", context, name);
    variables.set(key, [name, before ? before + delimiter + text : text]);
  }

  // A null unsets a variable, even one that is inherited by default.
  const inheritEnv = INHERITED_ENV.filter((name) => !unset.has(envKey(name)));
  return {
    env: Object.fromEntries(variables.values()),
    ...(inheritEnv.length < INHERITED_ENV.length && { inheritEnv }),
  };
}

function readEnvFile(entry: JsonObject, context: Context): [string, string][] {
  const path = readPath(entry.envFile, "envFile", context);
  if (!path) return [];
  const { base, envFileFolders = [], rules, count } = context;
  const places = [base, ...envFileFolders].map((at) => inFolder(at, path));
  const file = places.find((place) => exists(place)) ?? places[0];
  const text = readNamedFile(file, "envFile", count);
  try {
    return rules.parseEnvFile(text, "envFile");
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new Skip(error.message);
  }
}

function exists(path: string): boolean {
  try {
    Deno.statSync(path);
    return true;
  } catch {
    return false;
  }
}
