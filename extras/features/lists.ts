// The list methods, and the rules that all four lists keep.

import type { JsonObject } from "../../internal/wire/message.ts";
import type { Handler } from "../../server.ts";
import { cannotDefine, invalidParams } from "./errors.ts";

/** A tool, a resource or a prompt. */
interface Item {
  readonly listing: { name: string; uri?: string; uriTemplate?: string };
}

/** Refuses a plain definition, which is easy to pass by mistake. */
export function checked<Items extends readonly Item[]>(items: Items): Items {
  if (items.every((each) => each?.listing)) return items;
  throw new TypeError(
    "Cannot serve an item that tool(), resource() or prompt() did not make",
  );
}

/**
 * Returns the handler of a list, whose result has the `items` of that moment in
 * `member`. It throws now, and the handler later, if two of them clash.
 */
export function listHandler(
  kind: string,
  member: string,
  items: () => readonly Item[],
): Handler {
  listingsOf(kind, items()); // A mistake shows at the start.
  return ({ cursor }: JsonObject) => {
    if (cursor !== undefined && cursor !== null) {
      throw invalidParams("Unknown cursor: this list has only one page");
    }
    return { [member]: listingsOf(kind, items()) };
  };
}

function listingsOf(kind: string, items: readonly Item[]): object[] {
  const names = new Set<string>();
  const uris = new Set<string>();
  return items.map(({ listing }) => {
    const { name, uriTemplate, uri = uriTemplate } = listing;
    const refuse = cannotDefine(kind, name);
    if (names.has(name)) {
      throw refuse(`two ${kind}s have that name; rename one of them`);
    }
    names.add(name);
    if (uri !== undefined) {
      if (uris.has(uri)) throw refuse(`two ${kind}s have the URI ${uri}`);
      uris.add(uri);
    }
    return listing;
  });
}

/** Returns the item of a name. An unknown name is error -32602. */
export function findByName<Found extends Item>(
  kind: string,
  items: readonly Found[],
  name: unknown,
): Found {
  const found = items.find(({ listing }) => listing.name === name);
  if (found) return found;
  if (typeof name !== "string") throw invalidParams('"name" must be a string');
  throw invalidParams(`Unknown ${kind}: ${name}`);
}
