// Whether the program listens for a signal itself. Deno cannot list a signal's
// listeners, so the guard notes each one that is added after it has run.

import { replace } from "./divert_stdout.ts";
import type { Stdio } from "./streams.ts";

/** `process.on` goes through these two functions as well. */
export function noteSignalListeners(stdio: Stdio): void {
  const { addSignalListener: add, removeSignalListener: remove } = Deno;
  const listeners = stdio.listeners = new Map<string, Set<unknown>>();
  replace(
    Deno,
    "addSignalListener",
    (name: Deno.Signal, listener: () => void) => {
      add(name, listener);
      listeners.set(name, (listeners.get(name) ?? new Set()).add(listener));
    },
  );
  replace(
    Deno,
    "removeSignalListener",
    (name: Deno.Signal, listener: () => void) => {
      remove(name, listener);
      // Later, so that one that removes itself still counts for this signal.
      const noted = listeners.get(name);
      if (!noted?.delete(listener)) return;
      const standIn = {};
      noted.add(standIn);
      queueMicrotask(() => noted.delete(standIn));
    },
  );
}

/** Whether anything but the one listener of `serve` listens for a signal. */
export function programListensFor(stdio: Stdio, name: Deno.Signal): boolean {
  if (process.listenerCount(name) > 0) return true;
  // A guard that ran only in `serve` has missed the listeners before that. Then
  // Ctrl-C always ends the server, wherever the program added its listener.
  if (stdio.isGuardLate && name === "SIGINT") return false;
  return (stdio.listeners?.get(name)?.size ?? 0) > 1;
}
