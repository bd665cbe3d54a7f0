// However a connection ends, nothing is lost in silence and nothing lingers.

import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
} from "@std/assert";
import { toTransport } from "../extras/sdk.ts";
import { connect, serve } from "../mod.ts";
import {
  channelPair,
  commandLine,
  encode,
  info,
  inlineScript,
  isAlive,
  type Json,
  linesOf,
  linuxTest,
  MIB,
  never,
  ourServer,
  parseLines,
  posixTest,
  processTest,
  rawPeer,
  request,
  run,
  script,
  start,
  startServer,
  underWrapper,
  until,
} from "./helpers.ts";

for (const signal of ["SIGINT", "SIGHUP"] as const) {
  posixTest(
    `${signal} fails the running requests and runs onClose`,
    "signals",
    async () => {
      const server = startServer(ourServer({ timer: true, gracePeriod: 1e9 }));
      await server.ask(request(1, "hang") + request(2, "echo"));
      server.child.kill(signal);
      assertEquals((await server.rest()).map(({ id }) => id), [1]);
      assertEquals(await server.stderr, "onClose ran\n");
      assertEquals((await server.child.status).code, 0);
      await server.end();
    },
  );

  posixTest(`with exit off, ${signal} is left alone`, "signals", async () => {
    const server = startServer(ourServer({ exit: false }));
    await server.ask(request(1, "echo"));
    server.child.kill(signal);
    assertEquals((await server.child.status).signal, signal);
    await Promise.all([server.end(), server.rest(), server.stderr]);
  });
}

posixTest(
  "a second Ctrl-C exits at once, after the program's own listener",
  "signals",
  async () => {
    const server = startServer(inlineScript(`
    import { serve } from "~/server.ts";
    serve({ info: ${
      JSON.stringify(info)
    }, handlers: { hang: () => new Promise(() => {}) }, gracePeriod: 1e9, onClose: () => new Promise(() => {}) });
    Deno.addSignalListener("SIGINT", () => console.log("mine"));`));
    await server.ask(request(1, "hang") + request(2, "a"));
    server.child.kill("SIGINT");
    assertEquals((await server.next()).id, 1);
    server.child.kill("SIGINT");
    assertEquals((await server.child.status).code, 130);
    assertEquals(await server.stderr, "mine\nmine\n");
    await Promise.all([server.end(), server.rest()]);
  },
);

posixTest(
  "SIGTERM ends a server whose client sends faster than it reads",
  "signals",
  async () => {
    const server = startServer(ourServer());
    const burst = Array.from({ length: 1000 }, (_, id) => request(id, "echo"))
      .join("");
    await server.ask(burst);
    server.child.kill("SIGTERM");
    // Two requests go in for each response that comes out.
    for (let id = 0; await server.next(); id++) {
      await server.write(request(`a${id}`, "echo") + request(`b${id}`, "echo"))
        .catch(() => {});
    }
    assertEquals((await server.child.status).code, 0);
    await Promise.all([server.end(), server.stderr]);
  },
);

Deno.test("a write error is reported, by a server and by the SDK's transport", async () => {
  const fullDisk = () => ({
    readable: new ReadableStream({
      start: (output) => output.enqueue(encode("oops\n")),
    }),
    writable: new WritableStream({
      write: () => Promise.reject(new Error("No space left")),
    }),
  });
  const errors: Error[] = [];
  await serve({
    info,
    handlers: {},
    channel: fullDisk(),
    onError: (e) => errors.push(e),
  }).closed;
  assertStringIncludes(errors.pop()!.message, "No space left");

  const transport = toTransport(fullDisk());
  transport.onerror = (error) => errors.push(error);
  await Promise.all([
    new Promise<void>((resolve) => transport.onclose = resolve),
    transport.start(),
  ]);
  assertStringIncludes(errors.pop()!.message, "No space left");
});

linuxTest(
  "a server whose stdout is on a full disk says so and exits 1",
  "/dev/full",
  async () => {
    for (
      const server of [
        ourServer(),
        script("tests/fixtures/sdk_server.ts", ["1", "ours"], ["-A"]),
      ]
    ) {
      const args = ["-c", '"$@" >/dev/full', "sh", ...commandLine(server)];
      const { code } = await run({ command: "sh", args }, request(1, "echo"));
      assertEquals(code, 1);
    }
  },
);

linuxTest(
  "a server leaves its inherited pipes blocking",
  "O_NONBLOCK",
  async () => {
    const flags =
      "grep -h flags /proc/self/fdinfo/0 /proc/self/fdinfo/1 | cat; grep flags /proc/self/fdinfo/1";
    for (const method of ["echo", "crash"]) {
      const args = ["-c", `"$@"; ${flags}`, "sh", ...commandLine(ourServer())];
      const { stdout } = await run({ command: "sh", args }, request(1, method));
      const isBlocking = [...stdout.matchAll(/flags:\s*(\d+)/g)].map((
        [, octal],
      ) => (parseInt(octal, 8) & 0o4000) === 0);
      assertEquals(isBlocking, [true, true, true]);
    }
  },
);

async function socketPair() {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return await Promise.all([
    listener.accept(),
    Deno.connect({ port: listener.addr.port }),
  ]);
}

processTest(
  "a client that half-closes its socket still gets its response",
  async () => {
    const [channel, socket] = await socketPair();
    const slow = () =>
      new Promise<object>((resolve) => setTimeout(resolve, 50, { done: true }));
    const server = serve({ info, channel, handlers: { slow } });
    await socket.write(encode(request(1, "slow")));
    await socket.closeWrite();
    assertEquals(
      parseLines(await new Response(socket.readable).text())[0].result.done,
      true,
    );
    await server.closed;
  },
);

processTest(
  "closing a socket delivers the notifications that were accepted",
  async () => {
    const [far, socket] = await socketPair();
    const lines = linesOf(far.readable).getReader();
    const connecting = connect(() => socket, { versions: ["2026-07-28"] });
    await lines.read();
    await far.write(
      encode(
        '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"]}}\n',
      ),
    );
    const client = await connecting;
    for (let n = 0; n < 20; n++) {
      await client.notify("a", {
        text: "x".repeat(MIB),
      });
    }
    const closed = client.close();
    let count = 0;
    for (; !(await lines.read()).done; count++) {
      await new Promise((resolve) => setTimeout(resolve, 20)); // A slow reader.
    }
    await closed;
    assertEquals(count, 20);
  },
);

Deno.test("a channel with no close method that opens too late has its streams closed", async () => {
  const [near, channel] = channelPair();
  const opening = Promise.withResolvers<Json>();
  await assertRejects(
    () => connect(() => opening.promise, { timeout: 1 }),
    DOMException,
  );
  opening.resolve(channel);
  assertEquals(await rawPeer(near).rest(), []);
  await assertRejects(
    () => connect(never, { signal: AbortSignal.abort(new Error("no")) }),
    Error,
    "no",
  );
});

processTest(
  "after close a blocked write does not keep the host alive",
  async () => {
    const deaf = inlineScript(`
    await Deno.stdin.read(new Uint8Array(4096));
    const result = { supportedVersions: ["2026-07-28"], instructions: String(Deno.pid) };
    console.log(JSON.stringify({ jsonrpc: "2.0", id: 1, result }));
    setTimeout(() => {}, 60000);`);
    // With scoped permission the host can end the wrapper, but not the server.
    const command = JSON.stringify({ ...underWrapper(deaf), gracePeriod: 50 });
    const host = start(inlineScript(
      `
    import { connect } from "~/client.ts";
    await using client = await connect(${command}, { versions: ["2026-07-28"] });
    console.log(client.server.instructions);
    await client.request("a", { text: "x".repeat(1e6) }, { timeout: 50 }).catch(() => {});`,
      "--allow-read",
      `--allow-run=${Deno.execPath()}`,
    ));
    const lines = linesOf(host.stdout).getReader();
    const pid = Number((await lines.read()).value);
    try {
      assertEquals((await host.status).code, 0);
      // On Windows the server is in the wrapper's job, and ends with it.
      assert(
        isAlive(pid) || Deno.build.os === "windows",
        "The host waited for the server",
      );
    } finally {
      if (isAlive(pid)) Deno.kill(pid, "SIGKILL");
      await until(() => !isAlive(pid));
      await Promise.all([
        lines.cancel(),
        host.stdin.close(),
        host.stderr.cancel(),
      ]);
    }
  },
);

processTest(
  "a server's socket loses no output when the client writes after the close",
  async () => {
    const [channel, socket] = await socketPair();
    const running = Promise.withResolvers<void>();
    const large = () => (running.resolve(), { text: "x".repeat(500_000) });
    const server = serve({ info, channel, handlers: { large } });
    await socket.write(encode(request(1, "large")));
    await running.promise;
    server.close();
    let text = "";
    for await (const chunk of socket.readable) {
      text += new TextDecoder().decode(chunk);
      await socket.write(encode('{"jsonrpc":"2.0","method":"late"}\n'));
    }
    assertEquals(parseLines(text)[0].result.text.length, 500_000);
    await server.closed;
  },
);
