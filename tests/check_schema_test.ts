// The comparison with a JSON Schema that check's `structured-content` makes.

import { assertEquals } from "@std/assert";
import type { JsonObject } from "../mod.ts";
import { compare } from "../tools/check/server/json_schema.ts";

const NUMBER = { type: "number" };
const UNKNOWN = { pattern: "a" };

Deno.test("each keyword passes a value that fits, and names what does not", () => {
  // deno-fmt-ignore
  const cases: [schema: JsonObject, fits: unknown, fails: unknown, problem: string][] = [
    [{ type: ["integer", "null"] }, null, 1.5, 'v is not of the type ["integer","null"]'],
    [{ type: "object" }, {}, [], 'v is not of the type "object"'],
    [{ enum: ["a", 1] }, 1, "1", "v is not one of the allowed values"],
    [{ const: null }, null, 0, "v is not one of the allowed values"],
    [{ minimum: 1 }, 1, 0, "v is past its limit of 1"],
    [{ maximum: 1 }, "9", 2, "v is past its limit of 1"],
    [{ exclusiveMinimum: 1 }, 2, 1, "v is past its limit of 1"],
    [{ exclusiveMaximum: 1 }, 0, 1, "v is past its limit of 1"],
    [{ minLength: 1 }, "a", "", "v is past its limit of 1"],
    [{ maxLength: 1 }, "🙂", "ab", "v is past its limit of 1"],
    [{ minItems: 1 }, [0], [], "v is past its limit of 1"],
    [{ maxItems: 0 }, [], [0], "v is past its limit of 0"],
    [{ required: ["toString"] }, { toString: null }, {}, 'v lacks "toString"'],
    [{ properties: { a: { items: { required: ["n"] } } } }, {}, { a: [{ n: 1 }, {}] }, 'v.a[1] lacks "n"'],
    [{ properties: { a: true }, additionalProperties: false }, { a: 1 }, { b: 1 }, "v.b is not allowed"],
    [{ allOf: [NUMBER, { minimum: 1 }] }, 1, 0, "v is past its limit of 1"],
    [{ anyOf: [NUMBER, { type: "null" }] }, null, "", "v fits none of its choices"],
    [{ oneOf: [NUMBER, { type: "integer" }] }, 1.5, 1, "v fits several of its choices"],
    [{ $ref: "#/$defs/a~1b", $defs: { "a/b": { required: ["n"] } } }, { n: 1 }, {}, 'v lacks "n"'],
    [{ required: ["n"], properties: { next: { $ref: "#" } } }, { n: 1 }, { n: 1, next: {} }, 'v.next lacks "n"'],
    [{ $schema: "http://json-schema.org/draft-07/schema#", items: { $ref: "#/definitions/a", maximum: 0 }, definitions: { a: NUMBER } }, [1], [""], 'v[0] is not of the type "number"'],
  ];
  for (const [schema, fits, fails, problem] of cases) {
    assertEquals(compare(fits, schema, "v"), "fits", JSON.stringify(schema));
    assertEquals(compare(fails, schema, "v"), { problem });
  }
});

Deno.test("a keyword that is not known neither passes nor fails a value", () => {
  const self = { $ref: "#" };
  for (
    const [schema, value] of [
      [UNKNOWN, "b"],
      [{ anyOf: [NUMBER, UNKNOWN] }, "b"],
      [{ oneOf: [{}, UNKNOWN] }, "b"],
      [{ patternProperties: { a: {} }, additionalProperties: false }, { a: 1 }],
      [{ prefixItems: [{}], items: false }, [1]],
      [{ $ref: "other.json" }, 1],
      [self, 1],
      [{ allOf: [self, self] }, 1],
    ] as [JsonObject, unknown][]
  ) {
    assertEquals(
      compare(value, schema, "v"),
      "unknown",
      JSON.stringify(schema),
    );
  }
  assertEquals(compare({}, { ...UNKNOWN, required: ["n"] }, "v"), {
    problem: 'v lacks "n"',
  });
});
