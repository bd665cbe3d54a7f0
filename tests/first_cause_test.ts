// An error names its first cause, and junk never becomes a result.

import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { Client } from "npm:@modelcontextprotocol/client@2.6.0";
import { toTransport } from "../extras/sdk.ts";
import {
  connect,
  ConnectionClosedError,
  encodeMessage,
  launch,
} from "../mod.ts";
import {
  clientInMemory,
  decode,
  info,
  inlineScript,
  type Json,
  linuxTest,
  MODERN,
  ourServer,
  processTest,
  rogue,
  run,
  script,
} from "./helpers.ts";

/** A modern server that runs `code` for each later request, with its `id`. */
const scripted = (code: string) =>
  inlineScript(`
    import { createInterface } from "node:readline";
    const print = (text) => Deno.stdout.writeSync(new TextEncoder().encode(text));
    for await (const line of createInterface({ input: process.stdin })) {
      const { id } = JSON.parse(line);
      if (id === 1) print('{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["${MODERN}"]}}\\n');
      else { ${code} }
    }`);
const response = (id: unknown, from: string) =>
  JSON.stringify({ jsonrpc: "2.0", id, result: { from } });

processTest("a death outranks the cut line that it left", async () => {
  const server = scripted(`
    print('{"jsonrpc":"2.0","id":2,"result":{"text":"abc');
    console.error("out of memory");
    Deno.exit(9);`);
  await using client = await connect(server, {
    versions: [MODERN],
    onError() {},
  });
  const error = await assertRejects(
    () => client.request("a"),
    ConnectionClosedError,
    "out of memory",
  );
  assertEquals(error.exitCode, 9);
});

linuxTest(
  "a signal that Deno cannot name is a death like any other",
  "real-time signals",
  async () => {
    // In a host of its own, because Deno never releases such a child's resource.
    const command = { command: "sh", args: ["-c", "kill -40 $$"] };
    const { code, stdout } = await run(
      script("tests/fixtures/host.ts", [JSON.stringify(command)], ["-A"]),
    );
    assertEquals(code, 0);
    assertStringIncludes(
      stdout,
      "ConnectionClosedError: The server was ended by signal 40",
    );
  },
);

processTest(
  "a response in the pipe outranks a timer that came due meanwhile",
  async () => {
    const sent = Promise.withResolvers<void>();
    await using client = await connect(ourServer(), {
      tap: (_, line) => line.includes('"sleep"') && sent.resolve(),
    });
    for (const options of [{ timeout: 300 }, { maxTotalTimeout: 300 }]) {
      const call = client.request("sleep", { ms: 50 }, options);
      await sent.promise;
      await client.request("echo");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000); // The host is busy.
      assertEquals((await call).slept, 50);
    }
  },
);

Deno.test("a log that quotes a response loses to the real one", async () => {
  await using peer = await clientInMemory(MODERN);
  for (
    const log of [
      "DEBUG upstream replied: @",
      "reply=@",
      "\x1b[2mgot \x1b[0m@",
      "@ came from upstream",
      "got(@)",
      "replied: [@]",
      "DEBUG|@",
    ]
  ) {
    const call = peer.client.request("a");
    const { id } = await peer.next();
    await peer.write(`${log.replace("@", response(id, "log"))}\n`);
    await peer.write(`${response(id, "server")}\n`);
    assertEquals(await call, { from: "server" }, log);
  }
});

Deno.test("junk before or after a response does not lose it", async () => {
  await using peer = await clientInMemory(MODERN);
  for (
    const line of [
      "working...@",
      "working... @",
      "\x1b[2K@\x1b[0m",
      "@done",
      '@{"level":"info"}',
      "50%\r@",
      "Loading: @",
    ]
  ) {
    // The last is held in case it is a log, and accepted in place of a timeout.
    const call = peer.client.request("a", {}, {
      timeout: line.startsWith("Loading") ? 500 : Infinity,
    });
    await peer.write(
      `${line.replace("@", response((await peer.next()).id, "server"))}\n`,
    );
    assertEquals(await call, { from: "server" }, line);
  }
});

processTest(
  "a connect that times out says what the server printed, and why",
  async () => {
    const outputs = {
      "pretty-print":
        "JSON.stringify({ jsonrpc: '2.0', id: 1, result: {} }, null, 2)",
      "wrong id": "JSON.stringify({ jsonrpc: '2.0', id: 'mine', result: {} })",
      "made no sense:\nUsage: \\u001b": "'Usage: \\x1b'",
    };
    await Promise.all(
      Object.entries(outputs).map(async ([cause, output]) => {
        const server = inlineScript(`
      console.error("waiting for a login");
      console.log(${output});
      await Deno.stdin.readable.pipeTo(new WritableStream());`);
        const error = await assertRejects(
          () =>
            connect({ ...server, gracePeriod: 30_000 }, {
              versions: [MODERN],
              timeout: 200,
              onError() {},
            }),
          DOMException,
          cause,
        );
        assertEquals(error.name, "TimeoutError");
        assertStringIncludes(
          error.message,
          "Its stderr ended:\nwaiting for a login",
        );
      }),
    );
  },
);

processTest("a throw in a stderr callback goes to onError", async () => {
  const thrown = new Error("callback");
  const command = {
    ...rogue(),
    stderr() {
      throw thrown;
    },
  };
  for (const target of [command, () => launch(command)]) {
    const reported = Promise.withResolvers<Error>();
    await using client = await connect(target, { onError: reported.resolve });
    await client.request("print", { stream: "stderr", text: "a\n" });
    assert(await reported.promise === thrown);
  }
});

Deno.test('stderr: "pipe" is refused, with the alternatives', () => {
  assertThrows(
    () => launch({ command: "a", stderr: "pipe" as Json }),
    TypeError,
    "a WritableStream",
  );
});

processTest(
  "an SDK 2.x client with a pinned version hears of a crash at the probe",
  async () => {
    const client = new Client(info, {
      versionNegotiation: { mode: { pin: MODERN } },
    });
    await assertRejects(
      () => client.connect(toTransport(launch(rogue("no-key")))),
      Error,
      "API_KEY is missing",
    );
  },
);

Deno.test("half of a surrogate pair is written as U+FFFD, and nothing else changes", () => {
  for (
    const text of [
      "ab😀".slice(0, 3),
      "\ude00😀",
      "\\ud83d",
      "\\\ud83d",
      "\\\\ud83d\ud83d\ud83d",
    ]
  ) {
    const line = decode(encodeMessage({ jsonrpc: "2.0", method: text }));
    assertEquals(JSON.parse(line).method, text.toWellFormed());
  }
});

processTest("a crash outranks a log that quotes a response", async () => {
  const server = scripted(
    `print('replied: ${response(2, "log")}\\n'); Deno.exit(3);`,
  );
  await using client = await connect(server, {
    versions: [MODERN],
    onError() {},
  });
  await assertRejects(
    () => client.request("a"),
    ConnectionClosedError,
    "code 3",
  );
});

Deno.test("a legacy client refuses a request that is too long, so the server does not wait", async () => {
  await using peer = await clientInMemory("2025-11-25", {
    maxMessageBytes: 1000,
  });
  await peer.send({
    id: "q",
    method: "roots/list",
    params: { text: "x".repeat(2000) },
  });
  const { id, error } = await peer.next();
  assertEquals(id, "q");
  assertStringIncludes(error.message, "limit of 1000 bytes");
});

processTest(
  "an SDK 2.x client hears of a crash after a probe that was ignored",
  async () => {
    const versionNegotiation = {
      mode: "auto",
      probe: { timeoutMs: 1 },
    } as const;
    const client = new Client(info, { versionNegotiation });
    const server = launch(rogue("legacy", "ignore-probe"));
    await client.connect(toTransport(server));
    const closed = new Promise<void>((resolve) => client.onclose = resolve);
    Deno.kill(server.pid, "SIGKILL");
    await closed;
    await assertRejects(() => client.listTools(), Error, "Not connected");
  },
);
