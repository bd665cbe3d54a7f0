// What tools, prompts and questions need of a Standard Schema: its JSON Schema,
// its fields, and a parse that gives its issues as text.

import {
  asObject,
  isObject,
  type JsonObject,
} from "../../internal/wire/message.ts";
import { toError } from "../../internal/util/report.ts";
import type { Refuse } from "./errors.ts";
import type { Schema } from "./tool_types.ts";

/**
 * Returns the JSON Schema of what a schema takes or gives, which must be an
 * object. `label` is what an error calls the schema.
 */
export function toJsonSchema(
  schema: Schema,
  role: "input" | "output",
  refuse: Refuse,
  label = `"${role}"`,
): JsonObject {
  const standard = schema["~standard"];
  if (!standard?.jsonSchema) {
    throw refuse(
      `${label} is not a Standard Schema with a JSON Schema; ` +
        "use z.object({ ... }) of zod 4.2 or later, an ArkType type, or " +
        "Valibot's toStandardJsonSchema(schema)",
    );
  }
  if (typeof standard.validate !== "function") {
    throw refuse(
      `${label} has no "validate" function, so no call could succeed; ` +
        'add one to its "~standard"',
    );
  }
  let json: JsonObject;
  try {
    json = standard.jsonSchema[role]({ target: "draft-2020-12" });
  } catch (cause) {
    const problem = `${label} has no JSON Schema${fieldToBlame(schema, role)}` +
      "; use only types that JSON has, such as a string for a date: " +
      toError(cause).message;
    throw refuse(problem, { cause });
  }
  // Only 2026-07-28 allows another type of output, and a client of an older
  // revision may reject the whole list for it.
  if (describesObject(json, json)) return { ...json, type: "object" };
  throw refuse(
    `${label} does not describe an object; wrap it in one, ` +
      "as in z.object({ value: ... })",
  );
}

/** Zod's error names no field, so each field of its `shape` is tried alone. */
function fieldToBlame(schema: Schema, role: "input" | "output"): string {
  const shape = asObject(Reflect.get(schema, "shape"));
  for (const [name, field] of Object.entries(shape)) {
    try {
      const standard = (field as Schema)["~standard"];
      standard?.jsonSchema?.[role]({ target: "draft-2020-12" });
    } catch {
      return ` for the field "${name}"`;
    }
  }
  return "";
}

/** One member of an object's schema. */
export interface Field {
  name: string;
  schema: JsonObject;
  required: boolean;
}

/** Returns the fields of an object's JSON Schema, which must name them all. */
export function fieldsOf(root: JsonObject, refuse: Refuse): Field[] {
  const { properties, required } = inline(root, root);
  if (!isObject(properties)) {
    throw refuse("its schema has no fixed fields; use z.object({ ... })");
  }
  const names = new Set(Array.isArray(required) ? required : []);
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    schema: inline(schema, root),
    required: names.has(name),
  }));
}

/** Puts what a schema's `$ref` leads to in the place of that `$ref`. */
export function inline(schema: unknown, root: JsonObject): JsonObject {
  let result = asObject(schema);
  const followed = new Set<string>();
  while (typeof result.$ref === "string" && !followed.has(result.$ref)) {
    const { $ref, ...own } = result;
    followed.add(result.$ref);
    result = { ...asObject(resolve(String($ref), root)), ...own };
  }
  return result;
}

/** A union of objects, or a reference to one, has no `type` of its own. */
function describesObject(
  schema: unknown,
  root: JsonObject,
  outer: unknown[] = [],
): boolean {
  if (outer.includes(schema)) return false; // It leads back to itself.
  const { type, allOf, anyOf, oneOf = anyOf } = inline(schema, root);
  if (type !== undefined) return type === "object";
  const check = (part: unknown): boolean =>
    describesObject(part, root, [...outer, schema]);
  return (Array.isArray(allOf) && allOf.some(check)) ||
    (Array.isArray(oneOf) && oneOf.every(check));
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

/**
 * Returns a value as `schema` parses it, or its issues, each after its path.
 * With no schema there are no fields, so the value is empty.
 */
export async function parse<Value>(
  schema: Schema<unknown, Value> | undefined,
  given: unknown,
): Promise<{ value: Value; problem?: undefined } | { problem: string }> {
  if (!schema) return { value: {} as Value };
  const parsed = await schema["~standard"].validate(given);
  if (!parsed.issues) return { value: parsed.value };
  const issues = Array.from(parsed.issues, ({ message, path = [] }) => {
    const keys = Array.from(
      path,
      (step) => String(typeof step === "object" ? step.key : step),
    );
    const value = keys.reduce((each, key) => Object(each)[key], given);
    // A schema library knows nothing of the form in which such an integer arrives.
    if (value instanceof BigInt) {
      message += ` (a JavaScript number cannot hold ${value} exactly)`;
    }
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  return { problem: issues.join("; ") };
}
