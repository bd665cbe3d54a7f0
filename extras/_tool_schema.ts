// The JSON Schema in a tool's listing, made from a Standard Schema and checked.

import { isObject, type JsonObject } from "../internal/wire/message.ts";
import { toError } from "../internal/util/report.ts";
import type { Schema } from "./_tool_types.ts";

/** Returns the JSON Schema of a tool's input or output. Throws if it is unfit. */
export function toJsonSchema(
  name: string,
  role: "input" | "output",
  schema: Schema,
): JsonObject {
  const standard = schema["~standard"];
  if (!standard?.jsonSchema) {
    const problem = `"${role}" is not a Standard Schema with a JSON Schema; ` +
      "use z.object({ ... }) of zod 4.2 or later, an ArkType type, or " +
      "Valibot's toStandardJsonSchema(schema)";
    throw cannotDefine(name, problem);
  }
  if (typeof standard.validate !== "function") {
    const problem = `"${role}" has no "validate" function, so no call could ` +
      'succeed; add one to its "~standard"';
    throw cannotDefine(name, problem);
  }
  let json: JsonObject;
  try {
    json = standard.jsonSchema[role]({ target: "draft-2020-12" });
  } catch (cause) {
    const problem = `"${role}" has no JSON Schema; use only types that JSON ` +
      `has, such as a string for a date: ${toError(cause).message}`;
    throw cannotDefine(name, problem, { cause });
  }
  // Only 2026-07-28 allows another type of output, and a client of an older
  // revision may reject the whole list for it.
  if (describesObject(json)) return { ...json, type: "object" };
  const problem = `"${role}" does not describe an object; wrap it in one, ` +
    "as in z.object({ value: ... })";
  throw cannotDefine(name, problem);
}

/** A union of objects, or a reference to one, has no `type` of its own. */
function describesObject(root: JsonObject): boolean {
  const known = new Map<JsonObject, boolean>();
  function check(schema: unknown): boolean {
    if (!isObject(schema)) return false;
    if (schema.type !== undefined) return schema.type === "object";
    if (known.has(schema)) return known.get(schema)!;
    known.set(schema, false); // A schema that leads back to itself says nothing.
    const { $ref, allOf, anyOf, oneOf } = schema;
    const result = (typeof $ref === "string" && check(resolve($ref, root))) ||
      (Array.isArray(allOf) && allOf.some(check)) ||
      [anyOf, oneOf].some((each) => Array.isArray(each) && each.every(check));
    known.set(schema, result);
    return result;
  }
  return check(root);
}

/** Follows a `$ref` that is a JSON Pointer in a URI's fragment (RFC 6901). */
function resolve(reference: string, root: JsonObject): unknown {
  // Some libraries put a definition's name there with no escapes.
  const named = Object(root.$defs)[reference.replace("#/$defs/", "")];
  try {
    const [start, ...steps] = decodeURIComponent(reference).split("/");
    if (start !== "#") return named;
    return steps
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
      .reduce<unknown>((value, key) => Object(value)[key], root) ?? named;
  } catch {
    return named; // It has a "%" that is no escape.
  }
}

/** The error for a definition that cannot work. */
export function cannotDefine(
  name: unknown,
  problem: string,
  options?: ErrorOptions,
): TypeError {
  return new TypeError(`Cannot define tool "${name}": ${problem}`, options);
}
