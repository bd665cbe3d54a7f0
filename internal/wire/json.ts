// JSON text, where `JSON` alone is not enough: a limit on depth, objects inside
// other text, cycles, and integers past 2^53. Each scan takes linear time.

export const TOO_DEEP: unique symbol = Symbol("too deep");
/** On a longer line of `[`, `JSON.parse` could spend gigabytes. */
const SAFE_TO_PARSE = 2 * 1024 * 1024;
/** A value that is deeper than this takes a slower path. */
const USUAL_DEPTH = 64;

/** Returns the value of JSON text, `TOO_DEEP`, or undefined if it is not JSON. */
export function parseJson(json: string, maxDepth: number): unknown {
  // A failed parse is slow, and the first character rules out most stray text.
  if (json[0] !== "{" && !/^\s*(?:[-{["\d]|true|false|null)/.test(json)) return;
  if (json.length <= 2 * maxDepth) return tryParse(json); // Two brackets a level.
  if (json.length >= SAFE_TO_PARSE) {
    return nestsDeeperThan(maxDepth, json) ? TOO_DEEP : tryParse(json);
  }
  // Fast path, which gains 8% on a long text: a value's depth is found faster
  // than its text's, where every escaped quote is a stop.
  const value = tryParse(json);
  const limit = Math.min(maxDepth, USUAL_DEPTH);
  if (isNested(value) && hasDepthWithin(limit, value)) return value;
  return nestsDeeperThan(maxDepth, json) ? TOO_DEEP : value;
}

/** Returns the value of JSON text, or undefined if it is not JSON. */
export function tryParse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function nestsDeeperThan(limit: number, line: string): boolean {
  let depth = 0;
  for (let index = 0; index < line.length; index++) {
    const char = line[index];
    if (char === '"') index = endOfString(line, index);
    else if (char === "}" || char === "]") depth--;
    else if ((char === "{" || char === "[") && ++depth > limit) return true;
  }
  return false;
}

function endOfString(line: string, start: number): number {
  let end = line.indexOf('"', start + 1);
  while (end !== -1 && isEscaped(line, end)) end = line.indexOf('"', end + 1);
  return end === -1 ? line.length : end;
}

/** Whether an odd number of backslashes stands before `text[index]`. */
function isEscaped(text: string, index: number): boolean {
  let start = index;
  while (text[start - 1] === "\\") start--;
  return (index - start) % 2 === 1;
}

/** Yields the start and end of each outermost `{...}` in `line`, last first. */
export function* findObjects(line: string): Generator<[number, number]> {
  let end = 0;
  let depth = 0;
  let inString = false;
  for (let index = line.length - 1; index >= 0; index--) {
    const char = line[index];
    if (depth > 0 && char === '"' && !isEscaped(line, index)) {
      inString = !inString;
    } else if (inString) continue;
    else if (char === "}" && depth++ === 0) end = index + 1;
    else if (char === "{" && depth > 0 && --depth === 0) yield [index, end];
  }
}

/**
 * `JSON.stringify`, safe from a cycle. V8's fast serializer goes round one some
 * 250,000 times before it notices, which takes gigabytes if a string is on the
 * way. A replacer selects its plain serializer, which notices at once.
 */
export function stringify(value: object): string {
  return hasDepthWithin(USUAL_DEPTH, value)
    ? JSON.stringify(value)
    : JSON.stringify(value, (_, member) => member);
}

function hasDepthWithin(limit: number, value: object): boolean {
  if (limit < 1) return false;
  if (Array.isArray(value)) {
    for (const item of value) {
      if (isNested(item) && !hasDepthWithin(limit - 1, item)) return false;
    }
  } else if (typeof (value as { toJSON?: unknown }).toJSON !== "function") {
    for (const key in value) {
      const member = (value as Record<string, unknown>)[key];
      if (isNested(member) && !hasDepthWithin(limit - 1, member)) return false;
    }
  }
  return true;
}

function isNested(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

// Integers past 2^53

/** The part of `JSON` that reads and writes a number's exact digits. */
export const exactJson = JSON as unknown as {
  rawJSON(digits: string): number;
  isRawJSON(value: unknown): boolean;
  parse(
    text: string,
    reviver: (key: string, value: unknown, at: { source?: string }) => unknown,
  ): Record<string, unknown>;
};

/** Whether `value` is an integer that `JSON.parse` may have rounded. */
export function isRounded(value: unknown): boolean {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

/** Parses an object, with `convert(digits)` for each integer past 2^53. */
export function parseExactly(
  json: string,
  convert: (digits: string) => unknown,
): Record<string, unknown> {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  return exactJson.parse(
    json,
    (_, value, { source = "" }) =>
      isRounded(value) && /^-?\d+$/.test(source) ? convert(source) : value,
  );
}

/** Parses an object, such that it would be written again with the same digits. */
export function parseLossless(json: string): Record<string, unknown> {
  return parseExactly(json, exactJson.rawJSON);
}
