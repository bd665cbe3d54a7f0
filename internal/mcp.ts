// The revisions of MCP, and the rules that a client and a server share: log
// levels, subscription filters and input rounds.
//
// "Modern" is revision 2026-07-28, in which each request carries its version.
// "Legacy" is the four before it, which open with `initialize`.

import {
  asObject,
  checkLimit,
  isObject,
  type JsonObject,
  type NotificationMessage,
} from "./message.ts";
import { catchAndReport, createReport, type Report } from "./report.ts";
import type { Outcome } from "./rpc.ts";
import type { Progress } from "./rpc_outgoing.ts";
import { abortable, delay, pace } from "./wait.ts";

/** Revisions are dates, so a later one compares as greater. */
export const MODERN = "2026-07-28";
/** Newest first. */
export const LEGACY = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/** The error codes that MCP adds to those of JSON-RPC. */
export const McpCode = {
  legacyResourceNotFound: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
} as const;

/** The reserved keys of `_meta`. */
export const Meta = {
  protocolVersion: "io.modelcontextprotocol/protocolVersion",
  clientCapabilities: "io.modelcontextprotocol/clientCapabilities",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  serverInfo: "io.modelcontextprotocol/serverInfo",
  subscriptionId: "io.modelcontextprotocol/subscriptionId",
  logLevel: "io.modelcontextprotocol/logLevel",
} as const;

/** How a client or a server introduces itself. */
export interface Implementation {
  /** A name for programs. */
  name: string;
  /** The program's own version. */
  version: string;
  /** Any other member of the spec's `Implementation`, such as `title`. */
  [member: string]: unknown;
}

/** The other side's name and version. They are for display, so not checked. */
export function toInfo(value: unknown): Implementation | undefined {
  return isObject(value) ? value as Implementation : undefined;
}

/** What a server said about itself. */
export interface ServerDescription {
  /** The revision in use, such as `2026-07-28`. */
  readonly protocolVersion: string;
  /** Its name and version, which a modern server may leave out. */
  readonly info?: Implementation;
  /** What it can do. */
  readonly capabilities: Record<string, JsonObject | undefined>;
  /** How to use it, written for a model. */
  readonly instructions?: string;
}

/** The options of one request. */
export interface RequestOptions {
  /** Cancels the request, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Milliseconds to wait for a response. Defaults to the client's `timeout`. */
  timeout?: number;
  /** Asks for progress reports, and receives them. */
  onProgress?: (progress: Progress) => void;
  /** Asks for progress reports, and starts `timeout` again at each one. */
  resetTimeoutOnProgress?: boolean;
  /** Milliseconds for the whole request, with any progress and input rounds. */
  maxTotalTimeout?: number;
  /**
   * Returns an `input_required` result to the caller, and runs no handler. A
   * legacy server asks with requests instead, which still go to `handlers`.
   */
  allowInputRequired?: boolean;
}

/**
 * A function from params to a result. Its params are a `JsonObject`, unless it
 * declares a narrower `type` or `interface`, which nothing checks.
 *
 * The first form accepts a narrower `type`, as TypeScript does for methods. The
 * second accepts an `interface`. It is overloaded so that TypeScript infers
 * nothing from it, and its last overload gives `Parameters` the same tuple as
 * the first form does.
 *
 * @internal
 */
export type MethodHandler<Context> =
  | { handle(...args: Args<unknown, Context>): Result }["handle"]
  | {
    // deno-lint-ignore no-explicit-any -- With `unknown`, no interface would fit.
    handle(...args: Args<any, Context>): Result;
    handle<Value>(...args: Args<Value, Context>): Result;
  }["handle"];
/** @internal */
type Args<Value, Context> = [params: Record<string, Value>, context: Context];
/** @internal */
type Result = object | Promise<object>;

/** The options that `connect` and `serve` have in common. */
export interface ConnectionOptions {
  /** The protocol revisions to speak. Defaults to all five. */
  versions?: readonly string[];
  /** The longest line to accept, in bytes. Defaults to 64 MiB. */
  maxMessageBytes?: number;
  /** Receives each notification that no request or subscription takes. */
  onNotification?: (notification: NotificationMessage) => void;
  /**
   * Receives each error that has no caller to reject: a bad line, a handler
   * that threw. Defaults to a short, rate-limited line on stderr.
   */
  onError?: (error: Error) => void;
  /** Sees each line that is read or written, bad ones too. */
  tap?: (direction: "in" | "out", line: string) => void;
}

/** `ConnectionOptions`, checked. None of its callbacks throws. */
export interface ConnectionSettings
  extends Pick<ConnectionOptions, "maxMessageBytes" | "tap"> {
  /** The revisions that this side speaks. `legacy` is newest first. */
  versions: { modern: boolean; legacy: string[] };
  onNotification(notification: NotificationMessage): void;
  report: Report;
}

export function checkConnectionOptions(
  options: ConnectionOptions,
): ConnectionSettings {
  const known = [MODERN, ...LEGACY];
  const { maxMessageBytes, tap, onNotification: hear } = options;
  const chosen = options.versions ?? known;
  if (chosen.length === 0 || chosen.some((each) => !known.includes(each))) {
    throw new RangeError(
      `Cannot speak versions [${chosen}]: choose from ${known.join(", ")}`,
    );
  }
  if (maxMessageBytes !== undefined) {
    checkLimit("maxMessageBytes", maxMessageBytes, 1);
  }
  const report = createReport(options.onError);
  return {
    versions: {
      modern: chosen.includes(MODERN),
      legacy: LEGACY.filter((each) => chosen.includes(each)),
    },
    maxMessageBytes,
    tap: tap && catchAndReport(tap, "tap", report),
    onNotification: catchAndReport(hear, "onNotification", report),
    report,
  };
}

// Logs

export const LOG = "notifications/message";

/** From the least severe to the most. */
// deno-fmt-ignore
export const LOG_LEVELS = [
  "debug", "info", "notice", "warning",
  "error", "critical", "alert", "emergency",
] as const;

/** A level's place in `LOG_LEVELS`, or -1 for anything else. */
export function severity(level: unknown): number {
  return (LOG_LEVELS as readonly unknown[]).indexOf(level);
}

// Subscriptions

/** The changes that a subscription asks for. */
export interface SubscriptionFilter {
  /** Asks for `notifications/tools/list_changed`. */
  toolsListChanged?: boolean;
  /** Asks for `notifications/prompts/list_changed`. */
  promptsListChanged?: boolean;
  /** Asks for `notifications/resources/list_changed`. */
  resourcesListChanged?: boolean;
  /** Asks for `notifications/resources/updated`, at or under these URIs. */
  resourceSubscriptions?: string[];
}

export const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";
export const UPDATED = "notifications/resources/updated";
const LISTS = ["tools", "prompts", "resources"] as const;

/** Whether `method` is one that subscriptions carry. */
export function isChange(method: string): boolean {
  return method === UPDATED ||
    LISTS.some((list) => method === `notifications/${list}/list_changed`);
}

/** Whether `value` has the shape of a filter. */
export function isFilter(value: unknown): value is SubscriptionFilter {
  if (!isObject(value)) return false;
  const uris = value.resourceSubscriptions ?? [];
  return Array.isArray(uris) && uris.every((uri) => typeof uri === "string");
}

/** The part of a filter that a server supports, ready for matching. */
export class SupportedFilter {
  readonly value: SubscriptionFilter = {};
  readonly #methods = new Set<string>();
  readonly uris = new Set<string>();
  readonly #uriLengths = new Set<number>();

  constructor(asked: SubscriptionFilter, capabilities: JsonObject) {
    for (const list of LISTS) {
      const key = `${list}ListChanged` as const;
      if (asked[key] === true && asObject(capabilities[list]).listChanged) {
        this.value[key] = true;
        this.#methods.add(`notifications/${list}/list_changed`);
      }
    }
    if (!asObject(capabilities.resources).subscribe) return;
    for (const uri of asked.resourceSubscriptions ?? []) this.addUri(uri);
    if (this.uris.size > 0) this.value.resourceSubscriptions = [...this.uris];
  }

  addUri(uri: string): void {
    this.uris.add(uri);
    this.#uriLengths.add(uri.length);
  }

  matches(method: string, { uri }: JsonObject = {}): boolean {
    if (method !== UPDATED) return this.#methods.has(method);
    if (typeof uri !== "string") return false;
    // An update may name a part of the resource, after a slash.
    for (const length of this.#uriLengths) {
      const isAtSlash = uri[length] === "/" || uri[length - 1] === "/";
      if (isAtSlash && this.uris.has(uri.slice(0, length))) return true;
    }
    return this.uris.has(uri);
  }
}

// Input rounds: a handler returns `input_required`, its questions are asked,
// and the request is made again with the responses. A modern client runs that
// loop with its own handlers. For a legacy client the server runs it, and asks
// with real requests.

const MAX_ROUNDS = 10;
/** A round that asks nothing is a poll, and must not become a hot loop. */
const POLL_PAUSE = 250;

/** What may be asked for, and the client capability that allows it. */
export const INPUT_CAPABILITY: ReadonlyMap<unknown, string> = new Map([
  ["elicitation/create", "elicitation"],
  ["sampling/createMessage", "sampling"],
  ["roots/list", "roots"],
]);

export interface Question {
  method: string;
  params: JsonObject;
}

/** How one request's rounds are carried out. */
export interface Rounds {
  method: string;
  params: JsonObject | undefined;
  signal: AbortSignal;
  ask(question: Question): Promise<JsonObject>;
  retry(params: JsonObject): Outcome;
}

export function needsInput(result: JsonObject): boolean {
  return result.resultType === "input_required";
}

/** Goes on from `result` until one needs no input. */
export async function runRounds(
  result: JsonObject,
  { method, params, signal, ask, retry }: Rounds,
): Promise<JsonObject> {
  for (let round = 1; needsInput(result); round++) {
    if (round > MAX_ROUNDS) {
      throw new Error(
        `Cannot finish "${method}": it needs input past the limit of ` +
          `${MAX_ROUNDS} rounds`,
      );
    }
    const responses = new Map<string, JsonObject>();
    for (const [key, question] of questionsOf(result)) {
      await pace();
      signal.throwIfAborted();
      responses.set(key, await abortable(ask(question), signal));
    }
    if (responses.size === 0) await delay(POLL_PAUSE, signal);

    // A retry carries this round's responses and state, and no earlier round's.
    const { inputResponses: _, requestState: __, ...next } = params ?? {};
    if (responses.size > 0) next.inputResponses = Object.fromEntries(responses);
    if (result.requestState != null) next.requestState = result.requestState;
    result = await retry(next);
  }
  return result;
}

/** The questions of an `input_required` result, by key. Throws if it is bad. */
export function questionsOf(result: JsonObject): Map<string, Question> {
  const { inputRequests, requestState } = result;
  const invalid = (problem: string): TypeError =>
    new TypeError(`Invalid input_required result: ${problem}`);
  if (requestState != null && typeof requestState !== "string") {
    throw invalid("requestState is not a string");
  }
  const entries = Object.entries(asObject(inputRequests));
  if (entries.length === 0 && requestState == null) {
    throw invalid("it has neither inputRequests nor requestState");
  }
  return new Map(entries.map(([key, request]) => {
    const { method, params } = asObject(request);
    if (typeof method !== "string" || !INPUT_CAPABILITY.has(method)) {
      throw invalid(`"${key}" is no elicitation, sampling or roots request`);
    }
    return [key, { method, params: { ...asObject(params) } }];
  }));
}

/** The first revision that has each capability that not all of them have. */
const SINCE: Record<string, string> = {
  "elicitation": "2025-06-18",
  "elicitation.url": "2025-11-25",
  "sampling.tools": "2025-11-25",
  "sampling.context": "2025-11-25",
};

/** What questions need that a client did not declare, or its revision lacks. */
export function missingCapabilities(
  questions: Iterable<Question>,
  capabilities: JsonObject,
  version: string,
): Record<string, JsonObject> | undefined {
  const exists = (name: string): boolean => version >= (SINCE[name] ?? "");
  const missing: Record<string, JsonObject> = {};
  for (const { method, params } of questions) {
    const name = INPUT_CAPABILITY.get(method);
    if (!name) continue;
    if (!isObject(capabilities[name]) || !exists(name)) missing[name] ??= {};
    const declared = asObject(capabilities[name]);
    const need = (part: string): void => {
      if (declared[part] && exists(`${name}.${part}`)) return;
      (missing[name] ??= {})[part] = {};
    };
    if (name === "sampling") {
      if (params.tools || params.toolChoice) need("tools");
      // Before this part had a name, every client had it.
      const wantsContext = (params.includeContext ?? "none") !== "none";
      if (wantsContext && exists("sampling.context")) need("context");
    } else if (name === "elicitation") {
      if (params.mode === "url") need("url");
      // A client that names no mode has forms.
      else if (declared.url && exists("elicitation.url")) need("form");
    }
  }
  return Object.keys(missing).length > 0 ? missing : undefined;
}
