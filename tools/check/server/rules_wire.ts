// The rules of framing and of JSON-RPC.

import { Buffer } from "node:buffer";
import { asObject } from "../../../internal/wire/message.ts";
import { type Examination, NoResponse } from "./examination.ts";
import { flawIn, isSameId, LONG_INTEGER } from "../line.ts";
import {
  advice,
  FIXES,
  FRAMING,
  jsonRpc,
  LEGACY_STDIO,
  must,
  NO_RESPONSE,
  NON_ASCII,
  SAME_ID,
  STDIO,
  UTF_8,
  WIRE_ADVICE,
} from "../rule.ts";
import type { ServerRule } from "./rule.ts";

/** A response repeats its id, so this makes it longer than an output buffer. */
export const LONG_ID = "x".repeat(10_000);
/** Only a newline delimits a request, and each request MUST get a response. */
export const DELIMITING = must(
  `${STDIO}; ${jsonRpc("5")}`,
  `${LEGACY_STDIO}; ${jsonRpc("5")}`,
);

/** Whether the server still responds, once it has read all that it was sent. */
async function isServing(exam: Examination): Promise<boolean> {
  try {
    await exam.catchUp();
  } catch (error) {
    if (error instanceof NoResponse) return false;
    throw error;
  }
  return !exam.program.exit;
}

function phaseOf({ program, hasSentMessage }: Examination): string {
  if (program.isStdinClosed) return "at exit";
  return hasSentMessage ? "while serving" : "at start";
}

export const WIRE_RULES: Record<string, ServerRule> = {
  "stdout": {
    spec: FRAMING,
    fix: "Write logs to stderr, and each message as one line of JSON-RPC.",
    onLine(line, exam, verdict): void {
      const flaw = flawIn(line, exam.namedRevision);
      const problem = `It wrote something other than a message ${
        phaseOf(exam)
      } (${flaw})`;
      verdict.expect(!flaw, problem, line.notUtf8 ?? line.text);
    },
  },

  "flush": {
    spec: WIRE_ADVICE,
    fix: "Flush stdout after each message, and read stdin line by line. " +
      "If the server is only slow to start, raise --timeout.",
    async afterHandshake(exam, verdict): Promise<void> {
      const [request] = exam.requests;
      // A legacy server may ignore `server/discover`, so that shows nothing.
      if (!request.response && exam.era === "legacy") {
        await exam.program.closeStdin(exam.exitTimeout);
      }
      if (!request.response) return;
      const problem = "Its response came only after stdin was closed";
      verdict.expect(
        !exam.program.isStdinClosed,
        problem,
        request.response.line,
      );
    },
  },

  "id-echo": {
    spec: SAME_ID,
    fix:
      "Respond to each request once, with its id unchanged in type and value.",
    watch: (exam, verdict) => ({ message, line, request }) => {
      const { id, method } = message;
      if (method !== undefined || id == null) return;
      // `concurrent-requests` judges these ids, which mixed lines would change.
      if (String(id).length > LONG_ID.length / 10) return;
      if (!request) {
        const problem = exam.requests.some((each) => each.id === id)
          ? "It responded to a request twice"
          : "It responded to a request that was never sent";
        return verdict.forbid(problem, line);
      }
      // `utf-8` and `split-write` judge these ids.
      if (String(request.id).includes(NON_ASCII)) return;
      const problem = `It changed the id ${JSON.stringify(request.id)}`;
      verdict.expect(id === request.id, problem, line);
    },
    async test(exam): Promise<void> {
      for (const id of ["abc", "7", 2 ** 31 - 1, 0]) {
        await exam.send(exam.harmless(id));
      }
    },
  },

  "utf-8": {
    spec: UTF_8,
    fix: FIXES.utf8,
    needs: ["id-echo"],
    onLine({ notUtf8 }, _, verdict): void {
      if (notUtf8) verdict.forbid("It wrote bytes that are not UTF-8", notUtf8);
    },
    async test(exam, verdict): Promise<void> {
      const { message, line } = await exam.send(exam.harmless(NON_ASCII));
      const problem = `It changed the id "${NON_ASCII}"`;
      verdict.expect(message.id === NON_ASCII, problem, line);
    },
  },

  "merged-writes": {
    spec: DELIMITING,
    fix: "Handle every line of a read, not only the first.",
    needs: ["id-echo"],
    async test(exam, verdict): Promise<void> {
      const requests = [exam.harmless(), exam.harmless(), exam.harmless()];
      const sent = requests.map(({ line }) => line).join("");
      const missing = (): number =>
        requests.filter(({ isComplete }) => !isComplete).length;
      exam.program.write(sent);
      await exam.program.waitFor(() => missing() === 0, exam.plan.timeout);
      const problem =
        `Of 3 requests in one write, ${missing()} got no response`;
      const ending = await exam.program.ending();
      if (ending) throw new NoResponse(`${problem}: ${ending}`, sent);
      verdict.expect(missing() === 0, problem, sent);
    },
  },

  "notification": {
    spec: NO_RESPONSE,
    fix: "Send no response to a message that has no id.",
    needs: ["merged-writes"],
    async test(exam, verdict): Promise<void> {
      exam.notify("notifications/mcp-stdio-check/unknown");
      await exam.catchUp();
      const { message, line } = exam.unmatched ?? {};
      const problem = "It responded to a notification";
      verdict.forbid(problem, message?.id == null ? line : undefined);
    },
  },

  "split-write": {
    spec: DELIMITING,
    fix: FIXES.splitLine,
    async test(exam, verdict): Promise<void> {
      // Cut inside a character only if whole characters come back unchanged.
      const changesIds = ["utf-8", "id-echo"]
        .some((rule) => exam.verdicts.isBroken(rule));
      const request = exam.harmless(
        changesIds ? "split" : `split-${NON_ASCII}`,
      );
      const bytes = Buffer.from(request.line);
      const cut = bytes.indexOf("split") + "split-".length + 1;
      exam.program.write(bytes.subarray(0, cut));
      await exam.program.pause(100);
      exam.program.write(bytes.subarray(cut));
      const { message, line } = await exam.response(request);
      const problem = "It changed a character that came in two writes";
      verdict.expect(changesIds || message.id === request.id, problem, line);
    },
  },

  "malformed-line": {
    spec: WIRE_ADVICE,
    fix: "Respond to a line that is not JSON with error -32700, and read on.",
    needs: ["merged-writes"],
    async riskyTest(exam, verdict): Promise<void> {
      if (!await isServing(exam)) return verdict.unproven();
      const junk = "{oops\n";
      const reply = exam.nextUnmatched();
      exam.program.write(junk);
      if (!await isServing(exam)) {
        const ending = await exam.program.ending() ?? "it stopped responding";
        return verdict.forbid(`After a line that is not JSON, ${ending}`, junk);
      }
      const { code } = asObject(reply()?.message.error);
      const problem = "A line that is not JSON got no -32700";
      verdict.expect(code === -32700, problem, reply()?.line ?? junk);
    },
  },

  "long-integer": {
    // JSON lets a reader limit its numbers, so a refusal is no finding.
    spec: advice("basic#responses", jsonRpc("5")),
    fix: FIXES.longInteger,
    needs: ["id-echo", "merged-writes"],
    async riskyTest(exam, verdict): Promise<void> {
      const request = exam.harmless(LONG_INTEGER);
      exam.program.write(request.line);
      await exam.program.waitFor(() => request.response, exam.plan.timeout / 5);
      if (!request.response) return verdict.unproven();
      const { message, line } = request.response;
      const problem = `It changed the id ${LONG_INTEGER}`;
      verdict.expect(isSameId(message.id, LONG_INTEGER), problem, line);
    },
  },
};
