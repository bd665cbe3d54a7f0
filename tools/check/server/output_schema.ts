// Compares a tool's result with its outputSchema, using Ajv.

import { toError } from "../../../internal/util/report.ts";
import type { JsonObject } from "../../../mod.ts";

const AJV = "npm:ajv@8.21.0";
const DEFAULT_DIALECT = "json-schema.org/draft/2020-12/schema";
/** Ajv's module for each dialect, by `$schema` with no scheme and no `#`. */
const MODULES = new Map([
  [DEFAULT_DIALECT, "dist/2020.js"],
  ["json-schema.org/draft/2019-09/schema", "dist/2019.js"],
  ["json-schema.org/draft-07/schema", "dist/ajv.js"],
]);
const OPTIONS = {
  strict: false, // JSON Schema allows unknown keywords.
  validateFormats: false, // `format` is only an annotation.
  ownProperties: true, // An empty object has no "toString".
  multipleOfPrecision: 9, // In binary, 0.07 is no exact multiple of 0.01.
  logger: false,
};
/** The keywords that a rounded integer can break, though the exact one fits. */
const NEEDS_EXACT_NUMBERS =
  /^(exclusiveM\w+|multipleOf|uniqueItems|not|anyOf|oneOf)$/;
/** The milliseconds after which a `pattern` is taken to run without end. */
const TIME_LIMIT = 2000;

/**
 * Returns the first way in which `value` breaks `schema`, or nothing if it
 * conforms. Throws if that cannot be decided, as for a `$ref` to another file.
 */
export async function findMismatch(
  value: unknown,
  { $schema = DEFAULT_DIALECT, ...schema }: JsonObject,
): Promise<string | undefined> {
  const module = MODULES.get(String($schema).replace(/^https?:\/\/|#$/g, ""));
  if (!module) throw new Error(`its dialect is not supported: ${$schema}`);
  // A specifier that is not a literal is downloaded only when this line runs.
  const specifier = `${AJV}/${module}`;
  const { default: Ajv } = await import(specifier).catch((error) => {
    throw new Error(`cannot load ${AJV}: ${toError(error).message}`);
  });
  const ajv = new Ajv(OPTIONS);
  // Ajv knows only plain numbers, so here a long integer is rounded.
  const json = JSON.stringify([value, schema]);
  const [data, plainSchema] = JSON.parse(json);
  // `$async` is Ajv's own keyword, and would make the verdict a promise.
  const validate = ajv.compile({ ...plainSchema, $async: false });
  const { runInNewContext } = await import("node:vm");
  const fits = runInNewContext("validate(data)", { validate, data }, {
    timeout: TIME_LIMIT,
  });
  if (fits) return undefined;
  const isRounded = JSON.stringify([data, plainSchema]) !== json;
  const { keyword } = validate.errors.at(-1);
  if (isRounded && NEEDS_EXACT_NUMBERS.test(keyword)) {
    throw new Error(`Ajv cannot judge ${keyword} for an integer past 2^53`);
  }
  return ajv.errorsText(validate.errors, { dataVar: "structuredContent" });
}
