// Floods, slow readers and full queues: nothing freezes, and nothing grows.

import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
} from "@std/assert";
import { connect, ConnectionClosedError, launch, serve } from "../mod.ts";
import {
  channelPair,
  clientAndServer,
  clientInMemory,
  decode,
  encode,
  ERAS,
  info,
  inlineScript,
  type Json,
  LEGACY,
  MIB,
  MODERN,
  never,
  parseLines,
  processTest,
  rawPeer,
  request,
  rogue,
  serverInMemory,
  start,
  until,
} from "./helpers.ts";

const LARGE = "x".repeat(MIB);
const timerRuns = () => new Promise((resolve) => setTimeout(resolve));

// A frozen event loop runs no timer, so in these tests it would hang.

Deno.test("timers run during an endless flood of any kind of line", async () => {
  const notification = '{"jsonrpc":"2.0","method":"n"}\n';
  for (const text of ["y\n", "{\n", "\n", "no newline", notification]) {
    const chunk = encode(text.repeat(1000));
    const channel = () => ({
      readable: new ReadableStream({ pull: (output) => output.enqueue(chunk) }),
      writable: new WritableStream(),
    });
    const options = { versions: [MODERN], onError() {} };
    await assertRejects(
      () => connect(channel, { ...options, timeout: 20 }),
      DOMException,
      "server/discover",
    );
    const server = serve({
      info,
      handlers: {},
      channel: channel(),
      ...options,
    });
    await timerRuns();
    await server.close();
  }
});

processTest(
  "timers run during a flood on a child's stdout or stderr",
  async () => {
    for (const stream of ["stdout", "stderr"]) {
      let lines = 0;
      const count = () => void lines++;
      const flood = inlineScript(`
      const bytes = new TextEncoder().encode("y\\n".repeat(30000));
      while (true) Deno.${stream}.writeSync(bytes);`);
      const controller = new AbortController();
      const connecting = connect({ ...flood, stderr: count, gracePeriod: 0 }, {
        onError: count,
        signal: controller.signal,
      });
      await until(() => lines > 100_000);
      controller.abort(new Error("enough"));
      await assertRejects(() => connecting, Error, "enough");
    }
  },
);

for (const era of ERAS) {
  Deno.test(`a loop of logs that are filtered out can be cancelled, in ${era}`, async () => {
    const stopped = Promise.withResolvers<void>();
    await using ends = await clientAndServer(era, {
      capabilities: { logging: {} },
      handlers: {
        async spin(_, { signal, notify }) {
          while (!signal.aborted) {
            await notify("notifications/message", { level: "debug", data: 1 });
          }
          stopped.resolve();
          return {};
        },
      },
    }, { logLevel: "error" });
    await assertRejects(
      () => ends.client.request("spin", {}, { timeout: 20 }),
      DOMException,
    );
    await stopped.promise;
  });
}

Deno.test("the timeouts of many calls stay stopped while their questions overlap", async () => {
  const count = 3000;
  const allAsked = Promise.withResolvers<void>();
  let asked = 0;
  const question = {
    resultType: "input_required",
    inputRequests: { q: { method: "roots/list" } },
  };
  await using ends = await clientAndServer(LEGACY, {
    handlers: {
      "tools/call": ({ inputResponses }) =>
        inputResponses ? { done: true } : question,
    },
  }, {
    handlers: {
      async "roots/list"() {
        if (++asked === count) allAsked.resolve();
        await allAsked.promise;
        return { roots: [] };
      },
    },
  });
  const results = await Promise.all(
    Array.from({ length: count }, () => ends.client.request("tools/call")),
  );
  assert(results.every(({ done }) => done));
});

Deno.test("a request that ends before its first byte has left is never sent", async () => {
  await using peer = await clientInMemory(MODERN);
  const blocker = peer.client.request("blocker", { LARGE }).catch(() => {});
  const controller = new AbortController();
  const calls = [
    assertRejects(
      () => peer.client.request("late", {}, { timeout: 1 }),
      DOMException,
    ),
    assertRejects(
      () => peer.client.request("aborted", {}, { signal: controller.signal }),
      DOMException,
    ),
  ];
  controller.abort();
  await Promise.all(calls);
  await peer.client.notify("last");
  const { id, method } = await peer.next();
  assertEquals(method, "blocker");
  assertEquals((await peer.next()).method, "last");
  await peer.send({ id, result: {} });
  await blocker;
});

Deno.test("a message that waits is sent as it was, and a bad one is refused at once", async () => {
  await using peer = await clientInMemory(MODERN);
  const params = { LARGE, list: [{ n: 0 }] };
  for (const n of [1, 2, 3]) {
    params.list[0].n = n;
    await peer.client.notify("a", params);
  }
  await peer.client.notify("a", { ...params, list: [{ n: new Date(0) }] });
  await peer.client.notify("a", { ...params, list: new Array(500) });
  const cycle: Json = { LARGE };
  cycle.self = cycle;
  for (const bad of [{ LARGE, n: 1n }, cycle]) {
    await assertRejects(() => peer.client.notify("a", bad), TypeError);
  }
  for (const n of [1, 2, 3, new Date(0).toJSON()]) {
    assertEquals((await peer.next()).params.list, [{ n }]);
  }
  assertEquals((await peer.next()).params.list.length, 500);
});

Deno.test("past the ceiling a client refuses requests, and a server reports what it drops", async () => {
  await using peer = await clientInMemory(MODERN);
  const calls = Array.from(
    { length: 520 },
    () => peer.client.request("a", { LARGE }, { timeout: 0 }).catch(String),
  );
  assertStringIncludes(
    String((await Promise.all(calls)).at(-1)),
    "limit of 536870912 characters",
  );

  const far = serverInMemory({});
  await far.initialize();
  for (let n = 0; n < 520; n++) far.server.notify("a", { LARGE });
  assertStringIncludes(far.errors[0].message, "limit of 536870912 characters");
  await far.stopReading();
  await far.server.closed;
});

Deno.test("a client ends a connection whose server sends requests and reads nothing", async () => {
  const peer = await clientInMemory(LEGACY, { onError() {} });
  const call = assertRejects(
    () => peer.client.request("a", { text: LARGE.repeat(33) }),
    ConnectionClosedError,
    "stopped reading",
  );
  const ping = (id: number) => `{"jsonrpc":"2.0","id":${id},"method":"ping"}\n`;
  await peer.write(
    Array.from({ length: 100_001 }, (_, id) => ping(id)).join(""),
  );
  await call;
  await peer.client.closed;
});

Deno.test("a cancellation reaches a handler that waits for room", async () => {
  const [isFull, stopped] = [
    Promise.withResolvers<void>(),
    Promise.withResolvers<void>(),
  ];
  await using peer = serverInMemory({
    handlers: {
      async flood(_, { notify }) {
        const sent = notify("a", { text: LARGE.repeat(33) });
        isFull.resolve();
        await sent;
        stopped.resolve();
        return {};
      },
    },
  });
  await peer.write(request(1, "flood"));
  await isFull.promise;
  await peer.send({
    method: "notifications/cancelled",
    params: { requestId: 1 },
  });
  await stopped.promise;
});

// Each of these waits out the five seconds that a stalled reader is given, so
// they run side by side.
Deno.test("every wait on a stalled reader ends, and a slow one loses nothing", async () => {
  const requests = Array.from({ length: 60 }, (_, id) => request(id, "large"))
    .join("");
  const handlers = { large: () => ({ LARGE }) };

  async function serverSeesEofBehindFullOutput() {
    const peer = serverInMemory({ handlers });
    await peer.write(requests);
    await peer.end();
    await peer.server.closed;
    assertStringIncludes(peer.errors[0].message, "nobody is reading");
  }
  async function heldRequestsAreRunAfterEof() {
    const peer = serverInMemory({ handlers });
    await peer.write(requests);
    await peer.end();
    assertEquals((await peer.rest()).filter(({ result }) => result).length, 60);
    await peer.server.closed;
  }
  async function clientNotifyRejects() {
    await using peer = await clientInMemory(MODERN);
    await assertRejects(
      () => peer.client.notify("a", { text: LARGE.repeat(33) }),
      Error,
      "stopped reading",
    );
  }
  async function closeSaysWhatWasLost() {
    const peer = await clientInMemory(MODERN);
    await peer.client.notify("a", { LARGE });
    await peer.client.close();
    assertStringIncludes(
      peer.errors.join(),
      "before 1 of the notifications were sent",
    );
  }
  async function slowReaderGetsEverything() {
    const [near, { readable }] = channelPair();
    let text = "";
    const writable = new WritableStream<Uint8Array>({
      // 10 KiB a second.
      async write(chunk) {
        await new Promise((resolve) =>
          setTimeout(resolve, chunk.length / 10.24)
        );
        text += decode(chunk);
      },
    });
    const server = serve({
      info,
      handlers: { a: () => ({ text: "x".repeat(62_000) }) },
      channel: { readable, writable },
    });
    await ReadableStream.from([encode(request(1, "a"))]).pipeTo(near.writable);
    await server.closed;
    assertEquals(parseLines(text)[0].result.text.length, 62_000);
  }
  async function hangingCloseIsGivenUp() {
    const [near, channel] = channelPair();
    const errors: Error[] = [];
    const server = serve({
      info,
      handlers,
      channel: { ...channel, close: never },
      onError: (e) => errors.push(e),
    });
    await rawPeer(near).end();
    await server.closed;
    assertStringIncludes(errors[0].message, "Gave up on closing");
  }
  await Promise.all([
    serverSeesEofBehindFullOutput(),
    heldRequestsAreRunAfterEof(),
    clientNotifyRejects(),
    closeSaysWhatWasLost(),
    slowReaderGetsEverything(),
    hangingCloseIsGivenUp(),
  ]);
});

processTest(
  "stderr that a stream cannot take is dropped past a bound, and counted",
  async () => {
    const resume = Promise.withResolvers<void>();
    let [taken, text] = [0, ""];
    const stderr = new WritableStream<Uint8Array>({
      async write(chunk) {
        await resume.promise;
        if (chunk[0] === 0x78) taken += chunk.length;
        else text += decode(chunk);
      },
    });
    const errors: Error[] = [];
    const client = await connect({ ...rogue(), stderr }, {
      onError: (e) => errors.push(e),
    });
    await client.request("print", { stream: "stderr", text: LARGE, times: 40 });
    resume.resolve();
    await until(() => taken > 0);
    await client.request("print", { stream: "stderr", text: "x" });
    await client.close();
    const dropped = Number(/Dropped (\d+) bytes/.exec(errors[0].message)![1]);
    assert(taken < 17 * MIB, `${taken} bytes were kept`);
    assertEquals(taken + dropped, 40 * MIB + 1);
    assertStringIncludes(text, `mcp-stdio: Dropped ${dropped} bytes`);
  },
);

processTest(
  "a host whose own stderr is not read goes on, and exits",
  async () => {
    const server = JSON.stringify({ ...rogue("banner"), stderr: "inherit" });
    const host = start(inlineScript(
      `
    import { connect } from "~/client.ts";
    await using client = await connect(${server});
    await client.request("print", { stream: "stderr", text: "x".repeat(1e6) });
    console.log((await client.request("print", { text: "junk\\n" })).printed);`,
      "-A",
    ));
    assertEquals(await new Response(host.stdout).text(), "true\n");
    assertEquals((await host.status).code, 0);
    await Promise.all([host.stderr.cancel(), host.stdin.close()]);
  },
);

processTest(
  "a chunk of a child's output does not share its buffer with the next",
  async () => {
    await using server = launch(rogue());
    const [writer, reader] = [
      server.writable.getWriter(),
      server.readable.getReader(),
    ];
    const chunks = [];
    for (const id of [1, 2]) {
      await writer.write(encode(request(id, "ping")));
      chunks.push((await reader.read()).value!);
    }
    structuredClone(chunks[1], { transfer: [chunks[1].buffer as ArrayBuffer] });
    assertEquals(JSON.parse(decode(chunks[0])).id, 1);
  },
);

processTest(
  "a burst of stderr past the bound reaches a stream that keeps up",
  async () => {
    let taken = 0;
    const stderr = new WritableStream<Uint8Array>({
      write: (chunk) =>
        new Promise((resolve) =>
          setImmediate(() => resolve(void (taken += chunk.length)))
        ),
    });
    const client = await connect({ ...rogue(), stderr });
    await client.request("print", { stream: "stderr", text: LARGE, times: 40 });
    await client.close();
    assertEquals(taken, 40 * MIB);
  },
);
