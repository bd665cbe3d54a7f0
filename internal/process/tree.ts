// Ending a child together with its descendants, on each platform.
//
// On POSIX the child leads a process group, which gets the signals, and a
// watchdog ends that group if this process dies. On Windows `taskkill` ends the
// tree. Without the permission for these, only the child itself is signalled.

import type { Exit } from "../wire/channel.ts";
import { isWindows, mayRun } from "../util/platform.ts";
import { delay, ignore, settlesWithin } from "../util/wait.ts";

/** How often to look for the end of a group, which raises no event. */
const TICK = 10;

/** Whether a child can lead a group. Signalling one needs all of `--allow-run`. */
export function mayLeadGroup(): boolean {
  return !isWindows() && mayRun();
}

export class ProcessTree {
  /** Resolves when the child itself has exited. It never rejects. */
  readonly exited: Promise<Exit>;
  readonly #child: Deno.ChildProcess;
  readonly #leadsGroup: boolean;
  readonly #dismissWatchdog?: () => Promise<void>;
  #state: "running" | "SIGTERM" | "SIGKILL" | "exited" = "running";

  constructor(child: Deno.ChildProcess, leadsGroup: boolean) {
    this.#child = child;
    this.#leadsGroup = leadsGroup;
    if (leadsGroup) this.#dismissWatchdog = startWatchdog(child.pid);
    this.exited = child.status.catch(unnamedSignal).then(({ code, signal }) => {
      const sent = this.#state;
      this.#state = "exited";
      // Windows has no signals: it shows a process that was ended as "code 1".
      if (!isWindows() || sent === "running" || code !== 1) {
        return { code, signal };
      }
      return { code: sent === "SIGTERM" ? 143 : 137, signal: sent };
    });
  }

  /** Signals the group even if the child has exited: `sh` may leave a server. */
  async signal(name: "SIGTERM" | "SIGKILL"): Promise<void> {
    if (this.#state !== "exited") {
      this.#state = name;
      if (isWindows()) await taskkill(this.#child.pid);
    }
    // A second SIGTERM would be noticed. A second SIGKILL costs nothing.
    if (this.#signalGroup(name) && name === "SIGTERM") return;
    if (this.#state !== "exited") succeeds(() => this.#child.kill(name));
  }

  /** Whether the child and its group are gone within `limit` milliseconds. */
  async endsWithin(limit: number): Promise<boolean> {
    const due = performance.now() + limit;
    if (!await settlesWithin(limit, this.exited)) return false;
    while (this.#signalGroup(0)) {
      if (performance.now() >= due) return false;
      await delay(TICK);
    }
    return true;
  }

  /** Ends the watchdog, and lets this process exit. */
  async release(): Promise<void> {
    await this.#dismissWatchdog?.();
    this.#child.unref(); // In Deno 2.8 a cancelled read still holds the process.
  }

  /** Returns whether anyone was left to get the signal. */
  #signalGroup(name: Deno.Signal | 0): boolean {
    return this.#leadsGroup &&
      succeeds(() => Deno.kill(-this.#child.pid, name));
  }
}

/** Deno rejects the status of a child killed by a signal that has no name. */
function unnamedSignal(error: Error): Exit {
  const number = Number(/\d+$/.exec(error.message)?.[0] ?? 0);
  return { code: 128 + number, signal: `signal ${number}` };
}

function succeeds(action: () => void): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** It finds the descendants through the child, so only while that is alive. */
async function taskkill(pid: number): Promise<void> {
  if (!mayRun() && !mayRun("taskkill")) return;
  const options = {
    args: ["/PID", String(pid), "/T", "/F"],
    signal: AbortSignal.timeout(5000),
  };
  try {
    await new Deno.Command("taskkill", options).output();
  } catch {
    // The child itself is signalled next.
  }
}

/**
 * Nothing in this process runs after its SIGKILL, but the kernel closes its
 * pipes. This shell waits on one, gives the server a second to act on its own
 * EOF, and then ends the group. This form of `kill` is the one that BusyBox,
 * dash and bash all take.
 */
const WATCHDOG = `
read -r line
command -p sleep 1
kill -TERM "-$1" || exit
command -p sleep 2
kill -KILL "-$1"`;

/** Returns the function that dismisses the watchdog, if there is a shell. */
function startWatchdog(group: number): (() => Promise<void>) | undefined {
  try {
    const shell = new Deno.Command("/bin/sh", {
      args: ["-c", WATCHDOG, "mcp-stdio-watchdog", String(group)],
      cwd: "/",
      clearEnv: true,
      detached: true, // Out of reach of the Ctrl-C that ends this process.
      stdin: "piped",
      stdout: "null",
      stderr: "null",
    }).spawn();
    return async () => {
      succeeds(() => shell.kill("SIGKILL"));
      await shell.status.catch(ignore);
      await shell.stdin.close().catch(ignore);
    };
  } catch {
    return undefined;
  }
}
