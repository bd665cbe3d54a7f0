// The rules of framing and of JSON-RPC.

import { Buffer } from "node:buffer";
import { asObject } from "../internal/wire/message.ts";
import { type Examination, NoResponse } from "./_examination.ts";
import { jsonRpc, must, type Rule } from "./_rule.ts";

const STDIO = "basic/transports/stdio";
const LEGACY_STDIO = "basic/transports#stdio";
const NON_ASCII = "é語🙂";
/** The only revision that has batches. */
const BATCHES = "2025-03-26";
/** Only a newline delimits a request, and each request MUST get a response. */
const DELIMITING = must(
  `${STDIO}; ${jsonRpc("5")}`,
  `${LEGACY_STDIO}; ${jsonRpc("5")}`,
);

function phaseOf({ subject, hasSentMessage }: Examination): string {
  if (subject.isStdinClosed) return "at exit";
  return hasSentMessage ? "while serving" : "at start";
}

export const WIRE_RULES: Record<string, Rule> = {
  "stdout": {
    spec: must(STDIO, LEGACY_STDIO),
    fix: "Write logs to stderr, and each message as one line of JSON-RPC.",
    onLine({ text, notUtf8, flaw, isBatch }, exam, verdict): void {
      if (isBatch && exam.spoken && exam.spoken !== BATCHES) {
        flaw ??= `it is a batch, which only ${BATCHES} allows`;
      }
      const problem = `It wrote something other than a message ${
        phaseOf(exam)
      }`;
      verdict.expect(!flaw, `${problem} (${flaw})`, notUtf8 ?? text);
    },
  },

  "flush": {
    spec: { modern: ["advice", STDIO], legacy: ["advice", LEGACY_STDIO] },
    fix: "Flush stdout after each message, and read stdin line by line. " +
      "If the server is only slow to start, raise --timeout.",
    async onOpening(exam, verdict): Promise<void> {
      const [request] = exam.requests;
      // A legacy server may ignore `server/discover`, so that shows nothing.
      if (!request.response && exam.era === "legacy") {
        await exam.subject.closeStdin(exam.exitTimeout);
      }
      if (!request.response) return;
      const problem = "Its response came only after stdin was closed";
      verdict.expect(
        !exam.subject.isStdinClosed,
        problem,
        request.response.line,
      );
    },
  },

  "id-echo": {
    spec: {
      ...must("basic#responses"),
      "2024-11-05": ["MUST", "basic/messages#responses"],
    },
    fix:
      "Respond to each request once, with its id unchanged in type and value.",
    watch: (exam, verdict) => ({ message, line, request }) => {
      const { id, method } = message;
      if (method !== undefined || id == null) return;
      if (!request) {
        const problem = exam.requests.some((each) => each.id === id)
          ? "It answered a request twice"
          : "It responded to a request that was never sent";
        return verdict.expect(false, problem, line);
      }
      if (String(request.id).includes(NON_ASCII)) return; // Other rules' ids.
      const problem = `It changed the id ${JSON.stringify(request.id)}`;
      verdict.expect(id === request.id, problem, line);
    },
    async probe(exam): Promise<void> {
      for (const id of ["abc", "7", 2 ** 31 - 1, 0]) {
        await exam.send(exam.harmless(id));
      }
    },
  },

  "utf-8": {
    spec: {
      ...must("basic/transports"),
      "2024-11-05": ["advice", LEGACY_STDIO],
    },
    fix: "Read and write UTF-8, whatever the locale is.",
    onLine({ notUtf8 }, _, verdict): void {
      if (!notUtf8) return;
      verdict.expect(false, "It wrote bytes that are not UTF-8", notUtf8);
    },
    async probe(exam, verdict): Promise<void> {
      if (exam.results.isBroken("id-echo")) return verdict.unproven();
      const { message, line } = await exam.send(exam.harmless(NON_ASCII));
      const problem = `It changed the id "${NON_ASCII}"`;
      verdict.expect(message.id === NON_ASCII, problem, line);
    },
  },

  "notification": {
    spec: {
      ...must("basic#notifications"),
      "2024-11-05": ["MUST", jsonRpc("4.1")],
    },
    fix: "Send no response to a message that has no id.",
    async probe(exam, verdict): Promise<void> {
      exam.notify("notifications/mcp-stdio-check/unknown");
      await exam.catchUp();
      const { stray } = exam;
      const ok = !stray || stray.message.id != null;
      verdict.expect(ok, "It answered a notification", stray?.line ?? "");
    },
  },

  "merged-writes": {
    spec: DELIMITING,
    fix: "Handle every line of a read, not only the first.",
    async probe(exam, verdict): Promise<void> {
      if (exam.results.isBroken("id-echo")) return verdict.unproven();
      const requests = [exam.harmless(), exam.harmless(), exam.harmless()];
      const sent = requests.map(({ line }) => line).join("");
      const missing = (): number =>
        requests.filter(({ isComplete }) => !isComplete).length;
      exam.subject.write(sent);
      await exam.subject.waitFor(() => missing() === 0, exam.plan.timeout);
      const problem = `Of 3 requests in one write, ${missing()} got no answer`;
      const ending = await exam.subject.ending();
      if (ending) throw new NoResponse(`${problem}: ${ending}`, sent);
      verdict.expect(missing() === 0, problem, sent);
    },
  },

  "split-write": {
    spec: DELIMITING,
    fix: "Gather bytes until a newline, and only then decode and parse them.",
    async probe(exam, verdict): Promise<void> {
      // Cut inside a character only if whole characters come back unchanged.
      const changesIds = ["utf-8", "id-echo"]
        .some((rule) => exam.results.isBroken(rule));
      const request = exam.harmless(
        changesIds ? "split" : `split-${NON_ASCII}`,
      );
      const bytes = Buffer.from(request.line);
      const cut = bytes.indexOf("split") + "split-".length + 1;
      exam.subject.write(bytes.subarray(0, cut));
      await exam.subject.pause(100);
      exam.subject.write(bytes.subarray(cut));
      const { message, line } = await exam.response(request);
      const problem = "It changed a character that came in two writes";
      verdict.expect(changesIds || message.id === request.id, problem, line);
    },
  },

  "malformed-line": {
    spec: { modern: ["advice", STDIO], legacy: ["advice", LEGACY_STDIO] },
    fix: "Respond to a line that is not JSON with error -32700, and read on.",
    async provoke(exam, verdict): Promise<void> {
      const junk = "{oops\n";
      const isServing = (): Promise<boolean> =>
        exam.catchUp().then(() => true, (error) => {
          if (error instanceof NoResponse) return false;
          throw error;
        });
      if (!await isServing()) return verdict.unproven();
      const earlier = exam.stray;
      exam.subject.write(junk);
      if (!await isServing() || exam.subject.exit) {
        const ending = await exam.subject.ending() ?? "it stopped responding";
        const problem = `After a line that is not JSON, ${ending}`;
        return verdict.expect(false, problem, junk);
      }
      const response = exam.stray === earlier ? undefined : exam.stray;
      const { code } = asObject(response?.message.error);
      const problem = "A line that is not JSON got no -32700";
      verdict.expect(code === -32700, problem, response?.line ?? junk);
    },
  },
};
