// Ways for a test to wait.

import { assert } from "@std/assert";
import type { Json } from "./messages.ts";

export const never = () => new Promise<never>(() => {});

/** Polls for a state that raises no event, such as another's process ending. */
export async function until(condition: () => unknown, limit = 30_000) {
  const due = performance.now() + limit;
  while (!await condition()) {
    assert(
      performance.now() < due,
      `Still false after ${limit} ms: ${condition}`,
    );
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
}

/** Waits until work in this process has left `count` unchanged for some turns. */
export async function untilSteady(count: () => number) {
  for (let quietTurns = 0; quietTurns < 5;) {
    const before = count();
    await new Promise((resolve) => setTimeout(resolve));
    quietTurns = count() === before ? quietTurns + 1 : 0;
  }
}

/** Resolves with a signal's reason when it aborts. */
export function aborted(signal: AbortSignal) {
  return new Promise<Json>((resolve) => {
    if (signal.aborted) resolve(signal.reason);
    signal.addEventListener("abort", () => resolve(signal.reason));
  });
}
