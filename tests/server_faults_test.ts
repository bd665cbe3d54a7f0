// What a server receives or does, as a real process with no permissions.

import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import {
  assertPeakMemoryUnder,
  encode,
  type Json,
  latin1,
  LEGACY,
  MIB,
  ourServer,
  parseLines,
  posixTest,
  processTest,
  rawPeer,
  request,
  run,
  runOnFiles,
  start,
  startServer,
} from "./helpers.ts";

function open(options?: Json) {
  const peer = startServer(ourServer(options));
  return {
    ...peer,
    /** Checks that the connection still works, and ends cleanly. */
    async finish() {
      assertEquals(
        (await peer.ask(request("last", "echo", { value: 1 }))).result.value,
        1,
      );
      await peer.end();
      assertEquals(await peer.rest(), []);
      assertEquals((await peer.child.status).code, 0);
      return await peer.stderr;
    },
  };
}

const deep = `${"[".repeat(5_000_000)}${"]".repeat(5_000_000)}`;
const BAD_LINES: [
  name: string,
  line: string,
  code: number,
  id: unknown,
  text: string,
][] = [
  ["broken JSON", "{oops\n", -32700, undefined, "not JSON"],
  [
    "a byte that is not UTF-8",
    request(3, "crash", { a: "caf\xe9" }),
    -32700,
    3,
    "UTF-8",
  ],
  [
    "a request with no jsonrpc",
    '{"id":7,"method":"tools/list"}\n',
    -32600,
    7,
    "jsonrpc",
  ],
  ["a batch", `[${request(1, "crash").trim()}]\n`, -32600, undefined, "batch"],
  ["a null id", request(null, "crash"), -32600, undefined, "id"],
  ["a fractional id", request(1.5, "crash"), -32600, undefined, "id"],
  [
    "header framing",
    "Content-Length: 52\r\n\r\n",
    -32700,
    undefined,
    "Content-Length header framing, but MCP uses one message a line",
  ],
  [
    "nesting past the limit",
    request(4, "crash", { a: "@" }).replace('"@"', deep),
    -32600,
    4,
    "limit of 1000 levels",
  ],
];

for (const [name, line, code, id, text] of BAD_LINES) {
  processTest(
    `a server answers ${name} with ${code}, and carries on`,
    async () => {
      const server = open();
      for (const initialized of [false, true]) {
        if (initialized) {
          await server.send({
            id: 0,
            method: "initialize",
            params: { protocolVersion: LEGACY },
          });
          await server.next();
        }
        const response = await server.ask(latin1(line));
        assertEquals(response.error.code, code);
        assertEquals(response.id, id);
        assertEquals("id" in response, id !== undefined);
        assertStringIncludes(response.error.message, text);
      }
      assertStringIncludes(await server.finish(), text);
    },
  );
}

processTest(
  "a server takes a BOM, CRLF, blank lines and no final newline",
  async () => {
    const [one, two] = [request(1, "echo"), request(2, "echo")];
    const clean = await run(ourServer(), one + two);
    const messy = await run(
      ourServer(),
      `\uFEFF${one.trim()}\r\n\r\n\n${two.trim()}`,
    );
    assertEquals(messy.stdout, clean.stdout);
    assertEquals(parseLines(clean.stdout).length, 2);
  },
);

processTest("a server answers a message of 20 MiB", async () => {
  const server = open();
  const value = "é🙂xxxx".repeat(2 * MIB);
  assert(
    (await server.ask(request(1, "echo", { value }))).result.value === value,
  );
  await server.finish();
});

processTest(
  "a server refuses a line of 70 MiB with its id and the limit",
  async () => {
    const server = open();
    const params = { a: "x".repeat(70 * MIB) };
    for (
      const line of [
        request(5, "crash", params),
        `${
          JSON.stringify({ method: "crash", params, jsonrpc: "2.0", id: 5 })
        }\n`,
      ]
    ) {
      const { id, error } = await server.ask(line);
      assertEquals(id, 5);
      assertEquals(error.code, -32600);
      assertStringIncludes(error.message, "limit of 67108864 bytes");
    }
    await server.finish();
  },
);

processTest("a line of 1 GiB keeps a server under 300 MiB", async () => {
  const server = open();
  await server.write('{"jsonrpc":"2.0","id":1,"method":"echo","params":{"a":"');
  const chunk = encode("x".repeat(MIB));
  for (let n = 0; n < 1024; n++) await server.write(chunk);
  assertEquals((await server.next()).error.code, -32600);
  assertPeakMemoryUnder(300, server.child.pid);
  await server.write("\n");
  await server.finish();
});

processTest(
  "a handler that throws or returns a BigInt gets -32603",
  async () => {
    const server = open();
    for (const method of ["throw", "bigint"]) {
      assertEquals(
        (await server.ask(request(1, method))).error.code,
        -32603,
      );
    }
    assertStringIncludes(
      await server.finish(),
      'the handler for "throw" failed: Error: boom at ',
    );
  },
);

processTest(
  "the default onError is rate-limited, and escapes control characters",
  async () => {
    const { stdout, stderr } = await run(ourServer(), "\x1b[2J\n".repeat(2000));
    assertEquals(parseLines(stdout).length, 2000);
    assert(stderr.split("\n").length < 200, "Too many lines on stderr");
    assert(!stderr.includes("\x1b"), "An escape character reached stderr");
    assertStringIncludes(stderr, "more errors are not shown");
  },
);

processTest(
  "a request that is running at EOF is answered, then the server exits 0",
  async () => {
    const { code, stdout, stderr } = await run(
      ourServer(),
      request(1, "sleep", { ms: 700 }),
    );
    assertEquals(code, 0);
    assertEquals(parseLines(stdout)[0].result.slept, 700);
    assertEquals(stderr, "onClose ran\n");
  },
);

processTest("a server exits 0 at EOF while a timer is alive", async () => {
  assertEquals((await run(ourServer({ timer: true }))).code, 0);
});

processTest("a server exits even if onClose hangs", async () => {
  const { code, stderr } = await run(
    ourServer({ timer: true, hangOnClose: true }),
  );
  assertEquals(code, 0);
  assertStringIncludes(stderr, "Gave up on onClose");
});

processTest(
  "with exit off, the process lives on after the server",
  async () => {
    const { code, stderr } = await run(
      ourServer({ exit: false, afterwards: 1200 }),
    );
    assertEquals(code, 0);
    assertEquals(stderr, "onClose ran\nstill here\n");
  },
);

processTest(
  "a closed stdout is a quiet exit 0, with no wait for requests",
  async () => {
    const child = start(ourServer({ timer: true, gracePeriod: 1e9 }));
    await child.stdout.cancel();
    const writer = child.stdin.getWriter();
    await writer.write(encode(request(1, "hang") + request(2, "echo")));
    assertEquals(await new Response(child.stderr).text(), "onClose ran\n");
    assertEquals((await child.status).code, 0);
    await writer.close();
  },
);

posixTest(
  "SIGTERM is a quiet exit 0 that answers what is running",
  "a signal that can be handled",
  async () => {
    const server = open({ timer: true, gracePeriod: 1e9 });
    await server.ask(request(1, "hang") + request(2, "echo"));
    server.child.kill("SIGTERM");
    assertEquals(
      (await server.rest()).map(({ id, error }) => ({ id, code: error.code })),
      [{ id: 1, code: -32603 }],
    );
    assertEquals(await server.stderr, "onClose ran\n");
    assertEquals((await server.child.status).code, 0);
    await server.end();
  },
);

processTest("a closed stderr does not stop a server that logs", async () => {
  const child = start(ourServer());
  await child.stderr.cancel();
  const peer = rawPeer({ readable: child.stdout, writable: child.stdin });
  await peer.write(`oops\n${request(1, "log")}`);
  await peer.end();
  assertEquals((await peer.rest())[1].result.resultType, "complete");
  assertEquals((await child.status).code, 0);
});

processTest(
  "a client that does not read bounds the server's memory, and loses nothing",
  async () => {
    const server = open();
    const count = 600;
    // These fit in the pipe, and their responses would take 600 MiB.
    await server.send({
      id: "init",
      method: "initialize",
      params: { protocolVersion: LEGACY },
    });
    await server.write(
      Array.from(
        { length: count },
        (_, id) =>
          `{"jsonrpc":"2.0","id":${id},"method":"big","params":{"size":${MIB}}}\n`,
      ).join(""),
    );
    await server.next();
    for (let id = 0; id < count; id++) {
      const response = await server.next();
      assertEquals(response.id, id);
      assertEquals(response.result.text.length, MIB);
    }
    assertPeakMemoryUnder(300, server.child.pid);
    await server.finish();
  },
);

processTest("a client may write 2,000 requests before it reads", async () => {
  const server = open();
  const value = "x".repeat(2000);
  await server.write(
    Array.from({ length: 2000 }, (_, id) => request(id, "echo", { value }))
      .join(""),
  );
  for (let id = 0; id < 2000; id++) assertEquals((await server.next()).id, id);
  await server.finish();
});

processTest("a server works with files as its stdin and stdout", async () => {
  const value = "x".repeat(MIB);
  const { code, stdout } = await runOnFiles(
    ourServer(),
    request(1, "echo", { value }),
  );
  assertEquals(code, 0);
  assert(parseLines(stdout)[0].result.value === value);
});
