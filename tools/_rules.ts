// The rules that check.ts holds a server to: where each stands, and its cure.

/** How firmly the spec asks for a rule. `advice` is where it is silent. */
export type Level = "MUST" | "SHOULD" | "advice";
export type Era = "modern" | "legacy";

interface Rule {
  /** Its level and section, in each era that has it. */
  modern?: [Level, string];
  legacy?: [Level, string];
  cure: string;
}

const STDIO = "basic/transports/stdio";
const LEGACY_STDIO = "basic/transports#stdio";

/** A rule that is a MUST in both eras. */
function must(modern: string, legacy: string, cure: string): Rule {
  return { modern: ["MUST", modern], legacy: ["MUST", legacy], cure };
}

export const RULES = {
  "stdout": must(
    STDIO,
    LEGACY_STDIO,
    "Write logs to stderr, and each message as one line of JSON-RPC.",
  ),
  "utf-8": must(
    "basic/transports",
    "basic/transports",
    "Read and write UTF-8, whatever the locale is.",
  ),
  "id-echo": must(
    "basic#responses",
    "basic#responses",
    "Answer each request once, with its id unchanged in type and value.",
  ),
  "split-write": must(
    STDIO,
    LEGACY_STDIO,
    "Gather bytes until a newline, and only then decode and parse them.",
  ),
  "merged-writes": must(
    STDIO,
    LEGACY_STDIO,
    "Handle every line of a read, not only the first.",
  ),
  "unknown-method": must(
    "basic#messages (JSON-RPC 2.0, section 5)",
    "basic#messages (JSON-RPC 2.0, section 5)",
    "Answer an unknown method with error -32601.",
  ),
  "unknown-method-code": {
    modern: ["advice", "schema#methodnotfounderror"],
    legacy: ["advice", "basic#messages (JSON-RPC 2.0, section 5.1)"],
    cure:
      "Use the code -32601, by which clients tell that a method is missing.",
  },
  "notification": must(
    "basic#notifications",
    "basic#notifications",
    "Send nothing in answer to a message that has no id.",
  ),
  "malformed-line": {
    modern: ["advice", STDIO],
    legacy: ["advice", LEGACY_STDIO],
    cure: "Answer a line that is not JSON with error -32700, and read on.",
  },
  "version": must(
    "basic/versioning#protocol-version-negotiation",
    "basic/lifecycle#version-negotiation",
    "Refuse an unknown version in _meta with -32022, `supported` and " +
      "`requested`. In `initialize`, answer with a version that you support.",
  ),
  "version-hint": {
    modern: [
      "SHOULD",
      "basic/versioning#backward-compatibility-with-initialization-based-versions",
    ],
    cure: "Name the supported versions in the error that answers `initialize`.",
  },
  "required-meta": {
    modern: ["MUST", "basic#_meta"],
    cure: "Refuse a request that lacks a required _meta field with -32602.",
  },
  "result-fields": must(
    "schema; basic#result-responses; server/utilities/caching",
    "schema; basic/lifecycle#initialization",
    "Add the fields that the schema requires of this result.",
  ),
  "server-info": {
    modern: ["SHOULD", "basic#_meta"],
    cure: "Put io.modelcontextprotocol/serverInfo in each result's _meta.",
  },
  "ping": {
    legacy: ["MUST", "basic/utilities/ping"],
    cure: "Answer `ping` with an empty result.",
  },
  "no-requests": {
    modern: ["MUST", `${STDIO}#receiving-messages`],
    cure: "Ask for input with an input_required result, never a request.",
  },
  "cancellation": {
    modern: ["MUST", `${STDIO}#cancellation`],
    legacy: ["SHOULD", "basic/utilities/cancellation"],
    cure: "After notifications/cancelled, send nothing more for that request.",
  },
  "exit-at-eof": {
    modern: ["SHOULD", `${STDIO}#shutdown`],
    legacy: ["advice", "basic/lifecycle#shutdown"],
    cure: "Exit when stdin ends, even if a timer or a socket is open.",
  },
  "leftover-process": {
    modern: ["advice", `${STDIO}#shutdown`],
    legacy: ["advice", "basic/lifecycle#shutdown"],
    cure: "End your child processes before you exit.",
  },
} satisfies Record<string, Rule>;

export type Check = keyof typeof RULES;

/** One broken rule. */
export interface Finding {
  check: Check;
  level: Level;
  /** The revision of the spec, then the page and section. */
  section: string;
  problem: string;
  /** What the server wrote or, where it wrote nothing, what it was sent. */
  bytes: string;
  cure: string;
}

/** The revision that each era is checked at. */
export const REVISION = { modern: "2026-07-28", legacy: "2025-11-25" };

/** Gives the finding for a rule of `era`. */
export function toFinding(
  check: Check,
  era: Era,
  problem: string,
  bytes: string,
): Finding {
  const { [era]: standing, cure }: Rule = RULES[check];
  const [level, page] = standing!;
  const section = `${REVISION[era]}/${page}`;
  const excerpt = bytes.length > 300 ? `${bytes.slice(0, 300)}...` : bytes;
  return { check, level, section, problem, bytes: excerpt, cure };
}
