// Prints a capture of tools/tap.ts as a timeline, with each request's latency
// and those that got no response. The format is in docs/debugging.md.
// deno run --allow-read examples/read_capture.ts FILE

import { type Message, MessageDecoder } from "../framing.ts";
import { printable } from "../internal/util/quote.ts";
import { parseJson } from "../internal/wire/json.ts";
import type { CaptureRecord } from "../tools/_capture.ts";

const ARROWS = { stdin: "-->", stdout: "<--", stderr: "log" };
/** Requests by process, direction and id: either side may use any id. */
const waiting = new Map<string, { label: string; time: number }>();

function describe(record: CaptureRecord): string {
  const { stream, line, base64 } = record;
  if (line === undefined) return `not UTF-8: base64 ${base64}`;
  if (stream === "stderr") return line;
  const bytes = new TextEncoder().encode(`${line}\n`);
  const [frame] = new MessageDecoder().push(bytes);
  if (frame?.ok) return describeMessage(record, frame.message);
  // Revision 2025-03-26 has batches, which the decoder takes for bad lines.
  const items = frame?.error.kind === "batch"
    ? parseJson(frame.line) as unknown[]
    : [];
  if (items.length === 0 || items.some(Array.isArray)) {
    return `not a message: ${line}`;
  }
  const parts = items.map((item) =>
    describe({ ...record, line: JSON.stringify(item) })
  );
  return `batch: ${parts.join("; ")}`;
}

function describeMessage(
  { pid, stream, time }: CaptureRecord,
  message: Message,
): string {
  const id = "id" in message ? JSON.stringify(message.id) : "(no id)";
  if ("method" in message) {
    const label = "id" in message ? `${message.method} #${id}` : message.method;
    if ("id" in message) {
      waiting.set(`${pid} ${stream} ${id}`, {
        label,
        time: Date.parse(time),
      });
    } else if (message.method === "notifications/cancelled") {
      const target = JSON.stringify(message.params?.requestId);
      const request = waiting.get(`${pid} ${stream} ${target}`);
      if (request) request.label += " (cancelled)";
    }
    return label;
  }
  const key = `${pid} ${stream === "stdin" ? "stdout" : "stdin"} ${id}`;
  const request = waiting.get(key);
  waiting.delete(key);
  const outcome = "error" in message
    ? `error ${message.error.code} (${message.error.message})`
    : "result";
  if (!request) return `${outcome} for no known request, #${id}`;
  return `${outcome} for ${request.label} in ${
    Date.parse(time) - request.time
  } ms`;
}

function parse(text: string): CaptureRecord | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function isFormat1(record: CaptureRecord): boolean {
  return record?.v === 1 && Object.hasOwn(ARROWS, record.stream) &&
    Date.parse(record.time) >= 0 &&
    typeof (record.line ?? record.base64) === "string";
}

/** Splits a file at LF. This needs no package, so it also runs by URL. */
async function* linesOf(path: string): AsyncGenerator<string> {
  const file = await Deno.open(path);
  let rest = "";
  for await (const text of file.readable.pipeThrough(new TextDecoderStream())) {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    yield* lines;
  }
  yield rest;
}

async function printTimeline(path: string): Promise<void> {
  let number = 0;
  for await (const text of linesOf(path)) {
    number++;
    if (text.trim() === "") continue;
    const record = parse(text);
    if (record === undefined) {
      console.error(`Line ${number} is not a whole record; it is skipped`);
    } else if (isFormat1(record)) {
      const { time, pid, stream } = record;
      const entry = `${time} ${pid} ${ARROWS[stream]} ${describe(record)}`;
      console.log(printable(entry.slice(0, 300)));
    } else throw new Error(`Line ${number} is not in capture format 1`);
  }
  for (const { label } of waiting.values()) {
    console.log(`No response: ${printable(label)}`);
  }
}

try {
  if (Deno.args.length !== 1) throw new Error("Usage: read_capture.ts FILE");
  await printTimeline(Deno.args[0]);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  Deno.exit(1);
}
