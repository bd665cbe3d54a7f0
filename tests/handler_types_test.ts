// The types that a handler and its caller may use.

import { assertEquals } from "@std/assert";
import type { Handler } from "../mod.ts";
import { clientAndServer, MODERN } from "./helpers.ts";

Deno.test("params and results may be typed with an interface", async () => {
  interface Named {
    name: string;
  }
  const greet = ({ name }: Named): Named => ({ name: `Hello, ${name}` });
  await using ends = await clientAndServer(MODERN, {
    handlers: {
      greet,
      // @ts-expect-error: params with no type are still unknown.
      untyped: ({ name }) => ({ length: name.length }),
    },
  }, { handlers: { "roots/list": greet } });
  const { name } = await ends.client.request<Named>("greet", { name: "you" });
  assertEquals(name, "Hello, you");
});

Deno.test("a wrapper may spread a handler's Parameters", async () => {
  const echo: Handler = (params) => params;
  await using ends = await clientAndServer(MODERN, {
    handlers: {
      wrapped: (...args: Parameters<Handler>) => echo(...args),
      // @ts-expect-error: the members of params are unknown here too.
      untyped: ({ name }: Parameters<Handler>[0]) => ({ length: name.length }),
    },
  });
  assertEquals((await ends.client.request("wrapped", { n: 1 })).n, 1);
});
