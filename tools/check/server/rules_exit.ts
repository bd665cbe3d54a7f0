// The rules about what happens when the client closes stdin.

import { PROMPT_EXIT } from "./examination.ts";
import { advice, LEGACY_SHUTDOWN, SHUTDOWN } from "../rule.ts";
import type { ServerRule } from "./rule.ts";

const ADVICE = advice(SHUTDOWN, LEGACY_SHUTDOWN);

export const EXIT_RULES: Record<string, ServerRule> = {
  "exit-at-eof": {
    spec: { ...ADVICE, modern: ["SHOULD", SHUTDOWN] },
    fix: "Exit when stdin ends, even if a timer or a socket is open. If the " +
      "server is only slow to exit, raise --timeout.",
    onExit({ program, exitTimeout }, verdict): void {
      if (!program.isStdinClosed) return verdict.unproven();
      const problem = `It still runs ${exitTimeout} ms after stdin closed`;
      verdict.expect(program.exitTime !== undefined, problem, "(EOF)");
    },
  },

  "slow-exit": {
    spec: ADVICE,
    fix: `Finish within ${PROMPT_EXIT} ms of the end of stdin, after which ` +
      "hosts send SIGTERM.",
    onExit({ program: { exitTime } }, verdict): void {
      if (exitTime === undefined) return verdict.unproven();
      const seconds = (exitTime / 1000).toFixed(1);
      const problem = `It exits, but ${seconds} s after stdin closed`;
      verdict.expect(exitTime <= PROMPT_EXIT, problem, "(EOF)");
    },
  },

  "leftover-process": {
    spec: ADVICE,
    fix: "End your child processes before you exit.",
    async onExit({ program }, verdict): Promise<void> {
      const left = program.exit && await program.leftovers();
      if (!left) return verdict.unproven();
      verdict.expect(
        left.length === 0,
        "Processes that it started outlive it",
        left.map(({ pid, name }) => `${name} (${pid})`).join(", "),
      );
    },
  },
};
