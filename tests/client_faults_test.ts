// The servers that a client meets, as real processes.

import {
  assert,
  assertEquals,
  assertRejects,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import {
  type Command,
  connect,
  ConnectionClosedError,
  FramingError,
  launch,
} from "../mod.ts";
import {
  assertPeakMemoryUnder,
  childrenOf,
  ERAS,
  inlineScript,
  isWindows,
  type Json,
  LEGACY,
  linesOf,
  MIB,
  MODERN,
  ourServer,
  parseLines,
  posixTest,
  processTest,
  rawPeer,
  request,
  rogue,
  run,
  script,
  start,
  tempFolder,
} from "./helpers.ts";

/** Checks the error of `launch` and `connect`, and that it shows no secret. */
async function assertCannotLaunch(command: Command, text: string) {
  assertThrows(() => launch(command), Error, text);
  const error = await assertRejects(
    () => connect({ ...command, args: ["s3cret"], env: { KEY: "s3cret" } }),
    Error,
    text,
  );
  assert(!error.message.includes("s3cret"), error.message);
}

processTest("a launch that fails names the cause and the fix", async () => {
  using folder = tempFolder();
  const command = Deno.execPath();
  await assertCannotLaunch(
    { command: "no-such-program" },
    "was not found; install it",
  );
  await assertCannotLaunch(
    { command: "deno run server.ts" },
    "put its arguments in args",
  );
  await assertCannotLaunch(
    { command, cwd: `${folder.path}/gone` },
    'gone", is not a folder',
  );
  await assertCannotLaunch(
    { command, cwd: folder.write("plain", "text") },
    "is not a folder",
  );
});

posixTest(
  "a launch of a file that is not executable suggests chmod",
  "file modes",
  async () => {
    using folder = tempFolder();
    await assertCannotLaunch(
      { command: folder.write("plain", "text") },
      "chmod +x",
    );
  },
);

processTest("a launch without permission names the flag", async () => {
  const command = JSON.stringify({ ...rogue(), inheritEnv: undefined });
  for (
    const [granted, missing] of [["--allow-env", "--allow-run"], [
      "--allow-run",
      "--allow-env",
    ]]
  ) {
    const { stdout } = await run(
      script("tests/fixtures/host.ts", [command], [granted]),
    );
    assertStringIncludes(parseLines(stdout)[0].error, `needs ${missing}`);
  }
});

processTest(
  "a server gets its args, cwd and env, and no other secret",
  async () => {
    using folder = tempFolder();
    Deno.env.set("MCP_STDIO_SECRET", "1");
    for (
      const [inheritEnv, hasHome, hasSecret] of [
        [undefined, true, false],
        [true, true, true],
        [false, false, false],
        [["MCP_STDIO_SECRET"], false, true],
      ] as Json[]
    ) {
      await using client = await connect({
        ...rogue("$HOME; a b"),
        cwd: folder.path,
        env: { KEY: "v" },
        inheritEnv,
      });
      const { env, cwd, args } = await client.request<Json>("env");
      assertEquals(env.KEY, "v");
      assertEquals((isWindows ? "USERPROFILE" : "HOME") in env, hasHome);
      assertEquals("MCP_STDIO_SECRET" in env, hasSecret);
      assertEquals(cwd, folder.path);
      assertEquals(args, ["$HOME; a b"]);
    }
    Deno.env.delete("MCP_STDIO_SECRET");
  },
);

processTest(
  "a server that exits at start gives its code and its stderr",
  async () => {
    for (const versions of [undefined, [MODERN], [LEGACY]]) {
      const error = await assertRejects(
        () => connect(rogue("no-key"), { versions }),
        ConnectionClosedError,
      );
      assertEquals(
        error.message,
        "The server exited with code 3. Its stderr ended:\nAPI_KEY is missing",
      );
      assertEquals(error.exitCode, 3);
      assertEquals(error.signal, null);
      assertEquals(error.stderr, "API_KEY is missing\n");
    }
    assertEquals(childrenOf(Deno.pid), []);
  },
);

for (const era of ERAS) {
  const open = async (command: Json) => {
    const errors: Error[] = [];
    const client = await connect(command, {
      versions: [era],
      onError: (error) => errors.push(error),
    });
    return Object.assign(client, { errors });
  };

  processTest(`a banner is reported with its text, in ${era}`, async () => {
    await using client = await open(rogue("banner"));
    assertStringIncludes(client.errors[0].message, "Server \x1b[32mready");
    assert(await client.request("pid"));
  });

  processTest(
    `a print with no newline costs no answer, in ${era}`,
    async () => {
      await using client = await open(rogue());
      assertEquals(
        (await client.request("print", { text: "working..." })).printed,
        true,
      );
      assertStringIncludes(client.errors[0].message, "working...");
    },
  );

  processTest(`a server may start with a BOM, in ${era}`, async () => {
    await using client = await open(rogue("bom"));
    assertEquals(client.server.protocolVersion, era);
    assertEquals(client.errors, []);
  });

  processTest(
    `an answer of 70 MiB fails its request and names the limit, in ${era}`,
    async () => {
      await using client = await open(rogue());
      await assertRejects(
        () => client.request("big", { size: 70 * MIB }),
        FramingError,
        "limit of 67108864 bytes",
      );
      assertEquals((await client.request("big", { size: 1 })).text, "x");
    },
  );
}

processTest(
  "megabytes of stderr are drained, and the tail is bounded",
  async () => {
    let [total, longest] = [0, 0];
    function count(line: string) {
      assert(line.isWellFormed());
      total += line.length;
      longest = Math.max(longest, line.length);
    }
    for (const stderr of ["null", count] as const) {
      await using client = await connect({ ...rogue(), stderr });
      await client.request("print", {
        stream: "stderr",
        text: "x🙂".repeat(1000),
        times: 2000,
      });
      const error = await assertRejects(
        () => client.request("crash"),
        ConnectionClosedError,
        "out of cheese",
      );
      assertEquals(error.stderr.length, 8192);
    }
    assertEquals(total, 6_000_000 + "out of cheese".length);
    assertEquals(longest, 65_536);
  },
);

processTest("stderr goes to the host's own by default", async () => {
  const command = JSON.stringify({ ...ourServer(), stderr: undefined });
  assertEquals(
    (await run(script("tests/fixtures/host.ts", [command], ["--allow-run"])))
      .stderr,
    "onClose ran\n",
  );
});

processTest("a line of 1 GiB keeps a client under 300 MiB", async () => {
  const server = rogue("gigabyte");
  const host = start(
    script("tests/fixtures/host.ts", [JSON.stringify(server)], ["--allow-run"]),
  );
  const stderr = new Response(host.stderr).text();
  for await (const line of linesOf(host.stdout)) {
    assert(JSON.parse(line).pid, line);
    assertPeakMemoryUnder(300, host.pid);
    await host.stdin.close();
  }
  assertStringIncludes(await stderr, "limit of 67108864 bytes");
  await host.status;
});

/** Connects, and returns the revision and the events in the server's log. */
async function negotiated(flaws: string[]) {
  using folder = tempFolder();
  const log = `${folder.path}/log`;
  const client = await connect(rogue(...flaws, `log=${log}`));
  await client.close();
  return {
    version: client.server.protocolVersion,
    events: Deno.readTextFileSync(log).replace(/ .*/g, "").trim().split("\n")
      .join(" "),
  };
}

processTest(
  "a server that ignores the probe is legacy, on the same process",
  async () => {
    assertEquals(await negotiated(["legacy", "ignore-probe"]), {
      version: LEGACY,
      events: "start server/discover initialize notifications/initialized EOF",
    });
  },
);

processTest(
  "a server that exits on the probe is relaunched once, as legacy",
  async () => {
    assertEquals(await negotiated(["legacy", "exit-on-probe"]), {
      version: LEGACY,
      events:
        "start server/discover start initialize notifications/initialized EOF",
    });
  },
);

processTest(
  "a server that exits on the probe after its timeout is relaunched too",
  async () => {
    await using client = await connect(rogue("legacy", "exit-on-probe"), {
      probeTimeout: 0,
    });
    assertEquals(client.server.protocolVersion, LEGACY);
  },
);

processTest(
  "a modern server that starts slower than the probe is modern",
  async () => {
    for (const versions of [undefined, [MODERN]]) {
      await using client = await connect(
        ourServer({ versions: [MODERN], slowStart: 200 }),
        { probeTimeout: 10, versions },
      );
      assertEquals(client.server.protocolVersion, MODERN);
      assertEquals((await client.request("echo", { value: 1 })).value, 1);
    }
  },
);

processTest("a flood in both directions does not deadlock", async () => {
  await using client = await connect(ourServer());
  const value = "x".repeat(MIB);
  const results = await Promise.all(
    Array.from({ length: 100 }, () => client.request("echo", { value })),
  );
  assert(results.every((result) => result.value === value));
});

processTest(
  "a reader that keeps up never overflows its subscription",
  async () => {
    await using client = await connect(ourServer());
    const changes = await client.listen({ toolsListChanged: true });
    const burst = client.request("burst", { count: 100_000 });
    let count = 0;
    for await (const _ of changes) if (++count === 100_000) break;
    await burst;
    assertEquals(count, 100_000);
  },
);

processTest(
  "launch gives raw streams, and close sends EOF behind what was written",
  async () => {
    await using server = launch(ourServer());
    const peer = rawPeer(server);
    for (const id of [1, 2, 3]) {
      peer.write(request(id, "echo", { value: "x".repeat(MIB) }));
    }
    const [responses] = await Promise.all([peer.rest(), server.close()]);
    assertEquals(responses.length, 3);
    assertEquals(await server.status, {
      code: 0,
      signal: null,
      stderr: "onClose ran\n",
    });
  },
);

processTest(
  "a reader of raw streams may transfer each chunk, and loses no byte",
  async () => {
    const child = launch(
      inlineScript(
        "for (let n = 1; n <= 200_000; n++) console.log(String(n));",
      ),
    );
    let text = "";
    for await (const chunk of child.readable) {
      text += new TextDecoder().decode(
        structuredClone(chunk, { transfer: [chunk.buffer as ArrayBuffer] }),
      );
    }
    await child.close();
    assert(
      text === Array.from({ length: 200_000 }, (_, n) => `${n + 1}\n`).join(""),
    );
  },
);
