// Input rounds: a handler returns `input_required`, the inputs are gathered,
// and the request is made again with them.
//
// One loop serves both eras. A modern client runs it, asking its own handlers.
// For a legacy client the server runs it, asking with real requests.

import {
  Code,
  isObject,
  type JsonObject,
  members,
  RpcError,
} from "./_protocol.ts";
import { abortable, delay } from "./internal/wait.ts";

const MAX_ROUNDS = 10;
/** A round that asks nothing is a poll, and must not become a hot loop. */
const POLL_PAUSE = 250;

/** The only requests whose result may ask for input. */
const MAY_ASK = ["tools/call", "prompts/get", "resources/read"];

/** What may be asked for, and the client capability that allows it. */
export const INPUT_CAPABILITY: ReadonlyMap<unknown, string> = new Map([
  ["elicitation/create", "elicitation"],
  ["sampling/createMessage", "sampling"],
  ["roots/list", "roots"],
]);

/** How one request's rounds are carried out. */
export interface Rounds {
  method: string;
  params: JsonObject | undefined;
  signal: AbortSignal;
  /** Gets one input. */
  ask(method: string, params: JsonObject): Promise<JsonObject>;
  /** Makes the request again. */
  retry(params: JsonObject): JsonObject | Promise<JsonObject>;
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
    const answers: [string, JsonObject][] = [];
    for (const { key, method, params } of questionsOf(result)) {
      signal.throwIfAborted();
      answers.push([key, await abortable(ask(method, params), signal)]);
    }
    if (answers.length === 0) await delay(POLL_PAUSE, signal);

    // A retry carries this round's inputs and state, and no earlier round's.
    const { inputResponses: _, requestState: __, ...next } = params ?? {};
    if (answers.length > 0) next.inputResponses = Object.fromEntries(answers);
    if (result.requestState != null) next.requestState = result.requestState;
    result = await retry(next);
  }
  return result;
}

/** Throws unless a server may give this `input_required` to this client. */
export function checkInputRequired(
  method: string,
  result: JsonObject,
  declared: JsonObject,
): void {
  if (!MAY_ASK.includes(method)) {
    throw new TypeError(`Cannot ask for input: only ${MAY_ASK.join(", ")} may`);
  }
  const missing: Record<string, JsonObject> = {};
  for (const { method, params } of questionsOf(result)) {
    const name = INPUT_CAPABILITY.get(method)!;
    const feature = featureNeeded(name, params, members(declared[name]));
    if (isObject(declared[name]) && !feature) continue;
    missing[name] ??= {};
    if (feature) missing[name][feature] = {};
  }
  if (Object.keys(missing).length === 0) return;
  throw new RpcError(
    Code.missingCapability,
    `Cannot ask for input: the client lacks ${JSON.stringify(missing)}`,
    { requiredCapabilities: missing },
  );
}

/** The part of a capability that a question needs and the client lacks. */
function featureNeeded(
  name: string,
  params: JsonObject,
  declared: JsonObject,
): string | undefined {
  if (name === "sampling" && params.tools && !declared.tools) return "tools";
  if (name !== "elicitation") return undefined;
  if (params.mode === "url") return declared.url ? undefined : "url";
  // An elicitation capability that names no mode means forms.
  return declared.url && !declared.form ? "form" : undefined;
}

interface Question {
  key: string;
  method: string;
  params: JsonObject;
}

function questionsOf({ inputRequests, requestState }: JsonObject): Question[] {
  const invalid = (problem: string): TypeError =>
    new TypeError(`Invalid input_required result: ${problem}`);
  if (requestState != null && typeof requestState !== "string") {
    throw invalid("requestState is not a string");
  }
  const entries = Object.entries(members(inputRequests));
  if (entries.length === 0 && requestState == null) {
    throw invalid("it has neither inputRequests nor requestState");
  }
  return entries.map(([key, request]) => {
    const { method, params } = members(request);
    if (typeof method !== "string" || !INPUT_CAPABILITY.has(method)) {
      throw invalid(`"${key}" is no elicitation, sampling or roots request`);
    }
    return { key, method, params: { ...members(params) } };
  });
}
