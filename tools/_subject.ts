// One process of the server that check.ts examines. It takes raw bytes, keeps
// all that comes back, and notes what should never be on stdout.
//
// It does not use `launch`, which would end the leftovers before they are seen.

import { Buffer } from "node:buffer";
import { type Command, type JsonObject, MessageDecoder } from "../mod.ts";
import { isObject } from "./_cli.ts";
import { listTree, type Process } from "./_process_tree.ts";
import { RawLines, toText } from "./_raw_lines.ts";
import type { Check } from "./_rules.ts";

/** A message from the server. */
export interface Heard {
  message: JsonObject;
  line: string;
  at: number;
}

/** A broken rule, with what went wrong and the bytes that show it. */
export type Fault = [check: Check, problem: string, bytes: string];

/** Hosts send SIGTERM about this long after EOF. */
const PROMPT_EXIT = 2000;
/** No more than this is kept of a server that floods its stdout. */
const MAX_KEPT = 10_000;
const hasGroups = Deno.build.os !== "windows";

export function sleep(time: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, time));
}

export class Subject {
  readonly heard: Heard[] = [];
  readonly faults: Fault[] = [];
  /** The responses that no check has taken yet. */
  readonly answers: Heard[] = [];
  stderr = "";
  status?: Deno.CommandStatus;
  /** Set once a handshake has succeeded, to answer a legacy server's pings. */
  answersRequests = false;
  #phase = "at start";
  #silent = false;
  readonly #child: Deno.ChildProcess;
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #signal: AbortSignal;
  readonly #lines = new RawLines((bytes) => this.#hear(bytes));
  #descendants: Process[] = [];

  constructor({ command, args = [] }: Command, signal: AbortSignal) {
    this.#signal = signal;
    this.#child = new Deno.Command(command, {
      args: [...args],
      detached: hasGroups,
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    this.#stdin = this.#child.stdin.getWriter();
    this.#child.status.then((status) => this.status = status);
    this.#read();
  }

  /** Writes without waiting: a server that does not read must not hang us. */
  write(data: string | Uint8Array): void {
    this.#stdin.write(Buffer.from(data)).catch(() => {});
  }

  /** Gives the next response, or nothing after `timeout` or the server's end. */
  async answer(timeout: number): Promise<Heard | undefined> {
    await this.#until(() => this.answers.length > 0 || this.#silent, timeout);
    return this.answers.shift();
  }

  /** Closes stdin, and notes a slow exit and what is left behind. */
  async finish(): Promise<void> {
    this.#phase = "at exit";
    this.#descendants = await listTree(this.#child.pid, []);
    this.#stdin.close().catch(() => {});
    if (await this.#until(() => !!this.status, PROMPT_EXIT)) {
      const left = await this.#leftovers();
      const names = left.map(({ pid, name }) => `${name} (${pid})`).join(", ");
      const problem = "Processes that it started outlive it";
      if (names) this.faults.push(["leftover-process", problem, names]);
    } else {
      const problem = `It still runs ${PROMPT_EXIT} ms after stdin closed`;
      this.faults.push(["exit-at-eof", problem, "(EOF)"]);
    }
    await this.#until(() => this.#silent, 200);
    this.flush();
  }

  /** Takes in output that has no newline yet, such as a prompt. */
  flush(): void {
    this.#lines.flush();
  }

  /** Waits a little for the cause of an early end, and gives it in words. */
  async lastWords(): Promise<string> {
    await this.#until(() => !!this.status, 200);
    const { signal, code } = this.status ?? {};
    const end = this.status
      ? `it ended with ${signal ?? `code ${code}`}`
      : "it still runs";
    const tail = this.stderr.trim();
    return tail ? `${end}. Its stderr ended:\n${tail}` : end;
  }

  /** Ends the server and all that it started: politely, then by force. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { pid } = this.#child;
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      const tree = await listTree(pid, this.#descendants);
      if (this.status && tree.length === 0) return;
      this.#descendants = tree;
      attempt(() => this.#child.kill(signal));
      if (hasGroups) attempt(() => Deno.kill(-pid, signal));
      for (const each of tree) attempt(() => Deno.kill(each.pid, signal));
      for (let n = 0; n < 100 && !this.status; n++) await sleep(10);
    }
  }

  /** Children may take a moment to follow their parent. */
  async #leftovers(): Promise<Process[]> {
    for (let tries = 1;; tries++) {
      const left = await listTree(this.#child.pid, this.#descendants);
      if (left.length === 0 || tries === 10) return left;
      await sleep(100);
    }
  }

  async #until(done: () => boolean, timeout: number): Promise<boolean> {
    const due = performance.now() + timeout;
    while (!done() && performance.now() < due) {
      this.#signal.throwIfAborted();
      await sleep(2);
    }
    return done();
  }

  async #read(): Promise<void> {
    const stderr = this.#child.stderr.pipeThrough(new TextDecoderStream());
    stderr.pipeTo(
      new WritableStream({
        write: (text) => void (this.stderr = (this.stderr + text).slice(-2000)),
      }),
    );
    for await (const chunk of this.#child.stdout) this.#lines.push(chunk);
    this.#lines.flush();
    this.#silent = true;
  }

  #hear(bytes: Uint8Array): void {
    if (this.heard.length + this.faults.length >= MAX_KEPT) return;
    const line = Buffer.from(bytes).toString();
    const flaw = flawOf(line);
    if (toText(bytes) === undefined) {
      this.faults.push([
        "utf-8",
        "It wrote bytes that are not UTF-8",
        escape(bytes),
      ]);
    } else if (flaw) {
      const problem = `It wrote something other than a message ${this.#phase}`;
      this.faults.push(["stdout", `${problem} (${flaw})`, line]);
    }
    // Take a flawed message too, so that one fault is not reported as many.
    const message = parseLeniently(line);
    if (!message) return;
    const heard = { message, line, at: performance.now() };
    this.heard.push(heard);
    if (this.#phase === "at start") this.#phase = "while serving";
    if (!("method" in message)) this.answers.push(heard);
    else if ("id" in message && this.answersRequests) this.#reply(message);
  }

  #reply({ id, method }: JsonObject): void {
    const outcome = method === "ping"
      ? { result: {} }
      : { error: { code: -32601, message: "Method not found" } };
    this.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...outcome })}\n`);
  }
}

/** Why a line is not a message, counting what our decoder would forgive. */
function flawOf(line: string): string | undefined {
  const limits = { maxMessageBytes: Infinity, maxDepth: Infinity };
  const [frame] = new MessageDecoder(limits).push(Buffer.from(`${line}\n`));
  if (line.startsWith("\uFEFF")) return "it starts with a BOM";
  if (!frame) return "the line is blank";
  if (!frame.ok) return frame.error.message.split(": ")[1];
  const raw = JSON.parse(line);
  const key = ["params", "result", "error"].find((key) => raw[key] === null);
  return key && `"${key}" is null`;
}

function parseLeniently(line: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(line.slice(line.indexOf("{")));
    if (!isObject(value)) return undefined;
    const isAnswer = "id" in value && ("result" in value || "error" in value);
    return "jsonrpc" in value || isAnswer ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Shows the bytes around the first that is not ASCII, as `\xE9`. */
function escape(bytes: Uint8Array): string {
  const start = Math.max(0, bytes.findIndex((byte) => byte > 0x7f) - 100);
  return Buffer.from(bytes.subarray(start, start + 300)).toString("latin1")
    .replace(
      /[\x80-\xff]/g,
      (char) => `\\x${char.charCodeAt(0).toString(16).toUpperCase()}`,
    );
}

function attempt(action: () => void): void {
  try {
    action();
  } catch {
    // The process ended in the meantime.
  }
}
