// What each host does between reading an entry and launching it, as one table.
// docs/config.md says how each row was established.

import { parseDotenv, parseVsCodeEnv } from "./_config_env_file.ts";
import {
  BARE,
  BARE_CAPITALS,
  BARE_IF_SET,
  BRACED,
  DEFAULT_IF_EMPTY,
  DEFAULT_IF_UNSET,
  EDITOR,
  ENV,
  type Form,
  PERCENT_IF_SET,
  PLUGIN_ROOT,
  VS_CODE,
  WORKSPACE,
} from "./_config_variables.ts";

/** The rules for the entries of one kind of config file. */
export interface Host {
  name: string;
  /** The end of the file's path, written with forward slashes. */
  file?: RegExp;
  /** Text that the file must contain. */
  mentions?: string;
  /** The keys that hold its servers. `ROOT` means no key. */
  keys: string[];
  /** Whose file it is. A project's servers run in the project's folder. */
  owner?: "project" | "user" | "user if in the home folder";
  /** The values of `type` with which it launches a command. */
  types: RegExp;
  /** The variables in every string, and the further ones in `env`. */
  variables: Form[];
  envVariables?: Form[];
  /** The keys in which a leading `~` is the home folder. */
  tilde?: string[];
  /** What it takes in place of a string. In `env`, null unsets a variable. */
  scalars?: { args?: Scalar[]; env?: Scalar[] };
  /** Whether `PATH` in `env` is added to the host's own, or replaces it. */
  appendsPath?: boolean;
  /** How it parses an `envFile`. Without this, the key is ignored. */
  parseEnvFile?(text: string, file: string): [string, string][];
  /** The keys of an entry that restrict the server. */
  restrictions?: Restriction[];
  /** Settings elsewhere in the file that apply to all its servers. */
  settings?: { allowed: string; excluded: string; sandbox: string };
}

type Scalar = "number" | "boolean" | "null";

/** For each key that can restrict a server, whether a value does so. */
export const RESTRICTS = {
  sandboxEnabled: Boolean,
  includeTools: Array.isArray,
  excludeTools: isFilledArray,
  disabledTools: isFilledArray,
  tools: (value: unknown) => Array.isArray(value) && !value.includes("*"),
};

type Restriction = keyof typeof RESTRICTS;

function isFilledArray(value: unknown): boolean {
  return Array.isArray(value) && value.length > 0;
}

/** Stands for servers at the root of the file. */
export const ROOT = "";

const STDIO = /^stdio$/;
const STDIO_OR_LOCAL = /^(stdio|local)$/;
const ANY = /^/;

const CLAUDE_CODE: Host = {
  name: "Claude Code",
  keys: ["mcpServers"],
  // Copilot CLI reads `.mcp.json` too, and brings "local" and "tools" to it.
  types: STDIO_OR_LOCAL,
  restrictions: ["tools"],
  variables: [BRACED, DEFAULT_IF_UNSET],
};

const CLAUDE_CODE_PLUGIN: Host = {
  ...CLAUDE_CODE,
  file: /\/\.mcp\.json$/i,
  variables: [PLUGIN_ROOT, ...CLAUDE_CODE.variables],
};

const COPILOT_CLI: Host = {
  name: "Copilot CLI",
  keys: ["mcpServers", ROOT],
  types: STDIO_OR_LOCAL,
  variables: [BRACED, DEFAULT_IF_UNSET, BARE_IF_SET],
  envVariables: [BARE_CAPITALS],
  tilde: ["cwd"],
  restrictions: ["tools"],
};

const GEMINI_CLI: Host = {
  name: "Gemini CLI",
  file: /\/\.gemini\/settings\.json$/i,
  keys: ["mcpServers"],
  owner: "user if in the home folder",
  types: ANY,
  variables: [BRACED, DEFAULT_IF_EMPTY, BARE_IF_SET],
  envVariables: Deno.build.os === "windows" ? [BARE, PERCENT_IF_SET] : [BARE],
  scalars: { args: ["number", "boolean"] },
  restrictions: ["includeTools", "excludeTools"],
  settings: {
    allowed: "mcp.allowed",
    excluded: "mcp.excluded",
    sandbox: "tools.sandbox",
  },
};

const ROO_CODE: Host = {
  name: "Roo Code",
  keys: ["mcpServers"],
  types: STDIO,
  variables: [ENV, WORKSPACE],
  restrictions: ["disabledTools"],
};

const VS_CODE_FILE: Host = {
  name: "VS Code",
  keys: ["servers", "mcp.servers"],
  types: ANY,
  variables: VS_CODE,
  tilde: ["command", "args", "cwd"],
  scalars: { env: ["number", "boolean", "null"] },
  appendsPath: true,
  parseEnvFile: parseVsCodeEnv,
  restrictions: ["sandboxEnabled"],
};

/** Any other file with VS Code's keys. Other hosts borrow its format. */
const LIKE_VS_CODE: Host = {
  ...VS_CODE_FILE,
  variables: [DEFAULT_IF_EMPTY, ...VS_CODE, BRACED],
};

const ZED: Host = {
  name: "Zed",
  keys: ["context_servers"],
  types: ANY,
  variables: [],
};

/** A file whose host cannot be told, so it may have any host's syntax. */
const UNKNOWN: Host = {
  name: "its host",
  keys: ["mcpServers", ROOT],
  types: STDIO_OR_LOCAL,
  variables: [DEFAULT_IF_EMPTY, ...EDITOR, BRACED],
  envVariables: [BARE_CAPITALS],
  scalars: { env: ["number", "null"] },
  parseEnvFile: parseDotenv,
  restrictions: Object.keys(RESTRICTS) as Restriction[],
  settings: GEMINI_CLI.settings,
};

/** The first row that fits a file and a key applies. */
const HOSTS: Host[] = [
  // A plugin's servers run in the user's project, which the file does not tell.
  { ...CLAUDE_CODE_PLUGIN, keys: [ROOT] },
  { ...CLAUDE_CODE_PLUGIN, mentions: "${CLAUDE_PLUGIN_ROOT}" },
  { ...CLAUDE_CODE, file: /\/\.mcp\.json$/i, owner: "project" },
  { ...CLAUDE_CODE, file: /\/\.claude\.json$/i },
  {
    name: "Claude Desktop",
    file: /\/claude_desktop_config\.json$/i,
    keys: ["mcpServers"],
    types: STDIO_OR_LOCAL,
    variables: [],
    scalars: { env: ["number", "null"] },
  },
  {
    name: "Cline",
    file: /\/cline_mcp_settings\.json$/i,
    keys: ["mcpServers"],
    types: STDIO,
    variables: [ENV],
  },
  { ...COPILOT_CLI, file: /\/\.github\/mcp\.json$/i, owner: "project" },
  { ...COPILOT_CLI, file: /\/\.copilot\/mcp-config\.json$/i },
  {
    name: "Cursor",
    file: /\/\.cursor\/mcp\.json$/i,
    keys: ["mcpServers"],
    owner: "user if in the home folder",
    types: STDIO_OR_LOCAL,
    variables: [DEFAULT_IF_EMPTY, ...EDITOR, BRACED],
    scalars: { env: ["number", "null"] },
    parseEnvFile: parseDotenv,
  },
  GEMINI_CLI,
  { ...ROO_CODE, file: /\/\.roo\/mcp\.json$/i, owner: "project" },
  { ...ROO_CODE, file: /roo-cline\/.*\/mcp_settings\.json$/i, owner: "user" },
  {
    ...VS_CODE_FILE,
    file: /\/\.vscode\/(mcp|settings)\.json$/i,
    owner: "project",
  },
  {
    ...VS_CODE_FILE,
    file: /\/Code[^/]*\/User\/(mcp|settings)\.json$/i,
    owner: "user",
  },
  { ...LIKE_VS_CODE, file: /\/\.mcp\.json$/i, owner: "project" },
  { ...ZED, file: /\/\.zed\/settings\.json$/i, owner: "project" },
];

/** The rows that fit a file. `path` is undefined for text with no file. */
export function hostsOf(path: string | undefined, text: string): Host[] {
  const slashed = path?.replaceAll("\\", "/") ?? "";
  const hosts = HOSTS.filter(({ file, mentions = "" }) =>
    file?.test(slashed) && text.includes(mentions)
  );
  return hosts.length > 0 ? hosts : [UNKNOWN, LIKE_VS_CODE, ZED];
}
