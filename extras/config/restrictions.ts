// The ways in which a host's file turns off a server or some of its tools, or
// puts it in a sandbox. A `Command` can do none of that, so its entry is skipped.
//
// Reading launches nothing, so a server's tools are not known. A rule counts if
// it could apply to one of them.

import { isObject } from "../../internal/wire/message.ts";
import { Skip } from "./files.ts";
import { entriesOf, itemsOf, lookUp, member } from "./json.ts";

/** Returns the key that restricts a server, if there is one. */
type Check = (name: string, entry: unknown) => string | undefined;

/** Reads a file's settings once, and returns the check for each of its servers. */
export type Restriction = (root: unknown, project: string) => Check;

/** A member of a server's own entry. */
function inEntry(key: string, restricts = isFilled): Restriction {
  return () => (_, entry) => {
    const value = member(entry, key);
    return value != null && restricts(value) ? key : undefined;
  };
}

/** A setting that applies to every server. */
function inFile(key: string, restricts = isFilled): Restriction {
  return (root) => {
    const value = lookUp(root, key);
    return () => value != null && restricts(value) ? key : undefined;
  };
}

function isFilled(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

const isText = (value: unknown) => typeof value === "string";
const textsAt = (root: unknown, key: string) =>
  itemsOf(lookUp(root, key)).filter(isText);

/** A rule for the tools whose full names match a pattern with `*` and `?`. */
type ToolRule = [key: string, pattern: unknown, denies: boolean];

/** Each server is compared with each rule, so their number has a bound. */
const MAX_TOOL_RULES = 1000;

/**
 * The last rule that matches a tool decides. `prefixOf` gives the start of the
 * full names of a server's tools, which ends in a separator.
 */
function byTool(rules: ToolRule[], prefixOf: (name: string) => string): Check {
  const parsed = rules.flatMap(([key, pattern, denies]) => {
    if (!isText(pattern)) return [];
    return { key, pattern, denies, start: pattern.split(/[*?]/, 1)[0] };
  });
  return (name) => {
    if (rules.length > MAX_TOOL_RULES) {
      throw new Skip(`its file has over ${MAX_TOOL_RULES} rules for tools`);
    }
    const prefix = prefixOf(name);
    // The last rule that may deny one of its tools, or that allows them all.
    const rule = parsed.findLast(({ pattern, start, denies }) => {
      if (!denies) return prefix.startsWith(start) && pattern === `${start}*`;
      return pattern === prefix.slice(0, -1) || start.startsWith(prefix) ||
        (start !== pattern && prefix.startsWith(start));
    });
    return rule?.denies ? rule.key : undefined;
  };
}

export const DISABLED_TOOLS: Restriction[] = [inEntry("disabledTools")];

export const COPILOT_CLI: Restriction[] = [
  inEntry("tools", (tools) => ![tools].flat().includes("*")),
];

export const VS_CODE: Restriction[] = [
  inEntry("sandboxEnabled"),
  inFile("chat.mcp.enabled", (on) => !on),
  inFile("chat.mcp.access", (access) => access !== "all" && access !== true),
];

/** `.claude.json` lists the servers that are turned off in each project. */
export const CLAUDE_CODE: Restriction[] = [(root, project) => {
  const key = "disabledMcpServers";
  const settings = member(member(root, "projects"), project);
  const names = new Set(itemsOf(member(settings, key)));
  return (name) => names.has(name) ? key : undefined;
}];

/** Gemini CLI's own tools, by name or by class, with or without an argument. */
const GEMINI_BUILT_IN = new RegExp(
  "^(activate_skill|ask_user|complete_task|(enter|exit)_plan_mode|" +
    "get_internal_docs|glob|google_web_search|grep_search|invoke_agent|" +
    "list_(directory|mcp_resources)|read_(file|many_files|mcp_resource)|" +
    "replace|run_shell_command|save_memory|search_file_content|update_topic|" +
    "tracker_((create|update|get)_task|list_tasks|add_dependency|visualize)|" +
    "web_fetch|write_(file|todos)|(?!DiscoveredMCP)[A-Z]\\w*Tool)(\\(|$)",
);

/** Gemini CLI names a tool `mcp_SERVER_TOOL`. */
const geminiTools: Restriction = (root) => {
  // A bare name that is not a built-in tool's may belong to any server.
  const excluded = textsAt(root, "tools.exclude")
    .filter((tool) => !GEMINI_BUILT_IN.test(tool))
    .map((tool) => tool.startsWith("mcp_") ? tool : "*");
  // Gemini CLI takes only these patterns as all of a server's tools.
  const allowed = ["tools.core", "tools.allowed"].flatMap((key) =>
    textsAt(root, key)
  )
    .filter((tool) => /^(mcp_(.+_)?)?\*$/.test(tool));
  return byTool(
    [
      // This list is for built-in tools, but it denies all that are not in it.
      ["tools.core", "*", Boolean(lookUp(root, "tools.core"))],
      ...allowed.map((tool): ToolRule => ["tools.allowed", tool, false]),
      ...excluded.map((tool): ToolRule => ["tools.exclude", tool, true]),
    ],
    (name) => `${name}_`.replace(/^(mcp_)?/, "mcp_").replace(/[^\w.:-]/g, "_"),
  );
};

/** Gemini CLI excludes a server whatever the case of its name. */
const geminiServers: Restriction = (root) => {
  const fold = (name: string) => name.trim().toLowerCase();
  const allowed = new Set(textsAt(root, "mcp.allowed"));
  const excluded = new Set(textsAt(root, "mcp.excluded").map(fold));
  return (name) => {
    if (excluded.has(fold(name)) || excluded.has("*")) return "mcp.excluded";
    if (allowed.size > 0 && !allowed.has(name)) return "mcp.allowed";
  };
};

export const GEMINI_CLI: Restriction[] = [
  inEntry("includeTools", () => true),
  inEntry("excludeTools"),
  inFile("tools.sandbox", (on) => Boolean(isObject(on) ? on.enabled : on)),
  inFile("policyPaths"),
  inFile("adminPolicyPaths"),
  geminiServers,
  geminiTools,
];

/** The three forms of opencode's rules, in a file or in one of its agents. */
function opencodeRules(settings: unknown): ToolRule[] {
  const rules: ToolRule[] = [];
  function add(key: string, action: unknown, effect: unknown): void {
    if (effect === undefined) return;
    rules.push([key, action, !effect || effect === "deny"]);
  }
  // A call to a server's tool has no resource, so only "*" matches it.
  for (const key of ["tools", "permission"]) {
    const map = member(settings, key) ?? {};
    for (
      const [action, value] of entriesOf(isObject(map) ? map : { "*": map })
    ) {
      add(key, action, isObject(value) ? value["*"] : value);
    }
  }
  const list = itemsOf(member(settings, "permissions")).filter(isObject);
  for (const { action, effect, resource = "*" } of list) {
    if (resource === "*") add("permissions", action, effect);
  }
  return rules;
}

/** opencode names a tool `SERVER_TOOL`. The default agent's rules come last. */
export const OPENCODE: Restriction[] = [(root) => {
  const agent = [member(root, "default_agent")].find(isText) ?? "build";
  const ofAgent = ["agent", "mode", "agents"]
    .map((key) => member(member(root, key), agent));
  return byTool(
    [root, ...ofAgent].flatMap(opencodeRules),
    (name) => `${name.replace(/[^\w-]/g, "_")}_`,
  );
}];

/** Zed's default profile has every server's tools, unless it is changed. */
const zedProfile: Restriction = (root) => {
  const id = [lookUp(root, "agent.default_profile")].find(isText) ?? "write";
  const profile = member(lookUp(root, "agent.profiles"), id);
  const hasAll = member(profile, "enable_all_context_servers") ??
    id === "write";
  return (name) => {
    const preset = member(member(profile, "context_servers"), name);
    const hidesOne = entriesOf(member(preset, "tools")).some(([, on]) => !on);
    return hidesOne || !hasAll ? "agent.profiles" : undefined;
  };
};

/** Zed names a tool `mcp:SERVER:TOOL`. */
const zedTools: Restriction = (root) => {
  const key = "agent.tool_permissions";
  const settings = lookUp(root, key);
  const denies = (rule: unknown) =>
    member(rule, "default") === "deny" || isFilled(member(rule, "always_deny"));
  const tools = [["*", settings], ...entriesOf(member(settings, "tools"))];
  return byTool(
    tools.map(([pattern, rule]) => [key, pattern, denies(rule)]),
    (name) => `mcp:${name}:`,
  );
};

export const ZED: Restriction[] = [inFile("disable_ai"), zedProfile, zedTools];
