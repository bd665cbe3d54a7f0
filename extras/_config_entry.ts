// From one entry of a config file to its command, by the rules of its host.

import { delimiter, resolve } from "node:path";
import { isObject, type JsonObject } from "../internal/message.ts";
import { type Command, INHERITED_ENV } from "../client.ts";
import { type Host, RESTRICTS } from "./_config_hosts.ts";
import { decodeText } from "./_config_text.ts";
import { expand, HOME, type Scope, Skip } from "./_config_variables.ts";

/** What an entry is read with, besides its variables. */
export interface Context extends Scope {
  host: Host;
  /** Where the server runs if its entry has no `cwd`. */
  project?: string;
  /** The home folder and the `PATH` of the host, if they are known. */
  home?: string;
  path?: string;
}

/** Windows ignores case in the name of a variable. */
export function envKey(name: string): string {
  return Deno.build.os === "windows" ? name.toUpperCase() : name;
}

export function restrictedBy(key: string): Skip {
  return new Skip(
    `it has a restriction that only its host can apply: "${key}"`,
  );
}

/** @throws {Skip} If the host would not launch the entry, or we cannot. */
export function toCommand(value: unknown, context: Context): Command {
  const entry = stdioEntry(value, context.host);
  const command = readString(entry.command, "command", context);
  if (command === "") throw new Skip('"command" is empty');
  const args = entry.args ?? [];
  if (!Array.isArray(args)) throw new Skip('"args" is not an array');
  const cwd = readPath(entry.cwd, "cwd", context) ?? context.project;
  return {
    command,
    args: args.map((arg, index) => readString(arg, "args", context, index)),
    ...(cwd !== undefined && { cwd }),
    ...readEnv(entry, context),
  };
}

/** Returns an enabled stdio entry, with Zed's older form flattened. */
function stdioEntry(entry: unknown, host: Host): JsonObject {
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
  if (!host.types.test(type)) throw new Skip('its "type" is not "stdio"');
  for (const key of host.restrictions ?? []) {
    if (RESTRICTS[key](entry[key])) throw restrictedBy(key);
  }
  const { command, settings } = entry;
  if (!command && settings) {
    throw new Skip(
      '"command" is missing: an extension of its host supplies it',
    );
  }
  return isObject(command)
    ? { ...entry, ...command, command: command.path }
    : entry;
}

/** Reads the value of `key`, or of its `member` if that is `args` or `env`. */
function readString(
  value: unknown,
  key: "command" | "args" | "env" | "cwd" | "envFile",
  context: Context,
  member?: number | string,
): string {
  const { host, home } = context;
  const isList = key === "args" || key === "env";
  const suffix = key === "args" ? `[${member}]` : `.${member}`;
  const label = isList ? key + suffix : key;
  if (typeof value !== "string") {
    const scalars: string[] = (isList && host.scalars?.[key]) || [];
    if (scalars.includes(typeof value)) return String(value);
    const isMissing = value == null && !isList;
    throw new Skip(`"${label}" is ${isMissing ? "missing" : "not a string"}`);
  }
  const envForms = key === "env" ? host.envVariables ?? [] : [];
  const text = expand(value, [...envForms, ...host.variables], context);
  if (text.includes("\0")) throw new Skip(`"${label}" has a NUL character`);
  if (!host.tilde?.includes(key) || !/^~($|[/\\])/.test(text)) return text;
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
  const path = readString(value, key, context);
  const base = context.workspaceFolder;
  return base === undefined ? path : resolve(base, path);
}

function readEnv(
  entry: JsonObject,
  context: Context,
): Pick<Command, "env" | "inheritEnv"> {
  const { host } = context;
  const env = entry.env ?? {};
  if (!isObject(env)) throw new Skip('"env" is not an object');

  const variables = new Map<string, [name: string, value: string]>();
  for (const pair of readEnvFile(entry, context)) {
    variables.set(envKey(pair[0]), pair);
  }
  const unset = new Set<string>();
  for (const [name, value] of Object.entries(env)) {
    const key = envKey(name);
    if (value === null && host.scalars?.env?.includes("null")) {
      variables.delete(key);
      unset.add(key);
      continue;
    }
    const before = key === "PATH" && host.appendsPath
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
  const { parseEnvFile } = context.host;
  const path = parseEnvFile && readPath(entry.envFile, "envFile", context);
  if (!path) return [];
  const name = "envFile"; // Not its path, which may hold a variable's value.
  try {
    // Reading a pipe or a device may never end. The same is true of some files
    // in /proc, which claim to be regular and empty.
    const { isFile, size } = Deno.statSync(path);
    if (!isFile) throw new Skip('its "envFile" is not a regular file');
    if (size === 0) return [];
    context.count(size);
    return parseEnvFile(decodeText(Deno.readFileSync(path), name), name);
  } catch (error) {
    if (error instanceof Skip) throw error;
    if (error instanceof SyntaxError) throw new Skip(error.message);
    const problem = error instanceof Deno.errors.NotFound
      ? "does not exist"
      : error instanceof Deno.errors.NotCapable
      ? "needs --allow-read"
      : "cannot be read";
    throw new Skip(`its "envFile" ${problem}`);
  }
}
