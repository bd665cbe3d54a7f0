// One child process as a channel, and its end: EOF, SIGTERM, SIGKILL.
//
// Where it is allowed, the child leads a process group, and the whole group
// is ended: by `close`, when the child dies, or by a watchdog when this process
// dies.

import { type Channel, checkLimit, type Exit } from "./_protocol.ts";
import { type Command, spawn } from "./_spawn.ts";
import { closableInput, readUntilExit } from "./_pipes.ts";
import { drainStderr } from "./_stderr.ts";
import { delay, ignore, settlesWithin } from "./internal/wait.ts";

/** A running server: a {@linkcode Channel} over its stdin and stdout. */
export interface ServerProcess extends Channel, AsyncDisposable {
  /** The child's process id. */
  readonly pid: number;
  /** Resolves when the child has exited and its stderr has been read. */
  readonly status: Promise<Exit>;
  /** Closes stdin, then signals if it must. Resolves when the child is gone. */
  close(): Promise<void>;
}

/** How often to look for the end of a group, which raises no event. */
const TICK = 10;

/**
 * Starts a server, and gives its raw byte streams. `connect` does this for
 * you; use `launch` to speak the protocol yourself, or through `toTransport`.
 *
 * @example
 * ```ts
 * import { launch, MessageDecoderStream } from "mcp-stdio/mod.ts";
 *
 * await using server = launch({ command: "deno", args: ["run", "server.ts"] });
 * const frames = server.readable.pipeThrough(new MessageDecoderStream());
 * ```
 *
 * @throws If the program cannot be started. The message says why.
 */
export function launch(command: Command): ServerProcess {
  const grace = checkLimit("gracePeriod", command.gracePeriod ?? 2000);
  const grouped = maySignalGroups();
  const child = spawn(command, grouped);
  const dismissWatchdog = grouped ? startWatchdog(child.pid) : undefined;
  const stdin = closableInput(child.stdin);
  const stdout = readUntilExit(child.stdout, child.status);
  const stderr = readUntilExit(child.stderr, child.status);
  const tail = drainStderr(stderr.readable, command.stderr);
  const status = Promise.all([child.status, tail]).then((
    [{ code, signal }, stderr],
  ): Exit => ({ code, signal, stderr }));

  const closing = Promise.withResolvers<void>();
  async function shutDown(): Promise<void> {
    await Promise.race([closing.promise, child.status]);
    stdin.close(); // Not awaited: behind a blocked write it would hang.
    await settlesWithin(grace, child.status);
    await (grouped ? endGroup(child, grace) : endChild(child, grace));
    await Promise.all([status, stdout.done, dismissWatchdog?.()]);
    await settlesWithin(10 * TICK, stdin.close());
    child.unref(); // In Deno 2.8 a cancelled read still holds this process open.
  }
  const gone = shutDown();
  const close = (): Promise<void> => {
    closing.resolve();
    return gone;
  };
  return {
    pid: child.pid,
    readable: stdout.readable,
    writable: stdin.writable,
    status,
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** Signalling a group needs POSIX, and `--allow-run` with no list. */
function maySignalGroups(): boolean {
  return Deno.build.os !== "windows" &&
    Deno.permissions.querySync({ name: "run" }).state === "granted";
}

async function endChild(
  child: Deno.ChildProcess,
  grace: number,
): Promise<void> {
  trySignal(() => child.kill("SIGTERM"));
  if (!await settlesWithin(grace, child.status)) {
    trySignal(() => child.kill("SIGKILL"));
  }
}

/** Runs even if the child has exited: `npx` or `sh` may leave the server. */
async function endGroup(
  child: Deno.ChildProcess,
  grace: number,
): Promise<void> {
  const signal = (name: Deno.Signal | 0): boolean =>
    trySignal(() => Deno.kill(-child.pid, name));
  const emptiesWithin = async (limit: number): Promise<boolean> => {
    const due = performance.now() + limit;
    await settlesWithin(limit, child.status);
    while (signal(0)) {
      if (performance.now() >= due) return false;
      await delay(TICK);
    }
    return true;
  };
  if (!signal("SIGTERM") || await emptiesWithin(grace)) return;
  signal("SIGKILL");
  await emptiesWithin(10 * TICK); // No longer: a zombie also counts as alive.
}

/** Tells whether anyone was left to get the signal. */
function trySignal(send: () => void): boolean {
  try {
    send();
    return true;
  } catch {
    return false;
  }
}

/**
 * Nothing in this process runs after its SIGKILL, but the kernel closes its
 * pipes. This shell waits on one, gives the server a second to act on its own
 * EOF, and then ends the group.
 */
const WATCHDOG = `
read -r line
command -p sleep 1
kill -s TERM -- "-$1" || exit
command -p sleep 2
kill -s KILL -- "-$1"`;

/** Gives the function that dismisses the watchdog, if there is a shell. */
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
      trySignal(() => shell.kill("SIGKILL"));
      await shell.status;
      await shell.stdin.close().catch(ignore);
    };
  } catch {
    return undefined;
  }
}
