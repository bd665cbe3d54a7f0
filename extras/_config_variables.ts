// The variables of config files, such as `${env:KEY}` and `${KEY:-default}`.
//
// Text is expanded in one pass, so a variable's value is never expanded again.
// What matches no host's syntax, such as the shell's `${X%/}`, stays as it is.

import { basename, dirname, sep } from "node:path";

/** Why one entry cannot be used. It names keys and variables, never values. */
export class Skip extends Error {}

/** Where variables get their values. */
export interface Scope {
  env(name: string): string | undefined;
  inputs: Record<string, string>;
  workspaceFolder?: string;
}

const NAME = "[A-Za-z_][A-Za-z0-9_]*";
const VARIABLE = new RegExp(
  String.raw`\$\{(?:` +
    String.raw`(?<name>${NAME}|/)(?::-(?<fallback>[^}]*))?|` +
    String
      .raw`(?<kind>env|input|config|command|workspaceFolder):(?<key>[^}]+)` +
    String.raw`)\}|\$(?<bare>${NAME})`,
  "g",
);

/** Which variables a file has, as far as its name and root key tell. */
export type Dialect = "none" | "braces" | "gemini" | "unknown";

export function dialectOf(file: string, rootKey: string): Dialect {
  const [folder, name] = [basename(dirname(file)), basename(file)];
  if (rootKey === "context_servers") return "none";
  if (name === "claude_desktop_config.json") return "none";
  if (folder === ".gemini") return "gemini";
  const isKnown = rootKey === "servers" || name === ".mcp.json" ||
    folder === ".cursor";
  return isKnown ? "braces" : "unknown";
}

/** Expands the variables in `text`. `isEnv` says that it is a value in `env`. */
export function expand(
  text: string,
  scope: Scope,
  dialect: Dialect,
  isEnv: boolean,
): string {
  if (dialect === "none") return text;
  return text.replace(VARIABLE, (whole, ...rest) => {
    const found: Record<string, string | undefined> = rest.at(-1);
    const { name, fallback, kind, key = "", bare } = found;
    if (bare) {
      const before = text[rest.at(-3) - 1] ?? "";
      return isEnv && isVariable(bare, before, dialect)
        ? fromEnv(bare, scope)
        : whole;
    }
    if (name && fallback !== undefined) return scope.env(name) || fallback;
    if (name) return builtIn(name, scope) ?? fromEnv(name, scope);
    if (kind === "env") return fromEnv(key, scope);
    if (kind !== "input") throw new Skip(`only an editor can fill ${whole}`);
    if (Object.hasOwn(scope.inputs, key)) return scope.inputs[key];
    throw new Skip(`no value was given for the input "${key}"`);
  });
}

/** Only Gemini CLI has `$NAME`. Elsewhere that may be part of a password. */
function isVariable(name: string, before: string, dialect: Dialect): boolean {
  if (dialect !== "unknown") return dialect === "gemini";
  return name === name.toUpperCase() && !/[\w$]/.test(before);
}

function fromEnv(name: string, scope: Scope): string {
  const value = scope.env(name);
  if (value === undefined) throw new Skip(`the variable ${name} is not set`);
  return value;
}

function builtIn(name: string, scope: Scope): string | undefined {
  switch (name) {
    case "/":
    case "pathSeparator":
      return sep;
    case "userHome":
      return fromEnv(sep === "\\" ? "USERPROFILE" : "HOME", scope);
    case "workspaceFolder":
      return workspaceFolder(scope);
    case "workspaceFolderBasename":
      return basename(workspaceFolder(scope));
  }
}

function workspaceFolder(scope: Scope): string {
  if (scope.workspaceFolder !== undefined) return scope.workspaceFolder;
  throw new Skip("no workspaceFolder was given");
}
