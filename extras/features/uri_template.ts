// The two forms of RFC 6570 that a URI can be matched against: `{name}`, which
// does not cross a "/", and `{+name}`, which does.
//
// A regular expression would backtrack, and a long URI could then stop the
// server. Here each variable costs two passes over the URI.

import type { Refuse } from "./errors.ts";

interface Variable {
  name: string;
  crossesSlash: boolean;
  /** The fixed text between this variable and the next, or the end. */
  suffix: string;
}

/** A parsed template. */
export class UriTemplate {
  readonly #prefix: string;
  readonly #variables: Variable[] = [];

  /** Throws for any other syntax, and for variables that cannot be told apart. */
  constructor(template: string, refuse: Refuse) {
    // Fixed texts and expressions take turns, with a text first and last.
    const parts = template.split(/(\{[^{}]*\})/);
    if (parts.some((part, index) => index % 2 === 0 && /[{}]/.test(part))) {
      throw refuse(`its template ${template} has an unmatched brace`);
    }
    this.#prefix = parts[0];
    for (let index = 1; index < parts.length; index += 2) {
      const [expression, suffix] = parts.slice(index);
      const [, plus, name] = /^\{(\+?)(\w+(?:\.\w+)*)\}$/.exec(expression) ??
        [];
      if (!name) {
        throw refuse(
          `its template has ${expression}; use only {name} and {+name}, with ` +
            'a name of letters, digits and "_"',
        );
      }
      if (this.names.includes(name)) {
        throw refuse(`its template has the variable "${name}" twice`);
      }
      if (!suffix && index + 2 < parts.length) {
        throw refuse(`its template has no text after ${expression} to end it`);
      }
      this.#variables.push({ name, crossesSlash: plus === "+", suffix });
    }
  }

  /** The names of its variables. */
  get names(): string[] {
    return this.#variables.map(({ name }) => name);
  }

  /**
   * Returns the decoded values, if `uri` fits. No value is empty, and where
   * there is a choice, an earlier variable takes as much as it can.
   */
  match(uri: string): Record<string, string> | undefined {
    if (!uri.startsWith(this.#prefix)) return undefined;

    // `fits[n][at]` says whether the template from variable n on fits the URI
    // from `at` on. After the last variable, only the URI's end fits.
    const count = this.#variables.length;
    const fits = Array.from(
      { length: count + 1 },
      () => new Uint8Array(uri.length + 1),
    );
    fits[count][uri.length] = 1;
    const mayTake = (n: number, at: number): boolean =>
      at < uri.length && (this.#variables[n].crossesSlash || uri[at] !== "/");
    const mayEnd = (n: number, at: number): boolean => {
      const { suffix } = this.#variables[n];
      return fits[n + 1][at + suffix.length] === 1 &&
        uri.startsWith(suffix, at);
    };
    for (let n = count - 1; n >= 0; n--) {
      for (let at = uri.length - 1; at >= 0; at--) {
        if (mayTake(n, at) && (fits[n][at + 1] || mayEnd(n, at + 1))) {
          fits[n][at] = 1;
        }
      }
    }

    let start = this.#prefix.length;
    if (!fits[0][start]) return undefined;
    const values: [string, string][] = [];
    for (const [n, { name, suffix }] of this.#variables.entries()) {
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
}
