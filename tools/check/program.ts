// One process of the server that check.ts examines: its pipes and its exit.
//
// It does not use `launch`, which would end leftover processes before they are
// seen.

import { Buffer } from "node:buffer";
import { startProgram } from "../../internal/process/start.ts";
import { mayLeadGroup, ProcessTree } from "../../internal/process/tree.ts";
import {
  delay,
  ignore,
  pace,
  settlesWithin,
} from "../../internal/util/wait.ts";
import type { Command } from "../../mod.ts";
import { type Line, readLine } from "./line.ts";
import { listTree, type Process, signalEach } from "./processes.ts";
import { type LineEnd, LONGEST_MESSAGE, MIB, rawLines } from "../_raw_lines.ts";
import { CannotCheck } from "./verdicts.ts";

/** How long to wait for output or an exit that is probably on its way. */
const SHORT_WAIT = 200;
/** How many characters of the end of stderr are kept. */
const STDERR_TAIL = 2000;
/** A server that leaves this many bytes unread is sent nothing more. */
const MAX_UNREAD = MIB;
/** After this many bad lines, only those that may be messages are examined. */
const MAX_BAD_LINES = 100;

export class Program {
  /** How it exited, once it has. */
  exit?: string;
  /** Milliseconds from the end of stdin to its exit, if it exited after that. */
  exitTime?: number;
  isStdinClosed = false;
  #isStdoutClosed = false;
  #isEnding = false;
  #stderr = "";
  #failure?: unknown;
  #unread = 0;
  #badLines = 0;
  #descendants: Process[] = [];
  readonly #child: Deno.ChildProcess;
  readonly #tree: ProcessTree;
  readonly #stderrRead: Promise<void>;
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #signal: AbortSignal;
  readonly #onLine: (line: Line) => void;
  readonly #lines = rawLines((bytes, end) => this.#take(bytes, end));

  constructor(
    command: Command,
    signal: AbortSignal,
    onLine: (line: Line) => void,
  ) {
    this.#signal = signal;
    this.#onLine = onLine;
    const leadsGroup = mayLeadGroup();
    this.#child = spawn(command, leadsGroup);
    this.#tree = new ProcessTree(this.#child, leadsGroup);
    this.#tree.exited.then(({ signal, code }) => {
      this.exit = signal ?? `code ${code}`;
    });
    this.#stdin = this.#child.stdin.getWriter();
    this.#stderrRead = this.#readStderr().catch(ignore);
    this.#readStdout().catch((error) => this.#failure = error);
  }

  /** Writes without waiting, because the server may not be reading. */
  write(data: string | Uint8Array): void {
    if (this.#unread > MAX_UNREAD) return;
    const bytes = Buffer.from(data);
    this.#unread += bytes.length;
    this.#stdin.write(bytes).then(() => this.#unread -= bytes.length, ignore);
  }

  /** Waits until `done`, the end of its output, or `timeout`. */
  async waitFor(done: () => unknown, timeout: number): Promise<void> {
    const isOver = (): unknown => done() || this.#isStdoutClosed;
    await this.#until(() => isOver() || this.exit, timeout);
    // After an exit, the last output may still be in the pipe.
    if (this.exit) await this.#until(isOver, SHORT_WAIT);
  }

  /** Waits for `time`, to see whether something is sent that should not be. */
  async pause(time: number): Promise<void> {
    await this.waitFor(() => false, time);
  }

  /** Takes in output that has no newline yet, such as a prompt. */
  flush(): void {
    this.#lines.flush();
  }

  /** Closes stdin, and waits up to `timeout` for the exit and the last output. */
  async closeStdin(timeout: number): Promise<void> {
    this.#descendants = await listTree(this.#child.pid, []) ?? [];
    if (await this.ending()) return this.flush();
    this.isStdinClosed = true;
    const start = performance.now();
    this.#stdin.close().catch(ignore);
    await this.#until(() => this.exit, timeout);
    if (this.exit) this.exitTime = performance.now() - start;
    await this.pause(SHORT_WAIT);
    this.flush();
  }

  /** The processes that outlive it, or nothing if they cannot be listed. */
  async leftovers(): Promise<Process[] | undefined> {
    // Children may take a moment to follow their parent.
    for (let tries = 1;; tries++) {
      const left = await listTree(this.#child.pid, this.#descendants);
      if (!left?.length || tries === 10) return left;
      await delay(100, this.#signal);
    }
  }

  /** Says how it stopped, or returns nothing if it can still respond. */
  async ending(): Promise<string | undefined> {
    if (this.#isStdoutClosed) {
      await this.#until(() => this.exit, 10 * SHORT_WAIT);
    }
    if (this.exit) await settlesWithin(SHORT_WAIT, this.#stderrRead);
    if (this.exit) return `it ended with ${this.exit}`;
    return this.#isStdoutClosed ? "it closed its stdout" : undefined;
  }

  /** Adds the end of its stderr to a sentence: a dying server says why there. */
  withStderr(sentence: string): string {
    const tail = this.#stderr.trim();
    return tail ? `${sentence}. Its stderr ended:\n${tail}` : sentence;
  }

  /** Ends the server and all that it started: with SIGTERM, then SIGKILL. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#isEnding = true; // A line that we cut short is not its mistake.
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      const tree = await listTree(this.#child.pid, this.#descendants);
      if (this.exit && tree?.length === 0) break;
      this.#descendants = tree ?? [];
      await this.#tree.signal(signal);
      const outsiders = this.#descendants
        .filter(({ group }) => group !== this.#child.pid);
      signalEach(outsiders, signal);
      await settlesWithin(1000, this.#tree.exited);
    }
    await this.#tree.release();
  }

  async #until(done: () => unknown, timeout: number): Promise<void> {
    const due = performance.now() + timeout;
    while (!done()) {
      if (this.#failure) throw this.#failure;
      const isLate = performance.now() >= due;
      // Wait once more even then: a response may be in the pipe.
      await delay(2, this.#signal);
      if (isLate) return;
    }
  }

  async #readStderr(): Promise<void> {
    const decoder = new TextDecoder();
    for await (const chunk of this.#child.stderr) {
      const text = decoder.decode(chunk, { stream: true });
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL);
      await pace();
    }
  }

  async #readStdout(): Promise<void> {
    for await (const chunk of this.#child.stdout) {
      if (!this.#isEnding) this.#lines.push(chunk);
      await pace();
    }
    if (!this.#isEnding) this.#lines.flush();
    this.#isStdoutClosed = true;
  }

  #take(bytes: Uint8Array, end: LineEnd): void {
    if (end === "limit" && bytes.length > LONGEST_MESSAGE) {
      throw new CannotCheck(
        "It wrote more than 64 MiB with no newline, which is too long to check",
      );
    }
    // A flood of logs must not delay the responses among them.
    if (this.#badLines > MAX_BAD_LINES && !mayBeMessage(bytes)) return;
    const line = readLine(bytes, end);
    if (line.flaw) this.#badLines++;
    this.#onLine(line);
  }
}

function mayBeMessage({ buffer, byteOffset, length }: Uint8Array): boolean {
  const name = '"jsonrpc"';
  return length > name.length &&
    Buffer.from(buffer, byteOffset, length).includes(name);
}

function spawn(command: Command, detached: boolean): Deno.ChildProcess {
  return startProgram(command, (program) =>
    new Deno.Command(program, {
      args: [...command.args ?? []],
      detached,
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn());
}
