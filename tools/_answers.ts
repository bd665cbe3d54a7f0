// The answers of `call --answer`, as a client's handlers.

import { isObject } from "../internal/wire/message.ts";
import type { ConnectOptions, JsonObject } from "../mod.ts";

const ELICITATION = "elicitation/create";
const SAMPLING = "sampling/createMessage";
const ROOTS = "roots/list";

/** The capability that lets a server ask each kind of question. */
const CAPABILITIES: Record<string, JsonObject> = {
  [ELICITATION]: { elicitation: { form: {}, url: {} } },
  [SAMPLING]: { sampling: {} },
  [ROOTS]: { roots: {} },
};

/**
 * Finds the method that an answer is for, and makes it a result. No field of a
 * form holds an object, so a form cannot be taken for sampling or roots.
 */
function classify(answer: JsonObject): [method: string, result: JsonObject] {
  const { action, content, role, roots } = answer;
  const isObjects = (value: unknown): boolean => [value].flat().every(isObject);
  if (isObjects(roots)) return [ROOTS, answer];
  if (role !== undefined && isObjects(content)) return [SAMPLING, answer];
  const isResult = ["accept", "decline", "cancel"].includes(action as string) &&
    Object.keys(answer).every((key) => /^(action|content|_meta)$/.test(key));
  return [
    ELICITATION,
    isResult ? answer : { action: "accept", content: answer },
  ];
}

/**
 * Returns the options of a client that uses each answer once, in order. It
 * declares only the capabilities that it has answers for.
 */
export function answerWith(
  answers: JsonObject[],
  onQuestion: (method: string, params: JsonObject) => void,
): Pick<ConnectOptions, "capabilities" | "handlers"> {
  const capabilities = {};
  const handlers: ConnectOptions["handlers"] = {};
  const byMethod = Map.groupBy(answers.map(classify), ([method]) => method);
  for (const [method, unused] of byMethod) {
    Object.assign(capabilities, CAPABILITIES[method]);
    handlers[method] = (params: JsonObject) => {
      onQuestion(method, params);
      const [, result] = unused.shift() ?? [];
      if (result) return result;
      throw new Error(`Cannot answer ${method}: pass one more --answer`);
    };
  }
  return { capabilities, handlers };
}
