// The server's side of the protocol, in memory, with the test as its client.

import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { type Context, RpcError, serve } from "../mod.ts";
import {
  aborted,
  channelPair,
  info,
  type Json,
  LEGACY,
  META,
  MIB,
  MODERN,
  never,
  PREFIX,
  request,
  serverInMemory,
  until,
  untilSteady,
} from "./helpers.ts";

const echo = ({ value }: Json) => ({ value });
const cancel = (requestId: unknown) => ({
  method: "notifications/cancelled",
  params: { requestId, reason: "bored" },
});
const _meta = { [`${PREFIX}serverInfo`]: info };

Deno.test("discover gives the versions, the implied capabilities and cache hints", async () => {
  const handlers = {
    "tools/list": echo,
    "resources/read": echo,
    "completion/complete": echo,
  };
  await using peer = serverInMemory({ handlers, instructions: "Be kind" });
  assertEquals((await peer.ask(request(1, "server/discover"))).result, {
    supportedVersions: [MODERN],
    capabilities: {
      tools: { listChanged: true },
      resources: { listChanged: true, subscribe: true },
      completions: {},
    },
    instructions: "Be kind",
    resultType: "complete",
    ttlMs: 0,
    cacheScope: "private",
    _meta,
  });
});

Deno.test("a modern result is stamped, and a legacy one is left alone", async () => {
  const result = Object.freeze({
    tools: [],
    ttlMs: 5,
    cacheScope: "public",
    _meta: { "a.b/c": 1 },
  });
  await using peer = serverInMemory({
    handlers: {
      "tools/list": () => result,
      "prompts/list": () => ({ ttlMs: -1 }),
    },
  });
  assertEquals((await peer.ask(request(1, "tools/list"))).result, {
    ...result,
    resultType: "complete",
    _meta: { ..._meta, "a.b/c": 1 },
  });
  assertEquals((await peer.ask(request(2, "prompts/list"))).result.ttlMs, 0);
  await peer.initialize();
  await peer.send({ id: 3, method: "tools/list" });
  assertEquals((await peer.next()).result, result);
});

Deno.test("the era is chosen for each request", async () => {
  const who = (
    _: Json,
    { protocolVersion, clientCapabilities, clientInfo }: Context,
  ) => ({
    seen: {
      protocolVersion,
      clientCapabilities,
      client: clientInfo?.name ?? null,
    },
  });
  await using peer = serverInMemory({ handlers: { who } });
  await peer.send({ id: 1, method: "who" });
  const { error } = await peer.next();
  assertEquals(error.code, -32602);
  assertStringIncludes(error.message, 'send "initialize" first, or put');

  await peer.initialize({ roots: {} });
  assertEquals((await peer.ask(request(2, "who"))).result.seen, {
    protocolVersion: MODERN,
    clientCapabilities: {},
    client: null,
  });
  await peer.send({ id: 3, method: "who" });
  assertEquals((await peer.next()).result.seen, {
    protocolVersion: LEGACY,
    clientCapabilities: { roots: {} },
    client: "test",
  });
});

Deno.test("bad modern metadata is refused", async () => {
  await using peer = serverInMemory({ handlers: { echo } });
  await peer.initialize();
  const ask = async (_meta: Json) =>
    (await peer.ask(request(1, "echo", { _meta }))).error;
  for (const key of Object.keys(META)) {
    const { code, message } = await ask({ [key]: undefined });
    assertEquals(code, -32602);
    assertStringIncludes(message, key);
  }
  assertEquals((await ask({ [`${PREFIX}logLevel`]: "loud" })).code, -32602);
  const { code, data } = await ask({ [`${PREFIX}protocolVersion`]: LEGACY });
  assertEquals(code, -32022);
  assertEquals(data, {
    supported: [MODERN],
    requested: LEGACY,
  });
});

Deno.test("initialize echoes a known version, and otherwise offers the latest", async () => {
  for (
    const version of [
      LEGACY,
      "2025-06-18",
      "2025-03-26",
      "2024-11-05",
      "1900-01-01",
    ]
  ) {
    await using peer = serverInMemory({});
    assertEquals((await peer.initialize({}, version)).result, {
      protocolVersion: version < "2" ? LEGACY : version,
      capabilities: {},
      serverInfo: info,
    });
  }
});

Deno.test("a server of one era refuses the other, and says what it speaks", async () => {
  await using modern = serverInMemory({ versions: [MODERN] });
  const { error } = await modern.initialize();
  assertEquals(error.code, -32022);
  assertStringIncludes(error.message, MODERN);
  await using legacy = serverInMemory({ versions: [LEGACY] });
  assertEquals(
    (await legacy.ask(request(1, "server/discover"))).error.code,
    -32601,
  );
});

Deno.test("ping is answered in the legacy era only", async () => {
  await using peer = serverInMemory({});
  await peer.send({ id: 1, method: "ping" });
  assertEquals((await peer.next()).result, {});
  assertEquals((await peer.ask(request(2, "ping"))).error.code, -32601);
});

Deno.test("an unknown method, or one behind no capability, gets -32601", async () => {
  await using peer = serverInMemory({
    handlers: { "tools/list": echo },
    capabilities: {},
  });
  for (const method of ["nope", "toString", "__proto__", "tools/list"]) {
    assertEquals((await peer.ask(request(1, method))).error.code, -32601);
  }
});

Deno.test("every id is echoed as it came, and no notification is answered", async () => {
  const heard: string[] = [];
  await using peer = serverInMemory({
    handlers: { echo },
    onNotification: ({ method }) => heard.push(method),
  });
  await peer.send({ method: "echo" });
  for (const id of [0, "", "1", -5, Number.MAX_SAFE_INTEGER]) {
    assertEquals((await peer.ask(request(id, "echo"))).id, id);
  }
  assertEquals(heard, ["echo"]);
});

Deno.test("a response, good or bad, is reported and never answered", async () => {
  await using peer = serverInMemory({ handlers: { echo } });
  await peer.write(
    '{"jsonrpc":"2.0","id":1,"result":{}}\n{"id":1,"result":5}\n{"id":1,"error":{oops\n',
  );
  assertEquals((await peer.ask(request(2, "echo"))).id, 2);
  assertEquals(peer.errors.length, 3);
});

Deno.test("a handler chooses its code, within what the revision allows", async () => {
  const fail = ({ code }: Json) =>
    Promise.reject(new RpcError(code, "no", { why: 1 }));
  await using peer = serverInMemory({ handlers: { fail } });
  const error = async (code: number) =>
    (await peer.ask(request(1, "fail", { code }))).error;
  assertEquals(await error(42), { code: 42, message: "no", data: { why: 1 } });
  assertEquals((await error(-32002)).code, -32602);
  assertEquals(peer.errors, []);
  for (const code of [-32042, -32099, 1.5]) {
    assertEquals((await error(code)).code, -32603);
  }
  await peer.initialize();
  await peer.send({ id: 2, method: "fail", params: { code: -32002 } });
  assertEquals((await peer.next()).error.code, -32002);
});

Deno.test("whatever a handler throws or returns, only its own request fails", async () => {
  const cycle: Json = {};
  cycle.self = cycle;
  const boom = new Error("boom");
  const bad: Json[] = [
    ...[boom, "text", null, Object.create(null), new RpcError(1, "no", 1n)].map(
      (thrown) => () => Promise.reject(thrown),
    ),
    ...[
      undefined,
      null,
      5,
      [],
      new Date(),
      new Map(),
      { toJSON: () => 1 },
      cycle,
      { n: 1n },
      {
        resultType: "odd",
      },
    ].map((result) => () => result),
  ];
  await using peer = serverInMemory({ handlers: { ...bad, echo } as Json });
  for (const index of bad.keys()) {
    const { error } = await peer.ask(request(index, `${index}`));
    assertEquals(error?.code, -32603, `Handler ${index} got ${error?.code}`);
  }
  assertEquals(peer.errors.length, bad.length);
  assert(peer.errors[0] === boom);
  assertEquals(
    (await peer.ask(request(1, "echo", { value: 1 }))).result.value,
    1,
  );
});

Deno.test("a cancelled request is aborted, and nothing more is sent for it", async () => {
  const { promise, resolve } = Promise.withResolvers<Json>();
  async function wait(_: Json, { signal, progress, notify }: Context) {
    const reason = await aborted(signal);
    progress({ progress: 1 });
    await notify("custom");
    resolve(reason);
    return {};
  }
  await using peer = serverInMemory({ handlers: { wait, echo } });
  await peer.write(request(1, "wait", { _meta: { progressToken: 1 } }));
  for (const id of ["1", 99, null, {}]) await peer.send(cancel(id));
  await peer.send({ method: "notifications/cancelled" });
  await peer.send(cancel(1));
  assertEquals((await promise).message, "bored");
  assertEquals((await peer.ask(request(2, "echo"))).id, 2);
  assertEquals(peer.errors, []);
});

Deno.test("progress needs a token, must increase, and stops at the answer", async () => {
  let later = () => {};
  function work(_: Json, { progress }: Context) {
    for (const n of [0, 0, NaN, 2]) progress({ progress: n });
    later = () => progress({ progress: 3 });
    return {};
  }
  await using peer = serverInMemory({ handlers: { work } });
  await peer.write(request(1, "work", { _meta: { progressToken: "t" } }));
  assertEquals((await peer.next()).params, { progressToken: "t", progress: 0 });
  assertEquals((await peer.next()).params, { progressToken: "t", progress: 2 });
  assertEquals((await peer.next()).id, 1);
  later();
  assertEquals((await peer.ask(request(2, "work"))).id, 2);
  assertEquals(peer.errors.length, 2);
});

Deno.test("a modern request gets logs only from the level that it names", async () => {
  async function work(_: Json, { notify }: Context) {
    for (const level of ["debug", "error"]) {
      await notify("notifications/message", { level, data: "" });
    }
    await assertRejects(() => notify("notifications/cancelled"), TypeError);
    return {};
  }
  await using peer = serverInMemory({
    handlers: { work },
    capabilities: { logging: {} },
  });
  assert((await peer.ask(request(1, "work"))).result);
  const log = await peer.ask(
    request(2, "work", { _meta: { [`${PREFIX}logLevel`]: "info" } }),
  );
  assertEquals(log.params.level, "error");
  assertEquals((await peer.next()).id, 2);
});

Deno.test("a request past maxInFlight, or with an id in flight, is refused", async () => {
  await using peer = serverInMemory({
    handlers: { never, echo },
    maxInFlight: 2,
    gracePeriod: 0,
  });
  assertEquals(
    (await peer.ask(request(1, "never") + request(1, "echo"))).error.code,
    -32600,
  );
  const { id, error } = await peer.ask(
    request(2, "never") + request(3, "echo"),
  );
  assertEquals(id, 3);
  assertEquals(error.code, -32603);
  assertStringIncludes(error.message, "limit of 2 requests in flight");
  await peer.send(cancel(1));
  assert((await peer.ask(request(4, "echo"))).result);
});

Deno.test("at EOF requests get the grace period, and the rest get an error", async () => {
  const events: string[] = [];
  const gate = Promise.withResolvers<object>();
  const peer = serverInMemory({
    handlers: {
      quick: () => gate.promise,
      stuck: (_, { signal }) =>
        aborted(signal).then(() => events.push("aborted")).then(never),
    },
    gracePeriod: 50,
    onClose: () => Promise.resolve().then(() => events.push("onClose")),
  });
  await peer.write(request(1, "stuck") + request(2, "quick"));
  await peer.end();
  gate.resolve({});
  const responses = await peer.rest();
  await peer.server.closed;
  assertEquals(responses.map(({ id, error }) => ({ id, code: error?.code })), [{
    id: 2,
    code: undefined,
  }, { id: 1, code: -32603 }]);
  assertEquals(events, ["aborted", "onClose"]);
});

Deno.test("while a server closes, it refuses new requests and finishes old ones", async () => {
  const gate = Promise.withResolvers<object>();
  await using peer = serverInMemory({
    handlers: { echo, held: () => gate.promise },
  });
  await peer.ask(request(1, "held") + request(2, "echo"));
  peer.server.close();
  assertStringIncludes(
    (await peer.ask(request(3, "echo"))).error.message,
    "shutting down",
  );
  gate.resolve({});
  assertEquals((await peer.rest()).map(({ id }) => id), [1]);
});

Deno.test("notify waits for room, and shutdown gives up on a client that never reads", async () => {
  const errors: Error[] = [];
  const [near, channel] = channelPair();
  let sent = 0;
  async function flood(_: Json, { notify, signal }: Context) {
    for (; !signal.aborted; sent++) {
      await notify("custom", { text: "x".repeat(MIB) });
    }
    return {};
  }
  const server = serve({
    info,
    handlers: { flood },
    channel,
    gracePeriod: 0,
    onError: (e) => errors.push(e),
  });
  await near.writable.getWriter().write(
    new TextEncoder().encode(request(1, "flood")),
  );
  await until(() => sent >= 32);
  await untilSteady(() => sent);
  assertEquals(sent, 32);
  await server.close();
  assertStringIncludes(errors[0].message, "nobody is reading");
});

Deno.test("callbacks that throw do not stop the server", async () => {
  const fail = () => Promise.reject(new Error("callback"));
  await using peer = serverInMemory({
    handlers: { echo },
    tap: fail,
    onNotification: fail,
  });
  await peer.send({ method: "note" });
  assert((await peer.ask(request(1, "echo"))).result);
  assertEquals(peer.errors.length, 4);
});

Deno.test("wrong options are refused before stdio is touched", () => {
  for (
    const [options, text] of [
      [{ info: {} }, "info"],
      [{ handlers: undefined }, "handlers"],
      [{ handlers: { initialize: echo } }, "the library answers it"],
      [{ handlers: { a: 1 } }, "not a function"],
      [{ versions: ["2020"] }, "choose from"],
      [{ maxInFlight: 0 }, "maxInFlight"],
      [{ maxMessageBytes: 0 }, "maxMessageBytes"],
      [{ gracePeriod: NaN }, "gracePeriod"],
    ] as Json[]
  ) assertThrows(() => serve({ info, handlers: {}, ...options }), Error, text);
  assert(!Object.hasOwn(Deno.stdout, "writeSync"));
});

Deno.test("full output stops a server from running requests, async ones too", async () => {
  const text = "x".repeat(MIB);
  for (
    const wrap of [
      (result: object) => result,
      (result: object) => Promise.resolve(result),
    ]
  ) {
    let ran = 0;
    const big = () => {
      ran++;
      return wrap({ text });
    };
    await using peer = serverInMemory({ handlers: { big } });
    await peer.write(
      Array.from({ length: 100 }, (_, id) => request(id, "big")).join(""),
    );
    await until(() => ran >= 32);
    await untilSteady(() => ran);
    assert(ran < 40, `${ran} ran`);
    for (let id = 0; id < 100; id++) assertEquals((await peer.next()).id, id);
  }
});
