// The checks of check.ts, run on one process in one era.
//
// Requests go one at a time, so the next response belongs to the last request
// even if its id is wrong. None has a side effect, but for `call`.

import { Buffer } from "node:buffer";
import type { JsonObject } from "../mod.ts";
import { isObject } from "./_cli.ts";
import { type Check, type Era, REVISION } from "./_rules.ts";
import { type Heard, sleep, type Subject } from "./_subject.ts";

const PREFIX = "io.modelcontextprotocol/";
const CLIENT = { name: "mcp-stdio-check", version: "0.1.0" };
const NO_SUCH_VERSION = "1900-01-01";
const NON_ASCII = "é語🙂";

/** The type of each member that a result must have. */
type Shape = Record<string, (value: unknown) => boolean>;
const isString = (value: unknown): boolean => typeof value === "string";
const TYPED: Shape = { resultType: isString };
const CACHEABLE: Shape = {
  ...TYPED,
  ttlMs: (value) => typeof value === "number" && value >= 0,
  cacheScope: (value) => value === "public" || value === "private",
};

/** The members of what should be an object. */
export function members(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export class Examination {
  /** The checks that ran, whatever they found. */
  readonly ran = new Set<Check>(["stdout", "utf-8"]);
  readonly #subject: Subject;
  readonly #era: Era;
  readonly #timeout: number;
  #lastId = 100;
  /** Set when a request goes unanswered: what follows would prove nothing. */
  #stalled = false;
  #justNotified = false;

  constructor(subject: Subject, era: Era, timeout: number) {
    this.#subject = subject;
    this.#era = era;
    this.#timeout = timeout;
  }

  /** Sends the era's first request, and gives its answer. */
  async open(
    timeout: number,
    version = REVISION[this.#era],
  ): Promise<Heard | undefined> {
    const params = {
      protocolVersion: version,
      capabilities: {},
      clientInfo: CLIENT,
    };
    const isLegacy = this.#era === "legacy";
    this.#subject.answersRequests = isLegacy;
    this.#subject.write(
      isLegacy ? this.#line(1, "initialize", params) : this.#harmless(1),
    );
    const answer = await this.#subject.answer(timeout);
    if (isLegacy && answer?.message.result) {
      this.#notify("notifications/initialized");
    }
    return answer;
  }

  /** Runs every check that a sound server passes without harm. */
  async examine(opening: Heard, call?: JsonObject): Promise<void> {
    this.#checkOpening(opening);
    const { tools } = members(members(opening.message.result).capabilities);
    const steps = [
      () => this.#era === "legacy" ? this.#ping() : this.#metadata(),
      () => tools && this.#list(),
      () => this.#ids(),
      () => this.#notification(),
      () => this.#merged(),
      () => this.#split(),
      () => call && this.#call(call),
      () => this.#unknownMethod(),
    ];
    for (const step of steps) if (!this.#stalled) await step();

    this.ran.add("exit-at-eof").add("leftover-process");
    await this.#subject.finish();
    if (this.#era === "legacy") return;
    const request = this.#subject.heard.find(({ message }) =>
      "method" in message && "id" in message
    );
    this.#expect("no-requests", !request, "It sent a request", request?.line);
  }

  /** Runs the checks that may end a server, on a process of their own. */
  async provoke(startTimeout: number): Promise<void> {
    const isLegacy = this.#era === "legacy";
    const opening = await this.open(
      startTimeout,
      isLegacy ? NO_SUCH_VERSION : undefined,
    );
    if (isLegacy) {
      // The spec's own example refuses with an error, so that passes too.
      const { protocolVersion } = members(opening?.message.result);
      const problem = opening
        ? "It accepted a version that does not exist"
        : "It did not answer an initialize with an unknown version";
      const ok = !!opening && protocolVersion !== NO_SUCH_VERSION;
      this.#expect("version", ok, problem, opening?.line ?? NO_SUCH_VERSION);
    }
    if (opening?.message.result) await this.#malformed();
  }

  #checkOpening(answer: Heard): void {
    this.#expect(
      "id-echo",
      answer.message.id === 1,
      "It changed the id 1",
      answer.line,
    );
    if (this.#era === "legacy") {
      return this.#shape("initialize", answer, {
        protocolVersion: isString,
        capabilities: isObject,
        serverInfo: (info) =>
          isString(members(info).name) && isString(members(info).version),
      });
    }
    const shape = { supportedVersions: Array.isArray, capabilities: isObject };
    this.#shape("server/discover", answer, { ...shape, ...CACHEABLE });
    const info =
      members(members(answer.message.result)._meta)[`${PREFIX}serverInfo`];
    this.#expect(
      "server-info",
      isObject(info),
      "It does not name itself",
      answer.line,
    );
  }

  async #ping(): Promise<void> {
    const answer = await this.#ask("ping", this.#harmless());
    if (!answer) return;
    this.#expect(
      "ping",
      isObject(answer.message.result),
      "It refused a ping",
      answer.line,
    );
  }

  async #metadata(): Promise<void> {
    const discover = (
      check: Check,
      _meta: JsonObject,
    ): Promise<Heard | undefined> =>
      this.#ask(
        check,
        this.#line(++this.#lastId, "server/discover", { _meta }),
      );

    const old = await discover("version", {
      [`${PREFIX}protocolVersion`]: NO_SUCH_VERSION,
    });
    if (!old) return;
    const { code, data } = members(old.message.error);
    const { supported, requested } = members(data);
    const ok = code === -32022 && Array.isArray(supported) &&
      requested === NO_SUCH_VERSION;
    this.#expect(
      "version",
      ok,
      "An unknown version got no proper -32022",
      old.line,
    );

    const bare = await discover("required-meta", {
      [`${PREFIX}clientCapabilities`]: undefined,
    });
    if (!bare) return;
    const refused = members(bare.message.error).code === -32602;
    const problem = "A request with no clientCapabilities got no -32602";
    this.#expect("required-meta", refused, problem, bare.line);
  }

  async #list(): Promise<void> {
    const answer = await this.#ask(
      "id-echo",
      this.#line(++this.#lastId, "tools/list"),
    );
    const hints = this.#era === "modern" ? CACHEABLE : {};
    this.#shape("tools/list", answer, { tools: Array.isArray, ...hints });
  }

  async #ids(): Promise<void> {
    for (const id of ["abc", "7", 2 ** 31 - 1, NON_ASCII, 0]) {
      await this.#echo(id === NON_ASCII ? "utf-8" : "id-echo", id);
      if (this.#stalled) return;
    }
  }

  async #split(): Promise<void> {
    // Cut inside a character only if whole characters come back right.
    const mangles = this.#subject.faults.some(([check]) => check === "utf-8");
    const id = mangles ? "split" : `split-${NON_ASCII}`;
    const bytes = Buffer.from(this.#harmless(id));
    const cut = bytes.indexOf("split") + 7;
    this.#subject.write(bytes.subarray(0, cut));
    await sleep(100);
    await this.#echo("split-write", id, bytes.subarray(cut));
  }

  async #merged(): Promise<void> {
    const ids = new Set<unknown>([
      ++this.#lastId,
      ++this.#lastId,
      ++this.#lastId,
    ]);
    const sent = [...ids].map((id) => this.#harmless(id)).join("");
    this.#subject.write(sent);
    for (let left = ids.size; left > 0; left--) {
      const answer = await this.#next();
      if (!answer) break;
      ids.delete(answer.message.id);
    }
    const problem = `Of 3 requests in one write, ${ids.size} got no answer`;
    this.#expect("merged-writes", ids.size === 0, problem, sent);
  }

  async #notification(): Promise<void> {
    this.#notify("notifications/mcp-stdio-check/unknown");
    const [extra] = await this.#fence("notification") ?? [];
    this.#expect(
      "notification",
      !extra,
      "It answered a notification",
      extra?.line,
    );
  }

  async #unknownMethod(): Promise<void> {
    const sent = this.#line(++this.#lastId, "mcp-stdio-check/unknown");
    const answer = await this.#ask("unknown-method", sent);
    if (!answer) return;
    const { message: { error }, line } = answer;
    this.#expect(
      "unknown-method",
      !!error,
      "An unknown method got a result",
      line,
    );
    const { code = -32601 } = members(error);
    const problem = `An unknown method got the code ${code}`;
    this.#expect("unknown-method-code", code === -32601, problem, line);
  }

  async #malformed(): Promise<void> {
    if (!await this.#fence(this.#era === "legacy" ? "ping" : "id-echo")) return;
    this.#subject.write("{oops\n");
    const others = await this.#fence("malformed-line");
    if (!others) return;
    const told = others.some(({ message }) =>
      members(message.error).code === -32700
    );
    const problem = "A line that is not JSON got no -32700";
    this.#expect("malformed-line", told, problem, others[0]?.line ?? "{oops");
  }

  /** Calls the tool to its end, then again with a cancellation. */
  async #call(params: JsonObject): Promise<void> {
    const start = performance.now();
    const send = (id: number): void =>
      this.#subject.write(
        this.#line(id, "tools/call", {
          ...params,
          _meta: { progressToken: id },
        }),
      );
    send(++this.#lastId);
    const answer = await this.#subject.answer(Math.max(this.#timeout, 60_000));
    const duration = performance.now() - start;
    if (!answer?.message.result) {
      throw new Error(
        `--call failed: ${answer?.line ?? await this.#subject.lastWords()}`,
      );
    }
    const asks = members(answer.message.result).resultType === "input_required";
    const typed = this.#era === "modern" ? TYPED : {};
    this.#shape(
      "tools/call",
      answer,
      asks ? typed : { content: Array.isArray, ...typed },
    );
    if (duration < 500) return; // Its answer could fairly cross a cancellation.

    const id = ++this.#lastId;
    send(id);
    await sleep(50);
    this.#notify("notifications/cancelled", { requestId: id });
    // Once a later request is answered, the cancellation has been read.
    if (!await this.#fence("cancellation")) return;
    const known = performance.now();
    await sleep(duration + 200);
    const late = this.#subject.heard.find(({ message, at }) =>
      at > known &&
      (message.id === id || members(message.params).progressToken === id)
    );
    this.#subject.answers.length = 0;
    this.#expect(
      "cancellation",
      !late,
      "It went on with a cancelled request",
      late?.line,
    );
  }

  /** Sends a harmless request, and gives the other responses around its own. */
  async #fence(check: Check): Promise<Heard[] | undefined> {
    const id = ++this.#lastId;
    const others: Heard[] = [];
    let answer = await this.#ask(check, this.#harmless(id));
    while (answer && answer.message.id !== id) {
      others.push(answer);
      answer = await this.#ask(check, "");
    }
    if (!answer) return undefined;
    await sleep(100); // A concurrent server may answer out of order.
    return [...others, ...this.#subject.answers.splice(0)];
  }

  async #echo(
    check: Check,
    id: unknown,
    sent: string | Uint8Array = this.#harmless(id),
  ): Promise<void> {
    const answer = await this.#ask(check, sent);
    if (!answer) return;
    const problem = `The answer to the id ${JSON.stringify(id)} has another id`;
    this.#expect(check, answer.message.id === id, problem, answer.line);
    // If the right answer is still to come, it must not spoil the next check.
    if (answer.message.id !== id) await this.#subject.answer(200);
  }

  async #ask(
    check: Check,
    sent: string | Uint8Array,
  ): Promise<Heard | undefined> {
    this.#subject.write(sent);
    const answer = await this.#next();
    this.ran.add(check);
    if (answer) return answer;
    this.#stalled = true;
    const [end] = (await this.#subject.lastWords()).split(". ");
    const problem =
      `A request got no answer within ${this.#timeout} ms, and ${end}`;
    this.#expect(check, false, problem, Buffer.from(sent).toString());
  }

  /** The next response, past any that repeats one or answers a notification. */
  async #next(): Promise<Heard | undefined> {
    const { heard } = this.#subject;
    while (true) {
      const answer = await this.#subject.answer(this.#timeout);
      if (!answer) return undefined;
      const { message: { id }, line } = answer;
      const first = heard.find(({ message }) =>
        !message.method && message.id === id
      );
      if (id != null && first !== answer && first?.line === line) {
        this.#expect("id-echo", false, "It answered a request twice", line);
      } else if (id == null && this.#justNotified) {
        this.#expect("notification", false, "It answered a notification", line);
      } else {
        this.#justNotified = false;
        return answer;
      }
    }
  }

  #shape(method: string, answer: Heard | undefined, shape: Shape): void {
    const { result } = answer?.message ?? {};
    if (!isObject(result)) return;
    const wrong = Object.keys(shape).filter((key) => !shape[key](result[key]));
    const problem = `The result of ${method} has no valid ${wrong.join(", ")}`;
    this.#expect("result-fields", wrong.length === 0, problem, answer!.line);
  }

  #expect(check: Check, ok: boolean, problem: string, bytes = ""): void {
    this.ran.add(check);
    if (!ok) this.#subject.faults.push([check, problem, bytes.trimEnd()]);
  }

  #harmless(id: unknown = ++this.#lastId): string {
    return this.#line(id, this.#era === "modern" ? "server/discover" : "ping");
  }

  #line(id: unknown, method: string, params?: JsonObject): string {
    if (this.#era === "modern") {
      const _meta = {
        [`${PREFIX}protocolVersion`]: REVISION.modern,
        [`${PREFIX}clientCapabilities`]: {},
        [`${PREFIX}clientInfo`]: CLIENT,
        ...members(params?._meta),
      };
      params = { ...params, _meta };
    }
    return `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;
  }

  #notify(method: string, params?: JsonObject): void {
    this.#justNotified = true;
    this.#subject.write(
      `${JSON.stringify({ jsonrpc: "2.0", method, params })}\n`,
    );
  }
}
