import { parser, printer } from "./floor.mjs";
import { measureTransport } from "./measure.mjs";

await measureTransport(({ command, args }) => {
  const options = { args, stdin: "piped", stdout: "piped" };
  const child = new Deno.Command(command, options).spawn();
  const writer = child.stdin.getWriter();
  return {
    pid: child.pid,
    send: printer((bytes) => writer.write(bytes)),
    start() {
      const take = parser(this.onmessage);
      (async () => {
        for await (const chunk of child.stdout) take(chunk);
      })();
    },
    close: () => writer.close().then(() => child.status),
  };
});
