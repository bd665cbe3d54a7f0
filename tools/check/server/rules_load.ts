// The rules about traffic that a simple test does not bring: a long request,
// many at once, and a response. They run last, since they may end a server.

import { asObject } from "../../../internal/wire/message.ts";
import { MIB } from "../../_raw_lines.ts";
import { advice, FIXES, FRAMING, jsonRpc, STDIO } from "../rule.ts";
import { CannotCheck, type Verdict } from "../verdicts.ts";
import type { Examination, Request } from "./examination.ts";
import type { ServerRule } from "./rule.ts";
import { callTimeout } from "./rules_calls.ts";
import { DELIMITING, LONG_ID } from "./rules_wire.ts";

const REQUESTS_AT_ONCE = 200;
/** The milliseconds for which stdout is left unread, so that the pipe fills. */
const READING_PAUSE = 300;

/** Writes many requests at once. Returns one that got no response, unless lines mixed. */
async function sendAtOnce(
  { program }: Examination,
  verdict: Verdict,
  requests: Request[],
  timeout: number,
): Promise<Request | undefined> {
  const last = requests.at(-1)!;
  const waiting = (): Request | undefined =>
    requests.find(({ isComplete }) => !isComplete);
  // A writer that meets a full pipe stops in mid-line, where another can cut in.
  program.pauseReading(READING_PAUSE);
  program.write(requests.map(({ line }) => line).join(""));
  await program.waitFor(() => !waiting() || last.malformedResponse, timeout);
  if (!last.malformedResponse && waiting()) return waiting();
  const what = `${requests.length} ${last.method} requests at once`;
  const problem = `Its responses to ${what} were mixed or cut`;
  verdict.forbid(problem, waiting() && last.malformedResponse);
}

function longIds(length: number, prefix: string): string[] {
  return Array.from({ length }, (_, index) => `${prefix}${index}-${LONG_ID}`);
}

export const LOAD_RULES: Record<string, ServerRule> = {
  "long-request": {
    spec: DELIMITING,
    fix: FIXES.longLine,
    needs: ["notification"], // Its response to a cancellation is no refusal.
    async test(exam, verdict): Promise<void> {
      const _meta = { padding: "x".repeat(MIB) };
      const request = exam.harmless(undefined, { _meta });
      exam.program.write(request.line);
      // A server that has a limit may not find the id in what it skipped.
      const refusal = exam.nextUnmatched();
      await exam.program.waitFor(
        () => request.response ?? request.malformedResponse ?? refusal(),
        exam.longTimeout,
      );
      const { message, line } = refusal() ??
        await exam.response(request, 0, "A request of 1 MiB");
      const isAccepted = !message.error || exam.verdicts.isBroken("ping");
      // It may have a limit, but the line is JSON.
      const isMisread = asObject(message.error).code === -32700;
      verdict[isMisread ? "expect" : "advise"](
        isAccepted,
        "It refused a request of 1 MiB",
        line,
      );
    },
  },

  "concurrent-requests": {
    spec: FRAMING,
    fix: FIXES.wholeWrites,
    needs: ["id-echo", "merged-writes", "long-request"],
    async test(exam, verdict): Promise<void> {
      const requests = longIds(REQUESTS_AT_ONCE, "").map((id) =>
        exam.harmless(id)
      );
      const lost = await sendAtOnce(exam, verdict, requests, exam.longTimeout);
      const what = `One of ${REQUESTS_AT_ONCE} requests at once`;
      if (lost) await exam.response(lost, 0, what);

      // Many servers handle only the calls of tools concurrently.
      const { call, parallel } = exam.plan;
      if (!parallel || verdict.problems.size > 0) return;
      // A server that takes one call at a time would need too long.
      if (exam.verdicts.isBroken("cancellation")) return verdict.unproven();
      const calls = longIds(parallel, "call-")
        .map((id) => exam.prepare("tools/call", call, id));
      const lostCall = await sendAtOnce(
        exam,
        verdict,
        calls,
        callTimeout(exam),
      );
      if (lostCall) {
        throw new CannotCheck(
          exam.program.withStderr(
            `Some of ${parallel} calls at once got no response. If the tool is only slow, lower --parallel`,
          ),
        );
      }
    },
  },

  "response-to-response": {
    // No revision says what a response to no request should get.
    spec: advice(`${STDIO}#sending-messages`, jsonRpc("5")),
    fix: "Send nothing for a line that has `result` or `error` and no " +
      "`method`, or two peers can trade errors without end.",
    // After the last two, responses to earlier requests may still be on their way.
    needs: ["merged-writes", "long-request", "concurrent-requests"],
    async test(exam, verdict): Promise<void> {
      const unmatched = exam.nextUnmatched();
      const sent = [
        exam.sendResponse({ result: {} }),
        exam.sendResponse({ error: { code: -32601, message: "Not found" } }),
      ];
      await exam.catchUp(undefined, "The request after a response");
      const reply = sent.find(({ response }) => response)?.response ??
        unmatched();
      const { code = "a result" } = asObject(reply?.message.error);
      const problem = `It responded to a response, with ${code}`;
      verdict.forbid(problem, reply?.line);
    },
  },
};
