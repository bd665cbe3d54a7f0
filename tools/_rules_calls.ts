// The rules about the tool of `--call`: its result, progress and cancellation.

import { Meta } from "../internal/mcp.ts";
import { asObject, isObject } from "../internal/message.ts";
import { type Examination, NoResponse, type Request } from "./_examination.ts";
import { must, type Rule } from "./_rule.ts";
import { CannotCheck } from "./_subject.ts";

/** The response to a faster call could fairly cross its cancellation. */
const SLOW_CALL = 500;

function prepareCall(exam: Examination): Request {
  const progressToken = `progress-${exam.requests.length}`;
  // Logs are asked for only where they are a finding whether asked for or not.
  const logLevel = exam.era === "modern" && !exam.capabilities.logging
    ? "debug"
    : undefined;
  const _meta = { progressToken, [Meta.logLevel]: logLevel };
  return exam.prepare("tools/call", { ...exam.plan.call, _meta });
}

/**
 * Calls the tool to its end, and returns the milliseconds that this took. The
 * rules that watch judge what comes back.
 */
async function callTool(exam: Examination): Promise<number> {
  const start = performance.now();
  const timeout = Math.max(exam.plan.timeout, 60_000);
  try {
    const { message, line } = await exam.send(prepareCall(exam), timeout);
    if (!message.result) {
      throw new CannotCheck(`--call failed: ${line.slice(0, 1000)}`);
    }
  } catch (error) {
    if (!(error instanceof NoResponse)) throw error;
    throw new CannotCheck(
      exam.subject.withStderr(`--call failed: ${error.message}`),
    );
  }
  return performance.now() - start;
}

function tokenOf({ params }: Request): unknown {
  return asObject(params._meta).progressToken;
}

export const CALL_RULES: Record<string, Rule> = {
  "progress-token": {
    spec: must("basic/patterns/progress", "basic/utilities/progress"),
    fix: "Send progress only with the progressToken of a request, and only " +
      "before its response.",
    watch: (exam, verdict) => ({ message, line }) => {
      if (message.method !== "notifications/progress") return;
      const { progressToken } = asObject(message.params);
      const request = exam.requests.find((each) =>
        tokenOf(each) !== undefined && tokenOf(each) === progressToken
      );
      const problem = request
        ? "It sent progress after the response"
        : "It sent progress with a token that no request gave it";
      verdict.expect(!!request && !request.isComplete, problem, line);
    },
  },

  "progress-order": {
    spec: must("basic/patterns/progress", "basic/utilities/progress"),
    fix: "Make `progress` larger in each notification for a request.",
    watch(exam, verdict) {
      const latest = new Map<unknown, number>();
      return ({ message, line }) => {
        if (message.method !== "notifications/progress") return;
        const { progressToken: token, progress } = asObject(message.params);
        const isOurs = exam.requests.some((each) => tokenOf(each) === token);
        if (!isOurs || typeof progress !== "number") return;
        const before = latest.get(token);
        latest.set(token, progress);
        if (before === undefined) return;
        const problem = `Its progress went from ${before} to ${progress}`;
        verdict.expect(progress > before, problem, line);
      };
    },
  },

  "input-required": {
    spec: { modern: ["MUST", "basic/patterns/mrtr"] },
    fix: "Return input_required only from tools/call, prompts/get and " +
      "resources/read, with a requestState or with inputRequests that the " +
      "client declared. If it declared too little, return error -32021.",
    watch: (_, verdict) => ({ message, line, request }) => {
      const { resultType, inputRequests, requestState } = asObject(
        message.result,
      );
      if (!request || resultType !== "input_required") return;
      if (request.method !== "tools/call") {
        const problem = `It returned input_required for ${request.method}`;
        return verdict.expect(false, problem, line);
      }
      if (Object.keys(asObject(inputRequests)).length > 0) {
        const problem = "It asked for input of a client that declared none";
        return verdict.expect(false, problem, line);
      }
      verdict.expect(
        typeof requestState === "string" || isObject(inputRequests),
        "Its input_required has neither inputRequests nor requestState",
        line,
      );
    },
  },

  "structured-content": {
    spec: {
      "modern": ["MUST", "server/tools#output-schema"],
      "2025-11-25": ["MUST", "server/tools#output-schema"],
      "2025-06-18": ["MUST", "server/tools#output-schema"],
    },
    fix: "Return structuredContent from a tool that has an outputSchema.",
    watch(exam, verdict) {
      let hasSchema = false;
      return ({ message: { result }, line, request }) => {
        if (!isObject(result)) return;
        const { tools, isError, resultType = "complete" } = result;
        if (request?.method === "tools/list" && Array.isArray(tools)) {
          hasSchema ||= tools.map(asObject).some(({ name, outputSchema }) =>
            name === exam.plan.call?.name && isObject(outputSchema)
          );
        }
        if (request?.method !== "tools/call" || !hasSchema) return;
        if (isError || resultType !== "complete") return;
        const problem =
          "A tool with an outputSchema returned no structuredContent";
        verdict.expect("structuredContent" in result, problem, line);
      };
    },
  },

  "cancellation": {
    spec: {
      modern: ["MUST", "basic/transports/stdio#cancellation"],
      legacy: ["SHOULD", "basic/utilities/cancellation"],
    },
    fix: "After notifications/cancelled, send nothing more for that request, " +
      "not even an error.",
    async probe(exam, verdict): Promise<void> {
      if (!exam.plan.call) return;
      const callTime = await callTool(exam);
      if (callTime < SLOW_CALL) return verdict.unproven();

      const request = prepareCall(exam);
      exam.subject.write(request.line);
      await exam.subject.pause(50);
      if (request.response) return verdict.unproven();
      exam.cancel(request);
      await exam.catchUp();
      if (request.response) {
        // An error is a reaction to the cancellation. A result may have been
        // finished before the server read it.
        const { message: { error, result }, line } = request.response;
        if (!error && !asObject(result).isError) return verdict.unproven();
        return verdict.expect(
          false,
          "It responded to a cancelled request",
          line,
        );
      }

      let late: string | undefined;
      exam.watch(({ message, line }) => {
        const token = asObject(message.params).progressToken;
        if (message.id === request.id || token === tokenOf(request)) {
          late ??= line;
        }
      });
      await exam.subject.waitFor(() => late, 1.25 * callTime + 200);
      const ending = await exam.subject.ending();
      if (ending) {
        throw new NoResponse(`After a cancellation, ${ending}`, request.line);
      }
      verdict.expect(!late, "It went on with a cancelled request", late ?? "");
    },
  },
};
