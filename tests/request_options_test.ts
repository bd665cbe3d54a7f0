// The options for long calls and for gateways, and the types of handlers.

import { assert, assertEquals, assertRejects } from "@std/assert";
import { setTimeout } from "node:timers/promises";
import type { Handler } from "../mod.ts";
import { aborted, clientAndServer, ERAS, MODERN, never } from "./helpers.ts";

const question = {
  resultType: "input_required",
  inputRequests: { q: { method: "roots/list" } },
  requestState: "s",
};

/** Reports progress every 10 ms, `count` times or until it is cancelled. */
const work: Handler = async ({ count }, { progress, signal }) => {
  for (let n = 1; n <= Number(count ?? Infinity) && !signal.aborted; n++) {
    progress({ progress: n });
    await setTimeout(10, undefined, { signal });
  }
  return { done: true };
};

for (const era of ERAS) {
  Deno.test(`resetTimeoutOnProgress keeps a call alive while it reports, in ${era}`, async () => {
    let heard = 0;
    await using ends = await clientAndServer(
      era,
      { handlers: { work, never } },
      { onNotification: () => heard++ },
    );
    const options = { timeout: 300, resetTimeoutOnProgress: true };
    const results = await Promise.all([
      ends.client.request("work", { count: 50 }, options),
      ends.client.request(
        "work",
        { count: 50, _meta: { progressToken: 7 } },
        options,
      ),
      assertRejects(
        () => ends.client.request("never", {}, options),
        DOMException,
      ),
    ]);
    assert(results[0].done && results[1].done);
    assertEquals(
      heard,
      50,
      "Only the caller's own token goes to onNotification",
    );
  });

  Deno.test(`maxTotalTimeout ends a call despite progress or an open question, in ${era}`, async () => {
    const asked = Promise.withResolvers<AbortSignal>();
    await using ends = await clientAndServer(era, {
      handlers: { work, "tools/call": () => question },
    }, {
      handlers: {
        "roots/list": (_, { signal }) => (asked.resolve(signal), never()),
      },
    });
    const options = { resetTimeoutOnProgress: true, maxTotalTimeout: 300 };
    await Promise.all(["work", "tools/call"].map(async (method) => {
      const error = await assertRejects(
        () => ends.client.request(method, {}, options),
        DOMException,
        "maxTotalTimeout of 300 ms",
      );
      assertEquals(error.name, "TimeoutError");
    }));
    await aborted(await asked.promise);
    await assertRejects(
      () => ends.client.request("work", {}, { maxTotalTimeout: -1 }),
      RangeError,
    );
  });
}

Deno.test("allowInputRequired returns the question, and the caller can retry", async () => {
  await using ends = await clientAndServer(MODERN, {
    handlers: {
      "tools/call": ({ requestState }) =>
        requestState ? { got: requestState } : question,
    },
  }, { capabilities: { roots: {} } });
  const options = { allowInputRequired: true };
  const { _meta, ...first } = await ends.client.request(
    "tools/call",
    {},
    options,
  );
  assertEquals(first, question);
  const retry = {
    requestState: first.requestState,
    inputResponses: { q: { roots: [] } },
  };
  assertEquals(
    (await ends.client.request("tools/call", retry, options)).got,
    "s",
  );
});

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
