// A server without the library, which floods or reads slowly when asked to.
// Its writes block, so that it sends as fast as its pipes allow.

import { setTimeout as delay } from "node:timers/promises";

const VERSION = "2026-07-28";
const encoder = new TextEncoder();

/** About one pipe's worth of copies of `line`. */
const block = (line: string): Uint8Array =>
  encoder.encode(`${line}\n`.repeat(65_536 / (line.length + 1)));

const FLOODS = {
  junk: { target: Deno.stdout, bytes: block("y") },
  notifications: {
    target: Deno.stdout,
    bytes: block('{"jsonrpc":"2.0","method":"notifications/flood"}'),
  },
  stderr: { target: Deno.stderr, bytes: block("a line of a log") },
};

interface Request {
  id?: number;
  method: string;
  /** A flood goes on for at least `ms`, and for at least `size` bytes. */
  params: { kind: keyof typeof FLOODS; ms?: number; size?: number };
}

let pauseAfterRead = 0;

function writeAll(
  target: { writeSync(bytes: Uint8Array): number },
  bytes: Uint8Array,
): void {
  for (let at = 0; at < bytes.length;) {
    at += target.writeSync(bytes.subarray(at));
  }
}

function handle({ id, method, params }: Request): void {
  const { ms = 0, size = 0 } = params;
  if (method === "slow") pauseAfterRead = ms;
  if (method === "flood") {
    const { target, bytes } = FLOODS[params.kind];
    const end = performance.now() + ms;
    for (let sent = 0; sent < size || performance.now() < end;) {
      writeAll(target, bytes);
      sent += bytes.length;
    }
  }
  if (id === undefined) return;
  const result = { supportedVersions: [VERSION], capabilities: {} };
  const line = JSON.stringify({ jsonrpc: "2.0", id, result });
  writeAll(Deno.stdout, encoder.encode(`${line}\n`));
}

let partial = "";
const input = Deno.stdin.readable.pipeThrough(new TextDecoderStream());
for await (const text of input) {
  const lines = text.split("\n");
  lines[0] = partial + lines[0];
  partial = lines.pop()!;
  for (const line of lines) handle(JSON.parse(line));
  if (pauseAfterRead > 0) await delay(pauseAfterRead);
}
