// Stands between a host and its server, and records their three streams.

import { claimStdio, launch } from "../mod.ts";
import { Capture, type CaptureRecord } from "./_capture.ts";
import { main, printableLines, UsageError } from "./_cli.ts";
import { RawLines } from "./_raw_lines.ts";

const HELP = `
Usage: tap.ts --out FILE -- COMMAND...

Runs a stdio server, passes its three streams through unchanged, and appends
each line to FILE as a JSON record. Put it in a host's config in the server's
place. The capture holds all that was said, secrets too.

Exits with the server's code, 1 if it cannot start, or 2 for wrong usage.
Needs --allow-run, and --allow-read and --allow-write for FILE.

Example:
  deno task tap --out /tmp/capture.jsonl -- deno run examples/server.ts
`;

const SIGNALS: Deno.Signal[] = Deno.build.os === "windows"
  ? ["SIGINT", "SIGTERM"]
  : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2"];

/** A host gets the exact bytes. Only a person's terminal gets them escaped. */
function forTerminal(): (chunk: Uint8Array) => Uint8Array {
  const decoder = new TextDecoder();
  return (chunk) =>
    new TextEncoder().encode(
      printableLines(decoder.decode(chunk, { stream: true })),
    );
}

await main("tap", HELP, {
  out: { type: "string" },
}, async ({ flags, words, server: command }) => {
  if (!flags.out || !command || words.length > 0) {
    throw new UsageError("Give --out FILE, then -- and the server's command");
  }
  const capture = new Capture(flags.out);
  const recorders: RawLines[] = [];
  function record(
    stream: CaptureRecord["stream"],
    isTerminal = false,
  ): TransformStream<Uint8Array, Uint8Array> {
    const lines = new RawLines((bytes, partial) =>
      capture.add(server.pid, stream, bytes, partial)
    );
    recorders.push(lines);
    const escape = isTerminal ? forTerminal() : undefined;
    return new TransformStream({
      transform(chunk, controller): void {
        lines.push(chunk);
        controller.enqueue(escape?.(chunk) ?? chunk);
      },
      flush: () => lines.flush(),
    });
  }

  const stdin = record("stdin");
  const stdout = record("stdout", Deno.stdout.isTerminal());
  const stderr = record("stderr", Deno.stderr.isTerminal());
  const host = claimStdio();
  for (const signal of SIGNALS) {
    Deno.addSignalListener(signal, () => {
      try {
        Deno.kill(server.pid, signal);
      } catch {
        server.close(); // It is gone, or --allow-run is scoped.
      }
    });
  }
  const server = launch({ ...command, stderr: stderr.writable });

  // A pipe that one side closes is closed for the other, and is no failure.
  const ignore = (): void => {};
  host.readable.pipeThrough(stdin).pipeTo(server.writable).catch(ignore);
  const output = Promise.allSettled([
    server.readable.pipeThrough(stdout).pipeTo(host.writable),
    // Since the claim, this is a way to stderr that outlasts a closed pipe.
    stderr.readable.pipeTo(Deno.stdout.writable),
  ]);
  const { code } = await server.status;
  await Promise.all([stderr.writable.close(), output, server.close()]);
  for (const lines of recorders) lines.flush();
  return code;
});
