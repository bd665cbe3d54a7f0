// The decoder alone, beside the SDK's, on chunks of the size that a pipe gives.

import { Buffer } from "node:buffer";
import { ReadBuffer } from "npm:@modelcontextprotocol/server@2.6.0";
import { MessageDecoder } from "../framing.ts";

const CHUNK = 64 * 1024;

/** `count` requests, of `bytes` each with the newline. */
function chunksOf(count: number, bytes: number): Buffer[] {
  const lines = Array.from({ length: count }, (_, id) => {
    const start = `{"jsonrpc":"2.0","id":${id},"method":"echo","params":{"a":"`;
    return `${start.padEnd(bytes - 4, "x")}"}}\n`;
  });
  const all = Buffer.from(lines.join(""));
  return Array.from(
    { length: Math.ceil(all.length / CHUNK) },
    (_, n) => all.subarray(n * CHUNK, (n + 1) * CHUNK),
  );
}

for (
  const [group, count, bytes] of [
    ["10,000 lines of 100 bytes", 10_000, 100],
    ["One line of 10 MiB", 1, 10 * 1024 * 1024],
  ] as const
) {
  const chunks = chunksOf(count, bytes);
  const check = (found: number): void => {
    if (found !== count) throw new Error(`Decoded ${found} of ${count}`);
  };

  Deno.bench("MessageDecoder", { group, baseline: true }, () => {
    const decoder = new MessageDecoder();
    let found = 0;
    for (const chunk of chunks) {
      for (const frame of decoder.push(chunk)) if (frame.ok) found++;
    }
    check(found);
  });

  Deno.bench("SDK 2.x ReadBuffer", { group }, () => {
    const buffer = new ReadBuffer({ maxBufferSize: 64 * 1024 * 1024 });
    let found = 0;
    for (const chunk of chunks) {
      buffer.append(chunk);
      while (buffer.readMessage()) found++;
    }
    check(found);
  });

  const lines = Buffer.concat(chunks).toString().trimEnd().split("\n");
  Deno.bench("JSON.parse alone", { group }, () => {
    let found = 0;
    for (const line of lines) if (JSON.parse(line)) found++;
    check(found);
  });
}
