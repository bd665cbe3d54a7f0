// A client's rules about a server that stops responding, dies, or will not exit.

import {
  advice,
  LEGACY_SHUTDOWN,
  LEGACY_STDIO,
  should,
  SHUTDOWN,
  STDIO,
} from "../rule.ts";
import type { Verdict } from "../verdicts.ts";
import { type ClientRule, PLAIN_TEXT, type Tester } from "./rule.ts";
import type { Trial } from "./trial.ts";

/** A signal that comes this few milliseconds after EOF did not wait for the exit. */
const SHORTEST_GRACE = 150;
const DEATH = advice(`${STDIO}#unexpected-termination`, LEGACY_SHUTDOWN);

/** Expects that the client fails, or starts a new server, within `limit`. */
function expectDeathNoticed(
  trial: Trial,
  { startTime }: Tester,
  verdict: Verdict,
  limit: number,
): void {
  const death = trial.noteOf("exit");
  if (!death) return verdict.unproven();
  const { line } = trial.find("tools/call")!;
  const retry = trial.received.find(({ note }) => note.time > death.time);
  const waited = (retry?.note.time ?? trial.endedAt) - death.time;
  const seconds = (waited / 1000).toFixed(1);
  const problem = `It still waited ${seconds} s after the server's death`;
  const hasNoticed = !!(trial.exit ?? retry) && waited < limit + startTime;
  verdict.expect(hasNoticed, problem, line);
  verdict.expect(
    trial.exit !== "code 0" || !trial.problem(),
    "It exited with 0, though the server died before it responded",
    line,
  );
}

/** Expects that the client exited, and that no process of the server is left. */
function expectGone(trial: Trial, verdict: Verdict, server: string): void {
  if (!trial.find("tools/call")) return verdict.unproven();
  const problem = trial.exit
    ? `It exited, and left ${server} running`
    : `It ${trial.ending}, and had not ended ${server}`;
  const isGone = !!trial.exit && trial.leftovers.length === 0;
  verdict.expect(isGone, problem, signalsIn(trial));
}

/** What the server was sent after the call, for the bytes of a finding. */
function signalsIn(trial: Trial): string {
  const events = [trial.noteOf("EOF"), trial.noteOf("SIGTERM")]
    .filter((note) => note !== undefined).sort((a, b) => a.time - b.time);
  const texts = events
    .map(({ event, time }) => `${event} at ${time - events[0].time} ms`);
  return `(${texts.join(", ") || "no EOF and no SIGTERM"})`;
}

export const PROCESS_RULES: Record<string, ClientRule> = {
  "cancellation": {
    spec: should(
      "basic/patterns/cancellation#timeouts",
      "basic/lifecycle#timeouts",
    ),
    fix: "When a request times out, send notifications/cancelled with its id " +
      "as requestId, and fail.",
    async test({ run }, verdict): Promise<void> {
      const trial = await run("ignores-call", { isSlow: true });
      const call = trial.find("tools/call");
      // Only at EOF is it certain that the server has read all.
      if (!call || !trial.noteOf("EOF")) return verdict.unproven();
      const isCancelled = !!trial.cancellationOf(call);
      const problem = "It gave up on a call, and did not cancel it by its id";
      verdict.expect(isCancelled, problem, trial.received.at(-1)!.line);
    },
  },

  "force-exit": {
    spec: should(SHUTDOWN, LEGACY_SHUTDOWN),
    fix: "Wait only a few seconds for the exit. Then send SIGTERM, wait " +
      "again, and send SIGKILL. On Windows, end the process by force.",
    async test({ run }, verdict): Promise<void> {
      const trial = await run("never-exits", { isSlow: true });
      expectGone(trial, verdict, "a server that ignores EOF and SIGTERM");
    },
  },

  "sigterm": {
    spec: { modern: ["advice", SHUTDOWN], legacy: ["SHOULD", LEGACY_SHUTDOWN] },
    fix: "Send SIGTERM, and give the server time to clean up, before SIGKILL.",
    isPosixOnly: true,
    watch(trial, verdict): void {
      const { setup, exit, leftovers } = trial;
      if (setup.behaviour !== "never-exits" || !trial.find("tools/call")) {
        return;
      }
      if (!exit || leftovers.length > 0) return; // `force-exit` reports it.
      verdict.expect(
        !!trial.noteOf("outlived SIGTERM"),
        "It killed the server with no SIGTERM, or no wait after that",
        signalsIn(trial),
      );
    },
  },

  "process-group": {
    spec: should(SHUTDOWN, LEGACY_SHUTDOWN),
    fix: "Start the server in a new process group. Send both signals to the " +
      "group, even if your own child has exited. On Windows, end the tree.",
    needs: ["force-exit"],
    async test({ run }, verdict): Promise<void> {
      const trial = await run("behind-wrapper", { isSlow: true });
      expectGone(trial, verdict, "the server behind a wrapper");
    },
  },

  "eof-first": {
    spec: should(SHUTDOWN, LEGACY_SHUTDOWN),
    fix: "Close the server's stdin, and wait a few seconds for it to exit, " +
      "before you send a signal or exit yourself.",
    watch(trial, verdict): void {
      const { setup, exit } = trial;
      if (setup.behaviour !== "ordinary" || exit || trial.noteOf("EOF")) return;
      if (setup.text !== PLAIN_TEXT || !trial.find("tools/call")) return;
      const problem = "It did not close stdin after the response";
      verdict.forbid(problem, trial.written);
    },
    async test({ run }, verdict): Promise<void> {
      const trial = await run("slow-exit");
      if (!trial.find("tools/call")) return verdict.unproven();
      const [eof, signal] = [trial.noteOf("EOF"), trial.noteOf("SIGTERM")];
      const bytes = signalsIn(trial);
      if (signal && !(eof && signal.time - eof.time > SHORTEST_GRACE)) {
        const problem = "It sent SIGTERM before the server could act on EOF";
        return verdict.forbid(problem, bytes);
      }
      const problem =
        "It killed the server, or exited, before the server could act on EOF";
      verdict.expect(!!trial.noteOf("exit"), problem, bytes);
    },
  },

  "server-death": {
    spec: DEATH,
    fix: "Fail the requests in flight as soon as the server's stdout ends or " +
      "its process exits.",
    async test(tester, verdict): Promise<void> {
      // By default 4.5 s: a client with a timeout of 5 s must not pass by that.
      const trial = await tester.run("dies");
      expectDeathNoticed(trial, tester, verdict, 0.9 * tester.timeout);
    },
  },

  "exit-without-eof": {
    spec: DEATH,
    fix: "Watch the server's process, and not only its stdout: a child of " +
      "the server can hold that open.",
    needs: ["server-death"],
    isPosixOnly: true,
    async test(tester, verdict): Promise<void> {
      // Twice as long, since a client may first wait for the last output.
      const trial = await tester.run("dies-and-leaves-child");
      expectDeathNoticed(trial, tester, verdict, 1.8 * tester.timeout);
    },
  },

  "stderr": {
    spec: {
      "modern": ["SHOULD", STDIO],
      "2025-11-25": ["SHOULD", LEGACY_STDIO],
      "legacy": ["advice", LEGACY_STDIO],
    },
    fix: "Let the server inherit stderr, or read it all the time, whatever " +
      "the length of a line. Text there is no sign of an error.",
    async test({ run }, verdict): Promise<void> {
      const trial = await run("noisy-stderr");
      const problem = trial.problem();
      const bytes = "(1 MiB on stderr, at the start and in the call)";
      verdict.expect(!problem, `With logs on stderr, it ${problem}`, bytes);
    },
  },
};
