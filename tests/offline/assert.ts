// A stand-in for the names that the tests use from @std/assert.

import node from "node:assert/strict";

// deno-lint-ignore no-explicit-any -- Any constructor will do.
type ErrorClass<E> = abstract new (...args: any[]) => E;

export function assert(value: unknown, message?: string): asserts value {
  node.ok(value, message ?? "Expected a truthy value");
}

export function assertEquals<T>(
  actual: T,
  expected: T,
  message?: string,
): void {
  if (message === undefined) node.deepEqual(actual, expected);
  else node.deepEqual(actual, expected, message);
}

export function assertMatch(actual: string, expected: RegExp): void {
  node.match(actual, expected);
}

export function assertStringIncludes(actual: string, expected: string): void {
  node.ok(actual.includes(expected), `Expected "${expected}" in: ${actual}`);
}

export function assertThrows<E extends Error>(
  action: () => unknown,
  type: ErrorClass<E>,
  includes = "",
): E {
  try {
    action();
  } catch (error) {
    return check(error, type, includes);
  }
  node.fail("Expected a throw");
}

/** Like the original, it fails if `action` throws where it should reject. */
export function assertRejects<E extends Error>(
  action: () => PromiseLike<unknown>,
  type: ErrorClass<E>,
  includes = "",
): Promise<E> {
  return Promise.resolve(action()).then(
    () => node.fail("Expected a rejection"),
    (error) => check(error, type, includes),
  );
}

function check<E extends Error>(
  error: unknown,
  type: ErrorClass<E>,
  includes: string,
): E {
  assert(
    error instanceof Error && error instanceof type,
    `Expected ${type.name}: ${error}`,
  );
  assertStringIncludes(error.message, includes);
  return error;
}
