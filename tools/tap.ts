// Stands between a host and its server, and records their three streams.

import { ignore, settlesWithin } from "../internal/wait.ts";
import { claimStdio, launch } from "../mod.ts";
import { Capture, type CaptureRecord } from "./_capture.ts";
import {
  ENDING_SIGNALS,
  main,
  onSignals,
  printableLines,
  UsageError,
} from "./_cli.ts";
import { RawLines } from "./_raw_lines.ts";
import { writeToStderr } from "./_stderr.ts";

const HELP = `
Usage: tap.ts --out FILE -- COMMAND...

Runs a stdio server, passes its three streams through unchanged, and appends
each line to FILE as a JSON record. Put it in a host's config in the server's
place. The capture holds all that was said, secrets too. A signal is passed on
to the server, which is ended if it then stays.

Exits with the server's code, 1 if it cannot start, or 2 for wrong usage.
Needs --allow-run, and --allow-read and --allow-write for FILE.

Example:
  deno task tap --out /tmp/capture.jsonl -- deno run examples/server.ts
`;

const SIGNALS: Deno.Signal[] = Deno.build.os === "windows"
  ? ENDING_SIGNALS
  : [...ENDING_SIGNALS, "SIGUSR2"];
/** After a signal, the milliseconds that the host has to read the last output. */
const LAST_OUTPUT = 1000;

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
    const lines = new RawLines((bytes, end) =>
      capture.add(server.pid, stream, bytes, end !== "newline")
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
  const signalled = Promise.withResolvers<void>();
  const stopListening = onSignals(SIGNALS, (signal) => {
    try {
      Deno.kill(server.pid, signal);
    } catch {
      // It is gone, --allow-run is scoped, or Windows has no such signal.
    }
    if (ENDING_SIGNALS.includes(signal)) signalled.resolve();
  });
  const server = launch({ ...command, stderr: stderr.writable });
  signalled.promise.then(() => server.close());

  // A pipe that one side closes is closed for the other, and is no failure.
  host.readable.pipeThrough(stdin).pipeTo(server.writable).catch(ignore);
  const output = server.readable.pipeThrough(stdout).pipeTo(host.writable)
    .catch(ignore);
  const logs = stderr.readable.pipeTo(
    new WritableStream({ write: writeToStderr }),
  );
  const { code } = await server.status;
  await Promise.all([stderr.writable.close(), logs, server.close()]);
  await Promise.race([output, signalled.promise]);
  await settlesWithin(LAST_OUTPUT, output);
  for (const lines of recorders) lines.flush();
  stopListening();
  return code;
});
