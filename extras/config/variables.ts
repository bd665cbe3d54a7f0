// The variables of config files, such as `${env:KEY}` and `${KEY:-default}`.
//
// Each syntax is a `Form`, and `hosts.ts` lists the forms of each host.
// Text is expanded in one pass, so a variable's value is never expanded again.
// Text that matches none of the host's forms stays as it is.

import { basename, join, resolve, sep } from "node:path";
import { readNamedFile, Skip } from "./files.ts";
import type { Folders } from "./folders.ts";

/** Where variables get their values. */
export interface Scope extends Folders {
  env(name: string): string | undefined;
  inputs: Record<string, string>;
  inputDefaults: Map<unknown, string>;
  /** Counts text that is added to an entry, and throws if it is too much. */
  count(length: number): void;
}

/**
 * One syntax for variables: a sticky pattern, and the value for its groups. The
 * pattern must stop at the next `${`, so that work is linear. With no value, the
 * text stays as it is.
 */
export type Form = [
  pattern: RegExp,
  value: (scope: Scope, ...groups: string[]) => string | undefined,
];

export const HOME = sep === "\\" ? "USERPROFILE" : "HOME";
const NAME = "[A-Za-z_][A-Za-z0-9_]*";

/** Replaces each variable in `text` by the first of `forms` that matches it. */
export function expand(text: string, forms: Form[], scope: Scope): string {
  let expanded = "";
  let end = 0;
  for (const { index } of text.matchAll(/[$%{]/g)) {
    if (index < end) continue;
    for (const [pattern, value] of forms) {
      pattern.lastIndex = index;
      const match = pattern.exec(text);
      if (!match) continue;
      const replacement = value(scope, ...match.slice(1)) ?? match[0];
      scope.count(replacement.length);
      expanded += text.slice(end, index) + replacement;
      end = index + match[0].length;
      break;
    }
  }
  return expanded + text.slice(end);
}

/** `${name}`, where `names` is a pattern. */
function braced(names: string, value: Form[1]): Form {
  return [new RegExp(String.raw`\$\{(${names})\}`, "y"), value];
}

/** `${name:argument}`, where `names` is a pattern. */
function withArgument(names: string, separator: string, value: Form[1]): Form {
  const source = String.raw`\$\{(${names})${separator}([^}]*?)(\}|\$\{)`;
  return [new RegExp(source, "y"), (scope, name, argument, end) => {
    if (end === "}") return value(scope, name, argument);
    // Hosts end it at the first `}`, or leave the inner variable as text.
    throw new Skip(
      `\${${name}${separator}...} has another variable inside it, ` +
        "which hosts do not expand",
    );
  }];
}

function fromEnv(scope: Scope, name: string): string {
  const value = scope.env(name);
  if (value === undefined) throw new Skip(`the variable ${name} is not set`);
  return value;
}

function fromInputs(scope: Scope, id: string): string {
  if (Object.hasOwn(scope.inputs, id)) return scope.inputs[id];
  const text = scope.inputDefaults.get(id);
  if (text === undefined) {
    throw new Skip(`no value was given for the input "${id}"`);
  }
  // A default can have variables, but cannot use the default of another input.
  scope.count(text.length);
  return expand(text, VS_CODE, { ...scope, inputDefaults: new Map() });
}

function fromFile(scope: Scope, whole: string, written: string): string {
  if (scope.fileFolder === undefined) needsHost(scope, whole);
  const path = expand(written, [OPENCODE_ENV], scope);
  const file = path.startsWith("~/")
    ? join(fromEnv(scope, HOME), path.slice(2))
    : resolve(scope.fileFolder, path);
  return readNamedFile(file, whole, scope.count).trim();
}

function workspaceFolder(scope: Scope): string {
  if (scope.workspaceFolder !== undefined) return scope.workspaceFolder;
  throw new Skip("no workspaceFolder was given");
}

function needsHost(_: Scope, placeholder: string): never {
  throw new Skip(`only its host can fill ${placeholder}`);
}

const ifSet: Form[1] = (scope, name) => scope.env(name);
const workspaceName: Form[1] = (scope) => basename(workspaceFolder(scope));

export const BRACED = braced(NAME, fromEnv);
export const WORKSPACE = braced("workspaceFolder", workspaceFolder);
export const ENV = withArgument(
  "env",
  ":",
  (scope, _, name) => fromEnv(scope, name),
);

/** Warp's `${NAME}`. It takes all text in the braces as a name, and refuses "". */
export const BRACED_NOT_EMPTY = braced("[^{}]+", (scope, name) => {
  if (/\W/.test(name)) {
    throw new Skip("a ${...} in it is not a variable's name");
  }
  const value = fromEnv(scope, name);
  if (value === "") throw new Skip(`the variable ${name} is empty`);
  return value;
});

// `${NAME:-default}`. Hosts differ in whether an empty variable counts as set.
export const DEFAULT_IF_UNSET = withArgument(
  NAME,
  ":-",
  (scope, name, fallback) => scope.env(name) ?? fallback,
);
export const DEFAULT_IF_EMPTY = withArgument(
  NAME,
  ":-",
  (scope, name, fallback) => scope.env(name) || fallback,
);

export const BARE: Form = [/\$([A-Za-z_]\w*)/y, fromEnv];
export const BARE_IF_SET: Form = [/\$([A-Za-z_]\w*)/y, ifSet];
export const PERCENT_IF_SET: Form = [/%([A-Za-z_]\w*)%/y, ifSet];
/** `$NAME` in capitals at the start of a word, so not a part of a password. */
export const BARE_CAPITALS: Form = [
  /(?<![\w$])\$([A-Z_][A-Z\d_]*)\b/y,
  fromEnv,
];

export const OPENCODE_ENV: Form = [/\{env:([^{}]+)\}/y, fromEnv];
/** `{file:path}` is that file's text. The path may use `{env:NAME}`. */
export const OPENCODE_FILE: Form = [
  /(\{file:([^{}]*(?:\{env:[^{}]*\}[^{}]*){0,16})\})/y,
  fromFile,
];

/**
 * Placeholders whose values a host keeps to itself. They are listed by name,
 * since a script's `${process.pid}` or `${file:0:2}` must stay as it is.
 */
export const ONLY_FOR_A_HOST: Form[] = [
  [/(\$\{user_config\.[^{}]+\})/y, needsHost],
  [/(\$\{\{ *(?:secrets|inputs|vars)\.[^{}]+\}\})/y, needsHost],
  [/(\$\{(?:file|localEnv|containerEnv):[^\d {}=+?-][^{}]*\})/y, needsHost],
];

/** The folder of a plugin's `.mcp.json`. */
export const PLUGIN_ROOT = braced(
  "CLAUDE_PLUGIN_ROOT",
  (scope, name) => scope.fileFolder ?? fromEnv(scope, name),
);

/** What Cursor takes over from VS Code. */
export const EDITOR: Form[] = [
  ENV,
  WORKSPACE,
  braced("workspaceFolderBasename", workspaceName),
  braced("userHome", (scope) => fromEnv(scope, HOME)),
  braced("pathSeparator|/", () => sep),
];

/** VS Code's own, with its older names and those that need an open file. */
export const VS_CODE: Form[] = [
  ...EDITOR,
  withArgument("input", ":", (scope, _, id) => fromInputs(scope, id)),
  braced("workspaceRoot|cwd", workspaceFolder),
  braced("workspaceRootFolderName", workspaceName),
  braced(
    "(?:file|relativeFile)(?:(?:Basename|Dirname|Extname|Workspace)[A-Za-z]*)?|" +
      "exec(?:Path|InstallFolder)|(?:line|column)Number|selectedText|" +
      "(?:config|command|workspaceFolder(?:Basename)?|extensionInstallFolder):[^{}]*",
    (scope, name) => needsHost(scope, `\${${name}}`),
  ),
];
