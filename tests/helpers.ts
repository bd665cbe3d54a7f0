// What the tests share: channels in memory, a peer that speaks raw bytes, and
// ways to start and watch processes.

import { assert } from "@std/assert";
import { TextLineStream } from "@std/streams";
import { fileURLToPath } from "node:url";
import {
  type Channel,
  type Command,
  connect,
  type ConnectOptions,
  serve,
  type ServeOptions,
} from "../mod.ts";

export type Json = ReturnType<typeof JSON.parse>;

export const MIB = 1024 * 1024;
export const MODERN = "2026-07-28";
export const LEGACY = "2025-11-25";
export const ERAS = [MODERN, LEGACY];
export const PREFIX = "io.modelcontextprotocol/";
export const META = {
  [`${PREFIX}protocolVersion`]: MODERN,
  [`${PREFIX}clientCapabilities`]: {},
};
export const info = { name: "test", version: "1.0.0" };

export const encode = (text: string) => new TextEncoder().encode(text);
export const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
/** One byte for each character, to make what is not UTF-8. */
export const latin1 = (text: string) =>
  Uint8Array.from(text, (char) => char.charCodeAt(0));
export const path = (relative: string) =>
  fileURLToPath(new URL(`../${relative}`, import.meta.url));
export const never = () => new Promise<never>(() => {});

/** A modern request's line. */
export function request(id: unknown, method: string, params: Json = {}) {
  const _meta = { ...META, ...params._meta };
  return `${
    JSON.stringify({ jsonrpc: "2.0", id, method, params: { ...params, _meta } })
  }\n`;
}

export const permitted = (["run", "read", "write", "env", "net"] as const)
  .every((name) => Deno.permissions.querySync({ name }).state === "granted");

function isInstalled(program: string) {
  try {
    return !!new Deno.Command(program, { args: ["--version"] }).outputSync();
  } catch {
    return false;
  }
}

/** A test that needs permissions and the named programs, or is ignored. */
export function processTest(
  name: string,
  fn: () => void | Promise<void>,
  needs: string[] = [],
) {
  Deno.test(name, { ignore: !permitted || !needs.every(isInstalled) }, fn);
}

/** The flags that give a child the same @std packages as this test. */
export function stdFlags() {
  const map = Deno.env.get("STD_IMPORT_MAP");
  return map ? ["--import-map", map] : [];
}

/** The command that runs a file of this repository. */
export function script(
  file: string,
  args: string[] = [],
  flags: string[] = [],
) {
  return {
    command: Deno.execPath(),
    args: ["run", "--quiet", "--no-prompt", ...flags, path(file), ...args],
    inheritEnv: true,
    stderr: "null",
  } satisfies Command;
}

/** Our own server, with the test handlers. */
export const ours = (options: Json = {}, flags: string[] = []) =>
  script("tests/fixtures/server.ts", [JSON.stringify(options)], flags);

/** A server written without the library, which has the named faults. */
export const rogue = (...faults: string[]) =>
  script("tests/fixtures/rogue.ts", faults, ["-A"]);

export const words = ({ command, args = [] }: Command) => [command, ...args];

export function start({ command, args = [], cwd, env }: Command) {
  return new Deno.Command(command, {
    args: [...args],
    cwd,
    env: { NO_COLOR: "1", ...env },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
}

/** Runs a command to its end. */
export async function run(command: Command, input: string | Uint8Array = "") {
  const child = start(command);
  const fed = ReadableStream.from([
    typeof input === "string" ? encode(input) : input,
  ])
    .pipeTo(child.stdin).catch(() => {});
  const { code, stdout, stderr } = await child.output();
  await fed;
  return {
    code,
    stdout: decode(stdout),
    stderr: decode(stderr),
    raw: { stdout, stderr },
  };
}

export const parseLines = (text: string): Json[] =>
  text.split("\n").slice(0, -1).map((line) => JSON.parse(line));

export function linesOf(stream: ReadableStream<Uint8Array>) {
  const decoder = new TextDecoderStream() as TransformStream<
    Uint8Array,
    string
  >;
  return stream.pipeThrough(decoder).pipeThrough(new TextLineStream());
}

/** Polls for a state that raises no event, such as another's process ending. */
export async function until(condition: () => unknown, limit = 30_000) {
  const due = performance.now() + limit;
  while (!await condition()) {
    assert(
      performance.now() < due,
      `Still false after ${limit} ms: ${condition}`,
    );
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}

/** Every process that is not a zombie. */
export function processes() {
  const args = [
    "-A",
    ...["pid", "ppid", "stat", "rss", "args"].flatMap((f) => ["-o", `${f}=`]),
  ];
  return decode(new Deno.Command("ps", { args }).outputSync().stdout).trim()
    .split("\n")
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith("Z"))
    .map(([pid, parent, , rss, ...args]) => ({
      pid: Number(pid),
      parent: Number(parent),
      bytes: Number(rss) * 1024,
      args: args.join(" "),
    }));
}

export const isAlive = (pid: number) =>
  processes().some((each) => each.pid === pid);

export const childrenOf = (pid: number) =>
  processes().filter(({ parent, args }) =>
    parent === pid && !/\bps -A /.test(args)
  );

/** The most memory that a process has held, or off Linux what it holds now. */
export function peakMemory(pid: number) {
  if (Deno.build.os !== "linux") {
    return processes().find((each) => each.pid === pid)!.bytes;
  }
  return Number(
    /VmHWM:\s*(\d+)/.exec(Deno.readTextFileSync(`/proc/${pid}/status`))![1],
  ) * 1024;
}

export function tempFolder() {
  const folder = Deno.realPathSync(
    Deno.makeTempDirSync({ prefix: "mcp-stdio-" }),
  );
  return {
    path: folder,
    write(name: string, content: string | Uint8Array) {
      const file = `${folder}/${name}`;
      Deno.mkdirSync(file.replace(/[^/]*$/, ""), { recursive: true });
      Deno.writeFileSync(
        file,
        typeof content === "string" ? encode(content) : content,
      );
      return file;
    },
    [Symbol.dispose]: () => Deno.removeSync(folder, { recursive: true }),
  };
}

/** The two ends of a channel in memory. */
export function channelPair(): [Channel, Channel] {
  const [a, b] = [0, 1].map(() =>
    new TransformStream<Uint8Array, Uint8Array>()
  );
  return [
    { readable: a.readable, writable: b.writable },
    { readable: b.readable, writable: a.writable },
  ];
}

/** The far end of a channel, played by the test. It reads only when asked. */
export function rawPeer({ readable, writable }: Channel) {
  const writer = writable.getWriter();
  const reader = linesOf(readable).getReader();
  const write = (data: string | Uint8Array) =>
    writer.write(typeof data === "string" ? encode(data) : data);
  async function next(): Promise<Json> {
    const { value } = await reader.read();
    return value === undefined ? undefined : JSON.parse(value);
  }
  return {
    write,
    next,
    send: (message: Json) =>
      write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`),
    ask: (data: string | Uint8Array) => write(data).then(next),
    end: () => writer.close().catch(() => {}),
    stopReading: () => reader.cancel(),
    async rest() {
      const messages = [];
      for (let message; (message = await next());) messages.push(message);
      return messages;
    },
  };
}

/** Our server in memory, with the test as its client. */
export function rawClient(options: Partial<ServeOptions>) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const onError = (error: Error) => errors.push(error);
  const server = serve({ info, handlers: {}, channel, onError, ...options });
  const peer = rawPeer(near);
  return {
    ...peer,
    server,
    errors,
    async initialize(capabilities = {}, protocolVersion = LEGACY) {
      const params = { protocolVersion, capabilities, clientInfo: info };
      await peer.send({ id: "init", method: "initialize", params });
      const answer = await peer.next();
      await peer.send({ method: "notifications/initialized" });
      return answer;
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([peer.end(), peer.rest(), server.closed]);
    },
  };
}

/** Our client in memory, connected, with the test as its server. */
export async function rawServer(version: string, options: ConnectOptions = {}) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const peer = rawPeer(near);
  const connecting = connect(() => channel, {
    versions: [version],
    restart: false,
    onError: (error) => errors.push(error),
    ...options,
  });
  const { id } = await peer.next();
  const result = {
    supportedVersions: [version],
    protocolVersion: version,
    capabilities: {},
  };
  await peer.send({ id, result });
  if (version !== MODERN) await peer.next();
  const client = await connecting;
  return {
    ...peer,
    client,
    errors,
    async [Symbol.asyncDispose]() {
      await Promise.all([client.close(), peer.rest()]);
    },
  };
}

/** Our client and our server, joined in memory. */
export async function pair(
  version: string,
  serverOptions: Partial<ServeOptions>,
  clientOptions: ConnectOptions = {},
) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const wire: { direction: string; message: Json }[] = [];
  const onError = (error: Error) => errors.push(error);
  const server = serve({
    info,
    handlers: {},
    channel,
    onError,
    ...serverOptions,
  });
  const client = await connect(() => near, {
    versions: [version],
    restart: false,
    onError,
    tap: (direction, line) =>
      wire.push({ direction, message: JSON.parse(line) }),
    ...clientOptions,
  });
  return {
    client,
    server,
    errors,
    wire,
    async [Symbol.asyncDispose]() {
      await Promise.all([client.close(), server.closed]);
    },
  };
}

/** Resolves with a signal's reason when it aborts. */
export function aborted(signal: AbortSignal) {
  return new Promise<Json>((resolve) => {
    if (signal.aborted) resolve(signal.reason);
    signal.addEventListener("abort", () => resolve(signal.reason));
  });
}

/** The command of a reference server, downloaded first so that it starts soon. */
export async function reference(name: string, ...args: string[]) {
  const specifier = `npm:@modelcontextprotocol/server-${name}@2026.8.31`;
  const { code, stderr } = await run({
    command: Deno.execPath(),
    args: ["cache", specifier],
  });
  assert(code === 0, stderr);
  return { ...script(""), args: ["run", "--quiet", "-A", specifier, ...args] };
}
