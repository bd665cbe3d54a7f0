// The `requestedSchema` of a question. A host shows it as a form, so the spec
// allows only a small part of JSON Schema: a flat object of strings, numbers,
// booleans and choices, each with a few keywords.

import type { JsonObject } from "../../internal/wire/message.ts";
import type { Refuse } from "./errors.ts";
import { fieldsOf, inline, toJsonSchema } from "./schema.ts";
import type { Schema } from "./tool_types.ts";

/** The first revision with lists of choices, `oneOf`, and any field's default. */
const RICH_FORMS = "2025-11-25";
const FORMATS: unknown[] = ["email", "uri", "date", "date-time"];

/** The keywords that limit a value. Any other is only a note, and is left out. */
// deno-fmt-ignore
const LIMITS = [
  "$ref", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum", "format",
  "pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum",
  "exclusiveMaximum", "multipleOf", "items", "prefixItems", "contains",
  "minItems", "maxItems",
];

/** A field in the spec's form, and the limits that it expresses in other words. */
interface Converted {
  field: JsonObject;
  covers?: string[];
}

interface Choice {
  const: string;
  title?: unknown;
}

/** Returns a schema as a form of `revision`. Throws if no form can express it. */
export function toRequestedSchema(schema: Schema, revision: string): object {
  const refuse: Refuse = (problem, options) =>
    new TypeError(`Cannot ask: ${problem}`, options);
  const root = toJsonSchema(schema, "input", refuse, "its schema");
  const fields = fieldsOf(root, refuse);

  const properties = fields.map(({ name, schema }) => {
    const converted = convert(schema, root, revision);
    if (!converted) {
      throw refuse(
        `in revision ${revision} a form cannot have the field "${name}"; ` +
          "use a string, a number, a boolean, a choice of strings or, from " +
          `${RICH_FORMS}, a list of such choices, and never null`,
      );
    }
    const { field, covers = [] } = converted;
    const lost = LIMITS.find((keyword) =>
      keyword in schema && !(keyword in field) && !covers.includes(keyword)
    );
    if (lost) {
      throw refuse(
        `a form cannot express the "${lost}" of the field "${name}"; ` +
          "check that in a refinement of the schema instead",
      );
    }
    const notes = ["title", "description"];
    if (revision >= RICH_FORMS || field.type === "boolean") {
      notes.push("default");
    }
    return [name, { ...field, ...pick(schema, notes) }];
  });
  const required = fields.filter((each) => each.required);
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    required: required.map(({ name }) => name),
  };
}

function convert(
  schema: JsonObject,
  root: JsonObject,
  revision: string,
): Converted | undefined {
  const choices = choicesOf(schema, root);
  if (choices) return toChoice(choices, revision);
  switch (schema.type) {
    case "boolean":
      return { field: { type: "boolean" } };
    case "number":
      return { field: pick(schema, ["type", "minimum", "maximum"]) };
    case "integer":
      return toInteger(schema);
    case "string":
      return toText(schema);
    case "array":
      return revision >= RICH_FORMS ? toList(schema, root) : undefined;
  }
}

function toText(schema: JsonObject): Converted {
  const field = pick(schema, ["type", "minLength", "maxLength"]);
  if (!FORMATS.includes(schema.format)) return { field };
  // Schema libraries spell a format out as a pattern too.
  return { field: { ...field, format: schema.format }, covers: ["pattern"] };
}

/** For an integer, "more than 0" is the same as "at least 1". */
function toInteger(schema: JsonObject): Converted {
  const field = pick(schema, ["type", "minimum", "maximum"]);
  const { exclusiveMinimum: above, exclusiveMaximum: below } = schema;
  const { minimum = -Infinity, maximum = Infinity } = schema;
  if (typeof above === "number") {
    field.minimum = Math.max(Math.floor(above) + 1, Number(minimum));
  }
  if (typeof below === "number") {
    field.maximum = Math.min(Math.ceil(below) - 1, Number(maximum));
  }
  return { field, covers: ["exclusiveMinimum", "exclusiveMaximum"] };
}

function toChoice(choices: Choice[], revision: string): Converted {
  const covers = ["const", "enum", "anyOf", "oneOf"];
  const values = choices.map((each) => each.const);
  const titled = withTitles(choices);
  if (titled && revision >= RICH_FORMS) {
    return { field: { type: "string", oneOf: titled }, covers };
  }
  const enumNames = titled?.map(({ title }) => title);
  return { field: { type: "string", enum: values, enumNames }, covers };
}

function toList(schema: JsonObject, root: JsonObject): Converted | undefined {
  const choices = choicesOf(inline(schema.items, root), root);
  if (!choices) return undefined;
  const anyOf = withTitles(choices);
  const items = anyOf
    ? { anyOf }
    : { type: "string", enum: choices.map((each) => each.const) };
  return {
    field: { ...pick(schema, ["type", "minItems", "maxItems"]), items },
  };
}

/** The strings that a schema allows, if it allows only a fixed set of them. */
function choicesOf(schema: JsonObject, root: JsonObject): Choice[] | undefined {
  const union = schema.anyOf ?? schema.oneOf;
  const parts: JsonObject[] = Array.isArray(union)
    ? union.map((part) => inline(part, root))
    : [{ ...schema, title: undefined }]; // That title is the field's.
  const choices = parts.flatMap(({ const: value, enum: values, title }) =>
    Array.isArray(values)
      ? values.map((each) => ({ const: each }))
      : [{ const: value, title }]
  );
  const areStrings = choices.every((each) => typeof each.const === "string");
  return areStrings ? choices : undefined;
}

/** If any choice has a title, each must have one. */
function withTitles(choices: Choice[]): Choice[] | undefined {
  if (choices.every(({ title }) => title === undefined)) return undefined;
  return choices.map((each) => ({ ...each, title: each.title ?? each.const }));
}

function pick(schema: JsonObject, keywords: string[]): JsonObject {
  const found = keywords.filter((keyword) => keyword in schema);
  return Object.fromEntries(found.map((keyword) => [keyword, schema[keyword]]));
}
