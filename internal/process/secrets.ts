// The values that a server was given in its environment. A server often prints one
// as it fails, and an error's message goes on to logs and to models.

/** A shorter value, such as "1" or "debug", would match ordinary text. */
const SHORTEST = 8;

export class Secrets {
  /** Each form in which a value may be printed, longest first. */
  readonly #forms: { name: string; text: string }[];

  constructor(variables: Record<string, string>) {
    this.#forms = Object.entries(variables).flatMap(([name, value]) => {
      const inJson = JSON.stringify(value).slice(1, -1);
      const inUrl = encodeURIComponent(value.toWellFormed());
      const lines = value.split("\n").map((line) => line.trim());
      return [...new Set([value, inJson, inUrl, ...lines])]
        .filter((text) => text.length >= SHORTEST)
        .map((text) => ({ name, text }));
    }).sort((a, b) => b.text.length - a.text.length);
  }

  /** Replaces each value by `$NAME`. */
  hide(output: string): string {
    for (const { name, text } of this.#forms) {
      output = output.replaceAll(text, () => `$${name}`);
    }
    return output;
  }

  /** Widens the gap between two texts, so that it leaves no part of a value. */
  trimAroundGap(before: string, after: string): [string, string] {
    let [end, start] = [before.length, 0];
    for (const { text } of this.#forms) {
      end = Math.min(end, before.length - overlap(before, text));
      start = Math.max(start, overlap(text, after));
    }
    return [before.slice(0, end), after.slice(start)];
  }
}

/** How many characters at the end of `left` are the start of `right`. */
function overlap(left: string, right: string): number {
  let length = Math.min(left.length, right.length);
  while (!left.endsWith(right.slice(0, length))) length--;
  return length;
}
