// Settings that lie outside a server's entry, and still rule the server out.

import { isObject } from "../internal/wire/message.ts";
import { Skip } from "./_config_files.ts";

/** Reads a file's settings. The result throws if they rule out a server. */
export type Settings = (root: unknown) => (name: string) => void;

/** Finds a setting such as `mcp.servers`, as one key or as two nested ones. */
export function lookUp(root: unknown, key: string): unknown {
  if (!isObject(root)) return undefined;
  const [outer, inner] = key.split(".");
  return key in root || !inner ? root[key] : lookUp(root[outer], inner);
}

export function restrictedBy(key: string): Skip {
  return new Skip(
    `it has a restriction that only its host can apply: "${key}"`,
  );
}

/** Gemini CLI lists servers by name, and can put them all in a sandbox. */
export const geminiSettings: Settings = (root) => {
  const [allowed, excluded] = ["mcp.allowed", "mcp.excluded"].map((key) => {
    const names = lookUp(root, key);
    return new Set(Array.isArray(names) ? names : []);
  });
  const sandbox = lookUp(root, "tools.sandbox");
  const isSandboxed = isObject(sandbox) ? sandbox.enabled : sandbox;
  return (name) => {
    if (excluded.has(name)) throw new Skip('it is in "mcp.excluded"');
    if (allowed.size > 0 && !allowed.has(name)) {
      throw new Skip('it is not in "mcp.allowed"');
    }
    if (isSandboxed) throw restrictedBy("tools.sandbox");
  };
};

/** Each server is compared with each pattern, so their number has a bound. */
const MAX_PATTERNS = 1000;

/**
 * opencode names a tool `SERVER_TOOL`, and turns tools off by patterns with `*`
 * and `?`. The last pattern that matches a tool decides.
 */
export const opencodeSettings: Settings = (root) => {
  const rules = ["tools", "permission"].flatMap((key) => {
    const value = lookUp(root, key) ?? {};
    return Object.entries(isObject(value) ? value : { "*": value })
      .map(([pattern, action]) => ({
        key,
        pattern,
        start: pattern.split(/[*?]/, 1)[0],
        denies: action === false || (lookUp(action, "*") ?? action) === "deny",
      }));
  });
  return (name) => {
    if (rules.length > MAX_PATTERNS) {
      throw new Skip(
        `"tools" and "permission" have more than ${MAX_PATTERNS} patterns`,
      );
    }
    const prefix = `${name.replace(/[^\w-]/g, "_")}_`;
    // The last rule that may deny one of its tools, or that allows them all.
    const rule = rules.findLast(({ pattern, start, denies }) => {
      if (!denies) return prefix.startsWith(start) && pattern === `${start}*`;
      return pattern === name || start.startsWith(prefix) ||
        (start !== pattern && prefix.startsWith(start));
    });
    if (rule?.denies) throw restrictedBy(rule.key);
  };
};
