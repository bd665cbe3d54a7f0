// extras/paginate.ts, against a server in memory.

import { assertEquals, assertRejects } from "@std/assert";
import { paginate } from "../extras/paginate.ts";
import { clientAndServer, ERAS, type Json, MODERN } from "./helpers.ts";

/** A server with these pages by cursor. The first page is under "first". */
async function servingPages(
  pages: Record<string, object>,
  method = "tools/list",
  era = MODERN,
) {
  const requests: Json[] = [];
  const list = ({ _meta, ...params }: Json) => {
    requests.push(params);
    return pages[params.cursor ?? "first"];
  };
  const pair = await clientAndServer(era, { handlers: { [method]: list } });
  return { ...pair, requests };
}

const [a, b] = [{ name: "a" }, { name: "b" }];
const LISTS = [
  ["tools/list", "tools"],
  ["prompts/list", "prompts"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
] as const;

for (const era of ERAS) {
  Deno.test(`paginate follows an empty cursor and an empty page in each list, in ${era}`, async () => {
    for (const [method, member] of LISTS) {
      const pages = {
        first: { [member]: [a], nextCursor: "" },
        "": { [member]: [], nextCursor: "last" },
        last: { [member]: [b], nextCursor: null },
      };
      await using server = await servingPages(pages, method, era);
      const items = paginate(server.client, method, { extra: 1 });
      assertEquals(await Array.fromAsync(items, (x) => x.name), ["a", "b"]);
      assertEquals(server.requests, [
        { extra: 1 },
        { extra: 1, cursor: "" },
        { extra: 1, cursor: "last" },
      ]);
    }
  });
}

const circle = {
  first: { tools: [a], nextCursor: "x" },
  x: { tools: [b], nextCursor: "y" },
  y: { tools: [], nextCursor: "x" },
};

Deno.test("paginate refuses a cursor that repeats, even the caller's own", async () => {
  for (const params of [{}, { cursor: "x" }]) {
    await using server = await servingPages(circle);
    await assertRejects(
      () => Array.fromAsync(paginate(server.client, "tools/list", params)),
      TypeError,
      'repeated the cursor "x"',
    );
    const sent = server.requests.filter(({ cursor }) => cursor === "x");
    assertEquals(sent.length, 1);
  }
});

Deno.test("paginate requests no page after a break or an abort", async () => {
  await using server = await servingPages(circle);
  for await (const _ of paginate(server.client, "tools/list")) break;
  assertEquals(server.requests.length, 1);

  const stop = new AbortController();
  const { signal } = stop;
  const tools = paginate(server.client, "tools/list", {}, { signal });
  await tools.next();
  stop.abort(new Error("Enough"));
  await assertRejects(() => tools.next(), Error, "Enough");
  assertEquals(server.requests.length, 2);
});

Deno.test("paginate names what is wrong with a page or a method", async () => {
  const cases: [Json, object, string][] = [
    ["tools/list", {}, 'no "tools" array'],
    ["tools/list", { tools: [], nextCursor: 2 }, "is not a string"],
    ["tools/call", {}, "choose from tools/list"],
  ];
  for (const [method, first, problem] of cases) {
    await using server = await servingPages({ first });
    const all = () => Array.fromAsync(paginate(server.client, method));
    await assertRejects(all, TypeError, problem);
  }
});
