// Compares a value with a JSON Schema, for check.ts's `structured-content`.
//
// It knows the common keywords. Any other, such as `pattern`, makes the outcome
// "unknown", so it neither passes nor accuses a value on a guess.

import { asObject, isObject } from "../../../internal/wire/message.ts";
import type { JsonObject } from "../../../mod.ts";

/** Whether a value conforms to a schema. */
export type Fit = "fits" | "unknown" | { problem: string };

/** References can make the work endless or exponential, so it has limits. */
const MAX_STEPS = 1_000_000;
const MAX_DEPTH = 200;

/** The keywords that assert nothing. */
const ANNOTATION =
  /^(\$schema|\$id|\$comment|\$defs|definitions|title|description|default|examples|format|deprecated|readOnly|writeOnly|content(Encoding|MediaType)|x-.*)$/;

/** A value, and the schema object that it is being compared with. */
interface Place {
  value: unknown;
  path: string;
  schema: JsonObject;
  root: JsonObject;
  /** Compares the value, or a part of it, with another schema. */
  compare(schema: unknown, value: unknown, path: string): Fit;
}

type Keyword = (argument: unknown, place: Place) => Fit;

function demand(ok: boolean, problem: string): Fit {
  return ok ? "fits" : { problem };
}

/** The fit of a value that must pass `test` for each item. */
function every<T>(items: Iterable<T>, test: (item: T) => Fit): Fit {
  let all: Fit = "fits";
  for (const item of items) {
    const fit = test(item);
    if (typeof fit === "object") return fit;
    if (fit === "unknown") all = fit;
  }
  return all;
}

/** A keyword whose argument is a list. */
function list(keyword: (items: unknown[], place: Place) => Fit): Keyword {
  return (items, place) =>
    Array.isArray(items) ? keyword(items, place) : "unknown";
}

/** A keyword that limits a measure, in the values that have that measure. */
function limit(
  measure: (value: unknown) => number | undefined,
  holds: (amount: number, limit: number) => boolean,
): Keyword {
  return (limit, { value, path }) => {
    const amount = measure(value);
    if (amount === undefined) return "fits";
    if (typeof limit !== "number") return "unknown";
    return demand(
      holds(amount, limit),
      `${path} is past its limit of ${limit}`,
    );
  };
}

const size = (value: unknown) => typeof value === "number" ? value : undefined;
const count = (value: unknown) =>
  Array.isArray(value) ? value.length : undefined;
const length = (value: unknown) =>
  typeof value === "string" ? [...value].length : undefined;
const atLeast = (amount: number, limit: number) => amount >= limit;
const atMost = (amount: number, limit: number) => amount <= limit;

function hasType(value: unknown, type: unknown): boolean {
  if (type === "integer") return Number.isInteger(value);
  if (value === null) return type === "null";
  return type === (Array.isArray(value) ? "array" : typeof value);
}

function isAmong(values: unknown[], { value, path }: Place): Fit {
  if (values.includes(value)) return "fits";
  if (typeof value === "object" && value !== null) return "unknown";
  return { problem: `${path} is not one of the allowed values` };
}

/** A keyword under which at least one schema, and at most `most`, must fit. */
function choice(most: number): Keyword {
  return list((schemas, { value, path, compare }) => {
    const fits = schemas.map((schema) => compare(schema, value, path));
    const certain = fits.filter((fit) => fit === "fits").length;
    const possible = fits.filter((fit) => typeof fit === "string").length;
    if (possible === 0) return { problem: `${path} fits none of its choices` };
    if (certain > most) {
      return { problem: `${path} fits several of its choices` };
    }
    return certain > 0 && possible <= most ? "fits" : "unknown";
  });
}

/** Compares each member for which `schemaOf` has a schema. */
function members(
  { value, path, compare }: Place,
  schemaOf: (name: string) => unknown,
): Fit {
  return every(
    Object.entries(asObject(value)),
    ([name, member]) => compare(schemaOf(name), member, `${path}.${name}`),
  );
}

function own(object: unknown, name: string): unknown {
  const has = typeof object === "object" && object &&
    Object.hasOwn(object, name);
  return has ? (object as JsonObject)[name] : undefined;
}

const KEYWORDS: Record<string, Keyword> = {
  type(type, { value, path }): Fit {
    const types = [type].flat();
    const ok = types.some((each) => hasType(value, each));
    return demand(ok, `${path} is not of the type ${JSON.stringify(type)}`);
  },
  enum: list(isAmong),
  const: (only, place) => isAmong([only], place),
  minimum: limit(size, atLeast),
  maximum: limit(size, atMost),
  exclusiveMinimum: limit(size, (amount, limit) => amount > limit),
  exclusiveMaximum: limit(size, (amount, limit) => amount < limit),
  minLength: limit(length, atLeast),
  maxLength: limit(length, atMost),
  minItems: limit(count, atLeast),
  maxItems: limit(count, atMost),

  required: list((names, { value, path }) =>
    every(isObject(value) ? names : [], (name) => {
      if (typeof name !== "string") return "unknown";
      return demand(own(value, name) !== undefined, `${path} lacks "${name}"`);
    })
  ),
  properties: (schemas, place) =>
    members(place, (name) => own(schemas, name) ?? true),
  additionalProperties(schema, place): Fit {
    const { properties, patternProperties } = place.schema;
    if (patternProperties) return "unknown";
    return members(
      place,
      (name) => own(properties, name) === undefined ? schema : true,
    );
  },
  items(schema, { value, path, compare, schema: { prefixItems } }): Fit {
    if (prefixItems) return "unknown";
    return every(
      Array.isArray(value) ? value.entries() : [],
      ([index, item]) => compare(schema, item, `${path}[${index}]`),
    );
  },

  allOf: list((schemas, { value, path, compare }) =>
    every(schemas, (schema) => compare(schema, value, path))
  ),
  anyOf: choice(Infinity),
  oneOf: choice(1),
  $ref(pointer, { value, path, root, compare }): Fit {
    // Only a JSON Pointer into this schema, with no percent-encoding.
    if (typeof pointer !== "string" || !/^#(\/[^%]*)?$/.test(pointer)) {
      return "unknown";
    }
    const target = pointer.split("/").slice(1)
      .map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"))
      .reduce(own, root);
    return compare(target, value, path);
  },
};

/** Compares a value with a schema. A problem calls the value `name`. */
export function compare(value: unknown, root: JsonObject, name: string): Fit {
  // Before 2019, JSON Schema ignored the keywords beside a `$ref`.
  const ignoresSiblings = /draft-0\d/.test(JSON.stringify(root.$schema ?? ""));
  let steps = 0;
  let depth = 0;

  function compare(schema: unknown, value: unknown, path: string): Fit {
    if (++steps > MAX_STEPS || depth > MAX_DEPTH) return "unknown";
    if (typeof schema === "boolean") {
      return demand(schema, `${path} is not allowed`);
    }
    // An inner `$id` changes what the references below it mean.
    if (!isObject(schema) || (schema !== root && "$id" in schema)) {
      return "unknown";
    }
    const place = { value, path, schema, root, compare };
    const keys = ignoresSiblings && "$ref" in schema
      ? ["$ref"]
      : Object.keys(schema);
    depth++;
    const fit = every(keys, (key) => {
      if (Object.hasOwn(KEYWORDS, key)) {
        return KEYWORDS[key](schema[key], place);
      }
      return ANNOTATION.test(key) ? "fits" : "unknown";
    });
    depth--;
    return fit;
  }

  return compare(root, value, name);
}
