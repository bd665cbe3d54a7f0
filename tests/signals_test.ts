// What a server does on SIGTERM, SIGINT and SIGHUP.

import { assertEquals } from "@std/assert";
import {
  info,
  inlineScript,
  openServer,
  ourServer,
  posixTest,
  request,
  startServer,
  until,
} from "./helpers.ts";

posixTest(
  "SIGTERM is a quiet exit 0 that answers what is running",
  "a signal that can be handled",
  async () => {
    const server = openServer({ timer: true, gracePeriod: 1e9 });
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

for (const signal of ["SIGINT", "SIGHUP"] as const) {
  posixTest(
    `${signal} ends a server only once its own listeners are gone`,
    "signals",
    async () => {
      const server = startServer(inlineScript(`
      import "~/guard.ts";
      import { serve } from "~/server.ts";
      let heard = 0;
      Deno.addSignalListener("${signal}", function once() {
        Deno.removeSignalListener("${signal}", once);
        heard++;
      });
      const handlers = {
        heard: () => ({ heard }),
        listen: () => (process.once("${signal}", () => heard++), {}),
      };
      serve({ info: ${
        JSON.stringify(info)
      }, handlers, onClose: () => console.log("closed") });`));
      const ask = async (method: string) =>
        (await server.ask(request(1, method))).result;
      await ask("heard");
      for (const count of [1, 2]) {
        if (count === 2) await ask("listen");
        server.child.kill(signal);
        await until(async () => (await ask("heard")).heard === count);
      }
      server.child.kill(signal);
      assertEquals(await server.stderr, "closed\n");
      await Promise.all([server.end(), server.rest(), server.child.status]);
    },
  );
}
