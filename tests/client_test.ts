// The client's side of the protocol, in memory.

import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
} from "@std/assert";
import { getEventListeners } from "node:events";
import {
  connect,
  ConnectionClosedError,
  FramingError,
  RpcError,
  serve,
} from "../mod.ts";
import {
  aborted,
  channelPair,
  clientAndServer,
  clientInMemory,
  encode,
  ERAS,
  info,
  type Json,
  latin1,
  LEGACY,
  META,
  MIB,
  MODERN,
  never,
  posixTest,
  PREFIX,
  REVISIONS,
  tempFolder,
  until,
} from "./helpers.ts";

const echo = ({ value }: Json) => ({ value });

for (const version of REVISIONS) {
  Deno.test(`client and server agree on ${version}`, async () => {
    await using ends = await clientAndServer(version, {
      handlers: { echo },
      instructions: "Hi",
    });
    assertEquals(ends.client.server, {
      protocolVersion: version,
      info,
      capabilities: {},
      instructions: "Hi",
    });
    const value = "é語🙂\u2028".repeat(30_000);
    assertEquals((await ends.client.request("echo", { value })).value, value);
  });
}

for (const era of ERAS) {
  Deno.test(`answers find their requests in any order, in ${era}`, async () => {
    await using peer = await clientInMemory(era);
    const calls = [0, 1, 2].map((n) => peer.client.request("a", { n }));
    const requests = [await peer.next(), await peer.next(), await peer.next()];
    assertEquals(new Set([1, ...requests.map(({ id }) => id)]).size, 4);
    await peer.send({ id: String(requests[0].id), result: { n: "not mine" } });
    for (const { id, params } of requests.reverse()) {
      await peer.send({ id, result: { n: params.n } });
    }
    assertEquals(await Promise.all(calls), [{ n: 0 }, { n: 1 }, { n: 2 }]);
    assertStringIncludes(peer.errors[0].message, "No request has");
  });

  Deno.test(`an abort cancels, keeps its reason and ignores a late answer, in ${era}`, async () => {
    await using peer = await clientInMemory(era);
    const [controller, reason] = [new AbortController(), new Error("enough")];
    const call = peer.client.request("a", {}, { signal: controller.signal })
      .catch((error) => error);
    const { id } = await peer.next();
    controller.abort(reason);
    assert(await call === reason);
    assertEquals(await peer.next(), {
      jsonrpc: "2.0",
      method: "notifications/cancelled",
      params: { requestId: id, reason: "enough" },
    });
    await peer.send({ id, result: {} });
    await assertRejects(
      () => peer.client.request("b", {}, { signal: controller.signal }),
      Error,
      "enough",
    );
    await peer.client.notify("c");
    assertEquals((await peer.next()).method, "c");
    assertEquals(peer.errors, []);
    assertEquals(getEventListeners(controller.signal, "abort"), []);
  });

  Deno.test(`a timeout names the method and cancels, despite progress, in ${era}`, async () => {
    const stopped = Promise.withResolvers<void>();
    await using ends = await clientAndServer(era, {
      handlers: {
        async busy(_, { progress, signal }) {
          let n = 0;
          const timer = setInterval(() => progress({ progress: ++n }), 1);
          await aborted(signal);
          clearInterval(timer);
          stopped.resolve();
          return {};
        },
        never,
      },
    });
    let settled = false;
    ends.client.request("never", {}, { timeout: Infinity }).catch(() =>
      settled = true
    );
    const options = { timeout: 30, onProgress() {} };
    const error = await assertRejects(
      () => ends.client.request("busy", {}, options),
      DOMException,
      '"busy"',
    );
    await stopped.promise;
    assertEquals(error.name, "TimeoutError");
    assertEquals(settled, false);
  });

  Deno.test(`progress arrives before the answer, in ${era}`, async () => {
    await using ends = await clientAndServer(era, {
      handlers: {
        work(_, { progress }) {
          progress({ progress: 1, total: 2, message: "half" });
          return {};
        },
      },
    });
    const reports: Json[] = [];
    await Promise.all(
      [0, 1].map(() =>
        ends.client.request("work", {}, { onProgress: (p) => reports.push(p) })
      ),
    );
    assertEquals(
      reports,
      Array(2).fill({ progress: 1, total: 2, message: "half" }),
    );
  });

  Deno.test(`an RpcError from another server is not passed on as ours, in ${era}`, async () => {
    const refuse = () => Promise.reject(new RpcError(-32002, "no", [1]));
    await using inner = await clientAndServer(LEGACY, { handlers: { refuse } });
    await using outer = await clientAndServer(era, {
      handlers: { relay: () => inner.client.request("refuse") },
    });
    const { code, data } = await assertRejects(
      () => inner.client.request("refuse"),
      RpcError,
      "no",
    );
    assertEquals(code, -32002);
    assertEquals(data, [1]);
    assertEquals(
      (await assertRejects(() => outer.client.request("relay"), RpcError)).code,
      -32603,
    );
  });

  Deno.test(`close cancels what is pending and refuses new work, in ${era}`, async () => {
    await using peer = await clientInMemory(era);
    const call = assertRejects(
      () => peer.client.request("a"),
      ConnectionClosedError,
      "closed",
    );
    const { id } = await peer.next();
    const [rest] = await Promise.all([
      peer.rest(),
      peer.client.close(),
      peer.client.close(),
      peer.client.closed,
      call,
    ]);
    assertEquals(rest.map(({ params }) => params.requestId), [id]);
    await assertRejects(() => peer.client.request("a"), ConnectionClosedError);
    await assertRejects(() => peer.client.notify("a"), ConnectionClosedError);
    await assertRejects(() => peer.client.listen({}), ConnectionClosedError);
  });

  Deno.test(`an answer that cannot be read fails its request at once, in ${era}`, async () => {
    await using peer = await clientInMemory(era, { maxMessageBytes: 5000 });
    for (
      const [kind, body] of [
        ["size", `,"result":{"a":"${"x".repeat(6000)}"}`],
        ["depth", `,"result":${"[".repeat(1001)}${"]".repeat(1001)}`],
        ["encoding", ',"result":{"a":"\xe9"}'],
        ["syntax", ',"result":{"a":NaN}'],
        ["invalid", ',"result":null'],
        ["empty", ""],
      ]
    ) {
      const call = assertRejects(() => peer.client.request("a"), FramingError);
      await peer.write(
        latin1(`{"jsonrpc":"2.0","id":${(await peer.next()).id}${body}}\n`),
      );
      assertEquals((await call).kind, kind);
    }
  });

  Deno.test(`an answer behind junk is taken, at any split, in ${era}`, async () => {
    await using peer = await clientInMemory(era);
    for (
      const junk of ["working...", '{"level":"info"}', 'say "{', "caf\xe9\r"]
    ) {
      for (let cut = 1; cut < 60; cut++) {
        const call = peer.client.request("a");
        const response = {
          jsonrpc: "2.0",
          id: (await peer.next()).id,
          result: { a: '}"\\' },
        };
        const bytes = latin1(`${junk}${JSON.stringify(response)}\n`);
        await peer.write(bytes.slice(0, cut));
        await peer.write(bytes.slice(cut));
        assertEquals(await call, response.result);
        assertEquals(peer.errors.splice(0).length, 1);
      }
    }
  });
}

Deno.test("every modern request carries the metadata, beside the caller's own", async () => {
  await using peer = await clientInMemory(MODERN, {
    info,
    handlers: { "roots/list": () => ({}) },
  });
  peer.client.request("a", Object.freeze({ _meta: { traceparent: "t" } }))
    .catch(() => {});
  assertEquals((await peer.next()).params._meta, {
    ...META,
    [`${PREFIX}clientCapabilities`]: { roots: {} },
    [`${PREFIX}clientInfo`]: info,
    traceparent: "t",
  });
});

Deno.test("the metadata joins params of any shape, once, and changes nothing else", async () => {
  const odd = { name: "a\u2028$&}}", version: "{" };
  const lines: string[] = [];
  await using peer = await clientInMemory(MODERN, {
    info: odd,
    tap: (_, line) => lines.push(line),
  });
  const _meta = { ...META, [`${PREFIX}clientInfo`]: odd };
  for (
    const [params, sent = params] of [
      [undefined, {}],
      [{}],
      [{ a: {} }],
      [{ a: "{" }],
      [{ a: { _meta: 1 } }],
      [{ a: undefined }, {}],
      [{ _meta: undefined, a: 1 }],
      [{ _meta: null }],
      [Object.assign(Object.create(null), { a: [] })],
    ]
  ) {
    peer.client.request("a", params).catch(() => {});
    const { id } = await peer.next();
    const { _meta: _, ...rest } = sent;
    const message = {
      jsonrpc: "2.0",
      id,
      method: "a",
      params: { ...rest, _meta },
    };
    assertEquals(
      lines.at(-1),
      JSON.stringify(message).replace("\u2028", "\\u2028"),
    );
  }
});

Deno.test("a modern client never writes a response", async () => {
  await using peer = await clientInMemory(MODERN);
  await peer.send({ id: 1, method: "ping" });
  await peer.write("{oops\n");
  await until(() => peer.errors.length === 2);
  assertEquals((await Promise.all([peer.rest(), peer.client.close()]))[0], []);
});

Deno.test("a legacy client answers ping and unknown methods, but nothing in junk", async () => {
  const heard: Json[] = [];
  await using peer = await clientInMemory(LEGACY, {
    onNotification: (n) => heard.push(n.method),
  });
  await peer.write(
    'log: {"jsonrpc":"2.0","id":1,"method":"ping"}\n{"id":2,"method":"ping"}\n',
  );
  await peer.send({ method: "notifications/message" });
  await peer.send({ id: 3, method: "ping" });
  assertEquals(await peer.next(), { jsonrpc: "2.0", id: 3, result: {} });
  await peer.send({ id: 4, method: "roots/list" });
  assertEquals((await peer.next()).error.code, -32601);
  assertEquals(heard, [
    "notifications/message",
  ]);
});

Deno.test("an absent resultType is complete, and an unknown one is invalid", async () => {
  await using peer = await clientInMemory(MODERN);
  const respondWith = async (result: Json) => {
    const call = peer.client.request("a");
    peer.send({ id: (await peer.next()).id, result });
    return await call;
  };
  assertEquals(await respondWith({ a: 1 }), { a: 1 });
  await assertRejects(
    () => respondWith({ resultType: "odd" }),
    TypeError,
    "odd",
  );
});

Deno.test("bad arguments reject, and the connection carries on", async () => {
  await using ends = await clientAndServer(MODERN, { handlers: { echo } });
  const { client } = ends;
  await assertRejects(() => client.request("echo", { value: 1n }), TypeError);
  await assertRejects(() => client.request("echo", []), TypeError, "Array");
  await assertRejects(
    () => client.request("echo", {}, { timeout: NaN }),
    RangeError,
    "timeout",
  );
  await assertRejects(() => client.notify("a", { value: 1n }), TypeError);
  await assertRejects(
    () => client.listen({ resourceSubscriptions: "a" as Json }),
    TypeError,
  );
  await assertRejects(
    () => connect(channelPair()[0] as Json),
    TypeError,
    "a function",
  );
  assertEquals((await client.request("echo", { value: 1 })).value, 1);
});

Deno.test("tap sees each line in both directions, bad ones too", async () => {
  const seen: string[] = [];
  await using peer = await clientInMemory(MODERN, {
    tap: (direction, line) => seen.push(`${direction} ${line.slice(0, 4)}`),
  });
  await peer.write("oops\n");
  await until(() => seen.length === 3);
  assertEquals(seen, ['out {"js', 'in {"js', "in oops"]);
});

Deno.test("a client refuses to queue more for a server that has stopped reading", async () => {
  await using peer = await clientInMemory(MODERN);
  const call = (params = {}) =>
    peer.client.request("a", params, { timeout: 0 }).catch((error) => error);
  await call({ text: "x".repeat(40 * MIB) });
  await until(async () => /limit of 33554432/.test((await call()).message));
  await peer.send({ id: 1, method: "ping" });
  await until(() => /Cannot send an answer/.test(peer.errors.join()));
});

Deno.test("a channel that arrives after connect was aborted is closed", async () => {
  const [opening, closed] = [
    Promise.withResolvers<Json>(),
    Promise.withResolvers<void>(),
  ];
  const controller = new AbortController();
  const connecting = connect(() => opening.promise, {
    signal: controller.signal,
  });
  controller.abort(new Error("stop"));
  await assertRejects(() => connecting, Error, "stop");
  opening.resolve({ ...channelPair()[0], close: closed.resolve });
  await closed.promise;
});

Deno.test("a channel that ends or fails rejects what is pending, with the cause", async () => {
  await using peer = await clientInMemory(MODERN);
  const call = assertRejects(
    () => peer.client.request("a"),
    ConnectionClosedError,
    "closed the connection",
  );
  await peer.next();
  await peer.write(encode("half a li"));
  await peer.end();
  assertEquals((await call).exitCode, null);
  const [, channel] = channelPair();
  const readable = new ReadableStream({
    pull: (controller) => controller.error(new Error("reset")),
  });
  await assertRejects(
    () => connect(() => ({ ...channel, readable })),
    ConnectionClosedError,
    "(reset)",
  );
});

for (const era of ERAS) {
  posixTest(
    `client and server talk over a Unix socket, in ${era}`,
    "Unix sockets",
    async () => {
      using folder = tempFolder();
      const address = {
        transport: "unix",
        path: `${folder.path}/socket`,
      } as const;
      using listener = Deno.listen(address);
      const errors: Error[] = [];
      const onError = (error: Error) => errors.push(error);
      const serving = listener.accept().then((channel) =>
        serve({ info, handlers: { echo }, channel, onError }).closed
      );
      const client = await connect(() => Deno.connect(address), {
        versions: [era],
        onError,
      });
      const value = "é".repeat(MIB);
      assertEquals((await client.request("echo", { value })).value, value);
      await client.close();
      await serving;
      assertEquals(errors, []);
    },
  );
}

Deno.test("requests that share a signal share one listener, and all abort", async () => {
  await using peer = await clientInMemory(MODERN);
  const controller = new AbortController();
  const { signal } = controller;
  const calls = [1, 2, 3].map(() =>
    peer.client.request("a", {}, { signal }).catch((error) => error)
  );
  assertEquals(getEventListeners(signal, "abort").length, 1);
  controller.abort("enough");
  assertEquals(await Promise.all(calls), ["enough", "enough", "enough"]);
});

Deno.test("a JSON log with an id and an error fails no request", async () => {
  await using peer = await clientInMemory(MODERN);
  const call = peer.client.request("a");
  const { id } = await peer.next();
  await peer.write(`{"level":"info","id":${id},"error":null}\n`);
  await peer.send({ id, result: {} });
  assertEquals(await call, {});
  assertEquals(peer.errors.length, 1);
});

Deno.test("a channel that never opens times out", async () => {
  await assertRejects(
    () => connect(never, { timeout: 1 }),
    DOMException,
    "timeout",
  );
});
