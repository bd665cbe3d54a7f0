// What each host does between reading an entry and launching it, as one table.
// docs/config.md says how each row was established.
//
// A row holds only what its host gives a meaning to. `rulesFor` adds the rest.

import { parseDotenv, parseVsCodeEnv } from "./_config_env_file.ts";
import { type Owner, slashed } from "./_config_folders.ts";
import {
  geminiSettings,
  opencodeSettings,
  type Settings,
} from "./_config_settings.ts";
import {
  BARE,
  BARE_CAPITALS,
  BARE_IF_SET,
  BRACED,
  BRACED_IF_SET,
  DEFAULT_IF_EMPTY,
  DEFAULT_IF_UNSET,
  EDITOR,
  type Form,
  LEFT_TO_THE_SERVER,
  ONLY_FOR_A_HOST,
  OPENCODE_ENV,
  OPENCODE_FILE,
  PERCENT_IF_SET,
  PLUGIN_ROOT,
  VS_CODE,
} from "./_config_variables.ts";

/** How the entries under one key of a config file are read. */
export interface Rules {
  owner?: Owner;
  /** The values of `type` that mean a command. */
  types: RegExp;
  /** The variables in every string, and the further ones in `env`. */
  variables: Form[];
  envVariables: Form[];
  /** The keys in which a leading `~` is the home folder. */
  tilde?: string[];
  /** What may stand in place of a string. */
  argScalars?: Scalar[];
  envScalars: Scalar[];
  /** Whether `PATH` in `env` is added to the host's own, or replaces it. */
  appendsPath?: boolean;
  /** Whether `command` may be an array, and `env` be named `environment`. */
  hasCommandArray?: boolean;
  parseEnvFile(text: string, file: string): [string, string][];
  /** The keys of an entry that restrict the server. */
  restrictions: Restriction[];
  /** The settings elsewhere in the file that apply to its servers. */
  settings: Settings[];
}

/** What one host gives a meaning to, in one kind of file. */
interface Host extends Partial<Rules> {
  /** The end of the file's path, written with forward slashes. */
  file?: RegExp;
  /** Text that the file must contain. */
  mentions?: string;
  /** The keys that hold its servers. `ROOT` means no key. */
  keys: string[];
  /** Variables of other hosts that here mean the text itself. */
  plainText?: Form[];
}

type Scalar = "number" | "boolean";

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

const ANY = /^/;

/** A file whose host cannot be told, so it may have any host's syntax. */
const UNKNOWN: Rules = {
  types: /^(stdio|local)$/,
  variables: [DEFAULT_IF_EMPTY, ...EDITOR, BRACED, ...ONLY_FOR_A_HOST],
  envVariables: [BARE_CAPITALS],
  envScalars: ["number"],
  parseEnvFile: parseDotenv,
  restrictions: Object.keys(RESTRICTS) as Restriction[],
  settings: [geminiSettings],
};

const EVERY_VARIABLE = [...UNKNOWN.variables, ...UNKNOWN.envVariables];

const CLAUDE_CODE: Host = {
  keys: ["mcpServers"],
  variables: [BRACED_IF_SET, DEFAULT_IF_UNSET],
  // Copilot CLI reads `.mcp.json` too, and brings "tools" to it.
  restrictions: ["tools"],
};

const MCP_JSON: Host = {
  ...CLAUDE_CODE,
  file: /\/\.mcp\.json$/i,
  plainText: [BARE_CAPITALS],
};

const CLAUDE_CODE_PLUGIN: Host = {
  ...MCP_JSON,
  owner: "host or plugin",
  variables: [PLUGIN_ROOT, BRACED_IF_SET, DEFAULT_IF_UNSET],
};

const COPILOT_CLI: Host = {
  keys: ["mcpServers", ROOT],
  variables: [BRACED_IF_SET, DEFAULT_IF_UNSET, BARE_IF_SET],
  tilde: ["cwd"],
  restrictions: ["tools"],
};

const OPENCODE: Host = {
  keys: ["mcp", "mcp.servers"],
  variables: [OPENCODE_ENV, OPENCODE_FILE],
  hasCommandArray: true,
  settings: [opencodeSettings],
};

const ROO_CODE: Host = {
  keys: ["mcpServers"],
  variables: [LEFT_TO_THE_SERVER],
  restrictions: ["disabledTools"],
};

/** Other hosts borrow VS Code's format, and add `${NAME}` to it. */
const LIKE_VS_CODE: Host = {
  keys: ["servers", "mcp.servers"],
  types: ANY,
  variables: [DEFAULT_IF_EMPTY, ...VS_CODE],
  plainText: [BARE_CAPITALS],
  tilde: ["command", "args", "cwd"],
  envScalars: ["number", "boolean"],
  appendsPath: true,
  parseEnvFile: parseVsCodeEnv,
  restrictions: ["sandboxEnabled"],
};

const VS_CODE_FILE: Host = {
  ...LIKE_VS_CODE,
  variables: VS_CODE,
  // They may be meant for a shell.
  plainText: [BARE_CAPITALS, BRACED, DEFAULT_IF_EMPTY],
};

const ZED: Host = {
  keys: ["context_servers"],
  types: ANY,
  plainText: EVERY_VARIABLE,
};

/** The first row that fits a file and a key applies. */
const HOSTS: Host[] = [
  { ...CLAUDE_CODE_PLUGIN, keys: [ROOT] },
  { ...CLAUDE_CODE_PLUGIN, mentions: "${CLAUDE_PLUGIN_ROOT}" },
  { ...MCP_JSON, owner: "project" },
  { ...LIKE_VS_CODE, file: MCP_JSON.file, owner: "project" },
  { ...CLAUDE_CODE, file: /\/\.claude\.json$/i, owner: "host or plugin" },
  {
    file: /\/claude_desktop_config\.json$/i,
    keys: ["mcpServers", "servers"], // Under neither has it variables.
    owner: "host or plugin",
    plainText: EVERY_VARIABLE,
  },
  {
    file: /\/cline_mcp_settings\.json$/i,
    keys: ["mcpServers"],
    owner: "host or plugin",
    variables: [LEFT_TO_THE_SERVER],
  },
  { ...COPILOT_CLI, file: /\/\.github\/mcp\.json$/i, owner: "project" },
  {
    ...COPILOT_CLI,
    file: /\/\.copilot\/mcp-config\.json$/i,
    owner: "host or plugin",
  },
  {
    file: /\/\.cursor\/mcp\.json$/i,
    keys: ["mcpServers"],
    owner: "user if in the home folder",
    plainText: [BARE_CAPITALS],
  },
  {
    file: /\/\.gemini\/settings\.json$/i,
    keys: ["mcpServers"],
    owner: "user if in the home folder",
    types: ANY,
    variables: [BRACED_IF_SET, BARE_IF_SET],
    envVariables: Deno.build.os === "windows" ? [BARE, PERCENT_IF_SET] : [BARE],
    argScalars: ["number", "boolean"],
    restrictions: ["includeTools", "excludeTools"],
    settings: [geminiSettings],
  },
  {
    file: /\/\.kiro\/settings\/mcp\.json$/i,
    keys: ["mcpServers"],
    owner: "user if in the home folder",
    restrictions: UNKNOWN.restrictions, // Its own is "disabledTools".
  },
  {
    ...OPENCODE,
    file: /\/\.config\/opencode\/(opencode|config)\.jsonc?$/i,
    owner: "user",
  },
  {
    ...OPENCODE,
    file: /\/opencode\.jsonc?$/i,
    owner: "user if in the home folder",
  },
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
  { ...ZED, file: /\/\.zed\/settings\.json$/i, owner: "project" },
];

/** In a file of an unknown host, these keys tell the format. */
const FORMATS = [LIKE_VS_CODE, ZED, OPENCODE];

/** In another host's file, VS Code's key does not change the environment. */
const BORROWED_FORMATS = [
  { ...LIKE_VS_CODE, appendsPath: false, parseEnvFile: parseDotenv },
  ZED,
  OPENCODE,
];

/** The rows that fit one file. */
export type Hosts = readonly Host[];

/** `path` is undefined for text with no file. */
export function hostsOf(path: string | undefined, text: string): Hosts {
  return HOSTS.filter(({ file, mentions = "" }) =>
    file?.test(slashed(path ?? "")) && text.includes(mentions)
  );
}

/** The row of the host that looks for servers in `key`, if there is one. */
export function hostOfKey(hosts: Hosts, key: string): Host | undefined {
  return hosts.find(({ keys }) => keys.includes(key));
}

/**
 * The one rule: where the host gives something a meaning, that meaning wins.
 * What it would refuse or ignore, and another host's own syntax, is read as in
 * a file of an unknown host.
 */
export function rulesFor(hosts: Hosts, key: string): Rules {
  const host = hostOfKey(hosts, key);
  const ofFile = host ?? hosts.find(({ keys }) => keys[0] !== ROOT);
  const row = host ?? hostOfKey(ofFile ? BORROWED_FORMATS : FORMATS, key);
  // Under any key, the file has the same owner, and its restrictions apply.
  const { owner, restrictions = [], settings = [] } = ofFile ?? {};
  const limits = row ?? UNKNOWN;
  const forms = (kind: "variables" | "envVariables") => [
    ...row?.[kind] ?? [],
    ...UNKNOWN[kind].filter((form) => !row?.plainText?.includes(form)),
  ];
  return {
    ...UNKNOWN,
    ...row,
    owner,
    variables: forms("variables"),
    envVariables: forms("envVariables"),
    // A restriction that the host ignores does not hold its server back.
    restrictions: [...new Set([...restrictions, ...limits.restrictions ?? []])],
    settings: [...new Set([...settings, ...limits.settings ?? []])],
  };
}
