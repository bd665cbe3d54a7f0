// Completion: the values that a host suggests while the user types a prompt's
// argument or a template's variable.

import { asObject, type JsonObject } from "../../internal/wire/message.ts";
import type { Context } from "../../server.ts";
import { invalidParams, type Refuse } from "./errors.ts";

/** The spec allows no more in one result. */
const MAX_VALUES = 100;

/**
 * Returns the values to suggest for the text that the user has typed. The first
 * 100 are sent. `context.arguments` has the other values that the user has chosen.
 */
export type Completer = (
  typed: string,
  context: Context & { readonly arguments: Record<string, string | undefined> },
) => readonly string[] | Promise<readonly string[]>;

/** Checks a definition's `complete` against the `names` that it may have. */
export function toCompleters(
  complete: Record<string, Completer | undefined> = {},
  names: string[],
  refuse: Refuse,
): Map<string, Completer | undefined> {
  for (const [name, completer] of Object.entries(complete)) {
    if (!names.includes(name)) {
      throw refuse(`"complete" has "${name}", which is not in [${names}]`);
    }
    if (completer !== undefined && typeof completer !== "function") {
      throw refuse(`"complete" needs a function for "${name}"`);
    }
  }
  const given = new Map(Object.entries(complete));
  return new Map(names.map((name) => [name, given.get(name)]));
}

/** Handles `completion/complete` for the prompt or template that it names. */
export async function complete(
  completers: ReadonlyMap<string, Completer | undefined>,
  params: JsonObject,
  context: Context,
): Promise<object> {
  const { name, value } = asObject(params.argument);
  if (typeof name !== "string" || typeof value !== "string") {
    throw invalidParams('"argument" must have a string "name" and "value"');
  }
  if (!completers.has(name)) throw invalidParams(`Unknown argument: ${name}`);
  const chosen = asObject(asObject(params.context).arguments);
  if (!Object.values(chosen).every(isString)) {
    throw invalidParams('"context.arguments" must hold only strings');
  }

  const completer = completers.get(name) ?? (() => []);
  const all = await completer(value, {
    ...context,
    arguments: chosen as Record<string, string>,
  });
  if (!Array.isArray(all) || !all.every(isString)) {
    throw new TypeError(`Invalid completion of "${name}": return strings`);
  }
  const values = all.slice(0, MAX_VALUES);
  const hasMore = all.length > values.length;
  return { completion: { values, total: all.length, hasMore } };
}

function isString(value: unknown): value is string {
  return typeof value === "string";
}
