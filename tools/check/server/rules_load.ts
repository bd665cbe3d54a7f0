// The rules about traffic that a simple test does not bring: a long request,
// many at once, and a response. They run last, since they may end a server.

import { asObject } from "../../../internal/wire/message.ts";
import { MIB } from "../../_raw_lines.ts";
import { jsonRpc, LEGACY_STDIO, must, SAME_ID, STDIO } from "../rule.ts";
import type { Request } from "./examination.ts";
import type { ServerRule } from "./rule.ts";

const REQUESTS_AT_ONCE = 200;
/** A response repeats its id, so this makes it longer than an output buffer. */
export const LONG_ID = "x".repeat(10_000);
/** The milliseconds for which stdout is left unread, so that the pipe fills. */
const READING_PAUSE = 300;

export const LOAD_RULES: Record<string, ServerRule> = {
  "long-request": {
    spec: must(`${STDIO}; ${jsonRpc("5")}`, `${LEGACY_STDIO}; ${jsonRpc("5")}`),
    fix:
      "Let the buffer of a line grow. Some readers stop at 64 KiB, such as " +
      "Go's bufio.Scanner and Python's asyncio.StreamReader.",
    async test(exam, verdict): Promise<void> {
      const earlier = exam.unmatched;
      const _meta = { padding: "x".repeat(MIB) };
      const request = exam.harmless(undefined, { _meta });
      exam.program.write(request.line);
      // A server that has a limit may not find the id in what it skipped.
      const refusal = () =>
        exam.unmatched === earlier ? undefined : exam.unmatched;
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
    spec: must(STDIO, LEGACY_STDIO),
    fix: "Write each response whole, with its newline, under one lock or " +
      "from one queue. Repeat a write until every byte is out.",
    async test(exam, verdict): Promise<void> {
      const { program, verdicts } = exam;
      if (
        ["id-echo", "merged-writes", "long-request"].some(verdicts.isBroken)
      ) {
        return verdict.unproven();
      }
      const requests = Array.from(
        { length: REQUESTS_AT_ONCE },
        (_, index) => exam.harmless(`${index}-${LONG_ID}`),
      );
      const firstWaiting = (): Request | undefined =>
        requests.find(({ isComplete }) => !isComplete);
      const malformed = (): string | undefined =>
        requests.at(-1)!.malformedResponse;
      // A writer that meets a full pipe stops in mid-line, where another can cut in.
      program.pauseReading(READING_PAUSE);
      program.write(requests.map(({ line }) => line).join(""));
      await program.waitFor(
        () => !firstWaiting() || malformed(),
        exam.longTimeout,
      );

      const what = `${REQUESTS_AT_ONCE} requests at once`;
      const waiting = firstWaiting();
      if (waiting && !malformed()) {
        await exam.response(waiting, 0, `One of ${what}`);
      }
      const problem = `Its responses to ${what} were mixed or cut`;
      verdict.expect(!waiting || !malformed(), problem, malformed() ?? "");
    },
  },

  "response-to-response": {
    // A modern client must send no response, so the spec says no more of one.
    spec: { ...SAME_ID, modern: ["advice", `${STDIO}#sending-messages`] },
    fix: "Send nothing for a line that has `result` or `error` and no " +
      "`method`, or two peers can trade errors without end.",
    async test(exam, verdict): Promise<void> {
      // Responses to earlier requests may still be on their way.
      if (
        ["long-request", "concurrent-requests"].some(exam.verdicts.isBroken)
      ) {
        return verdict.unproven();
      }
      const earlier = exam.unmatched;
      const sent = [
        exam.sendResponse({ result: {} }),
        exam.sendResponse({ error: { code: -32601, message: "Not found" } }),
      ];
      await exam.catchUp(undefined, "The request after a response");
      const reply = sent.find(({ response }) => response)?.response ??
        (exam.unmatched === earlier ? undefined : exam.unmatched);
      const { code = "a result" } = asObject(reply?.message.error);
      const problem = `It responded to a response, with ${code}`;
      verdict.expect(!reply, problem, reply?.line ?? "");
    },
  },
};
