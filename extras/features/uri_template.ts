// The two forms of RFC 6570 that a URI can be matched against: `{name}`, which
// does not cross a "/", and `{+name}`, which does.
//
// A regular expression would backtrack, and a long URI could then stop the
// server. Here each variable costs two passes over the URI.

import type { Refuse } from "./errors.ts";

/** A fixed text, and then variables, each with the fixed text that follows it. */
interface Template {
  prefix: string;
  variables: { name: string; crossesSlash: boolean; suffix: string }[];
}

/** Throws for any other syntax, and for variables that cannot be told apart. */
export function parseTemplate(text: string, refuse: Refuse): Template {
  // Fixed texts and expressions take turns, with a text first and last.
  const parts = text.split(/(\{[^{}]*\})/);
  if (parts.some((part, index) => index % 2 === 0 && /[{}]/.test(part))) {
    throw refuse(`its template ${text} has an unmatched brace`);
  }
  const variables: Template["variables"] = [];
  for (let index = 1; index < parts.length; index += 2) {
    const [expression, suffix] = parts.slice(index);
    const [, plus, name] = /^\{(\+?)(\w+(?:\.\w+)*)\}$/.exec(expression) ?? [];
    if (!name) {
      throw refuse(
        `its template has ${expression}; use only {name} and {+name}, with ` +
          'a name of letters, digits and "_"',
      );
    }
    if (variables.some((each) => each.name === name)) {
      throw refuse(`its template has the variable "${name}" twice`);
    }
    if (!suffix && index + 2 < parts.length) {
      throw refuse(`its template has no text after ${expression} to end it`);
    }
    variables.push({ name, crossesSlash: plus === "+", suffix });
  }
  return { prefix: parts[0], variables };
}

/**
 * Returns the decoded values, if `uri` fits. No value is empty, and where there
 * is a choice, an earlier variable takes as much as it can.
 */
export function matchTemplate(
  { prefix, variables }: Template,
  uri: string,
): Record<string, string> | undefined {
  if (!uri.startsWith(prefix)) return undefined;

  // `fits[n][at]` says whether the template from variable n on fits the URI
  // from `at` on. After the last variable, only the URI's end fits.
  const fits = [new Uint8Array(uri.length + 1).fill(1, uri.length)];
  for (const { crossesSlash, suffix } of variables.toReversed()) {
    const [own, next] = [new Uint8Array(uri.length + 1), fits[0]];
    for (let at = uri.length - 1; at >= 0; at--) {
      if (uri[at] === "/" && !crossesSlash) continue;
      const mayEnd = next[at + 1 + suffix.length] &&
        uri.startsWith(suffix, at + 1);
      if (own[at + 1] || mayEnd) own[at] = 1;
    }
    fits.unshift(own);
  }

  let start = prefix.length;
  if (!fits[0][start]) return undefined;
  const values: [string, string][] = [];
  for (const [n, { name, suffix }] of variables.entries()) {
    let end = start + 1;
    while (fits[n][end]) end++; // A longer value would fit too.
    try {
      values.push([name, decodeURIComponent(uri.slice(start, end))]);
    } catch {
      return undefined; // It has a "%" that is no escape, or is not UTF-8.
    }
    start = end + suffix.length;
  }
  return Object.fromEntries(values);
}
