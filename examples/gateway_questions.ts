// The part of gateway.ts that only legacy servers need. It turns their questions
// into `input_required` results, which is how a modern server asks.
//
// A legacy server does not say which call a question belongs to. So its calls
// take turns: one runs at a time, and any question belongs to that one. A call
// that waits for a person is not running, so it delays no other.

import {
  type Client,
  type ClientHandler,
  type Context,
  type JsonObject,
  RpcError,
} from "../mod.ts";

/** A modern host does not say that it has given up on a question. */
const ANSWER_TIMEOUT = 10 * 60_000;
const METHODS = ["elicitation/create", "sampling/createMessage", "roots/list"];

type Question = { method: string; params: object; answer(value: object): void };

/** One call to the server, which may span several requests from the host. */
interface Call {
  result: Promise<object>;
  stop: AbortController;
  /** The context of the host's latest request. */
  context: Context;
  unanswered: Map<string, Question>;
  onQuestion?(): void;
  expiry?: ReturnType<typeof setTimeout>;
}

export class Questions {
  /** The `handlers` option of the server's client. */
  readonly handlers: Record<string, ClientHandler> = Object.fromEntries(
    METHODS.map((method) => [method, (params) => this.#ask(method, params)]),
  );
  readonly #paused = new Map<unknown, Call>();
  #running?: Call;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** Starts or resumes a call. Returns its result, or its next questions. */
  call(client: Client, params: JsonObject, context: Context): Promise<object> {
    const turn = this.#lastTurn.then(() => this.#run(client, params, context));
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  async #run(
    client: Client,
    params: JsonObject,
    context: Context,
  ): Promise<object> {
    const call = params.requestState === undefined
      ? start(client, params, context)
      : this.#resume(params, context);
    const cancel = (): void => call.stop.abort(context.signal.reason);
    context.signal.addEventListener("abort", cancel);
    if (context.signal.aborted) cancel();
    this.#running = call;
    try {
      if (call.unanswered.size === 0) {
        const asked = new Promise<void>((wake) => call.onQuestion = wake);
        const result = await Promise.race([call.result, asked]);
        if (result) return result;
      }
      // Questions that were sent together all arrive before this response.
      await client.request("ping", {}, { timeout: 2000 }).catch(() => {});
      return this.#pause(call);
    } finally {
      this.#running = undefined;
    }
  }

  #ask(method: string, params: object): Promise<object> {
    const call = this.#running;
    if (!call) throw new RpcError(-32603, "A gateway can ask only in a call");
    return new Promise((answer, reject) => {
      call.unanswered.set(crypto.randomUUID(), { method, params, answer });
      call.result.then(() => reject(new Error("The call has ended")), reject);
      call.onQuestion?.();
    });
  }

  #pause(call: Call): object {
    const requestState = crypto.randomUUID();
    this.#paused.set(requestState, call);
    call.expiry = setTimeout(() => {
      this.#paused.delete(requestState);
      call.stop.abort();
    }, ANSWER_TIMEOUT);
    const inputRequests: JsonObject = {};
    for (const [key, { method, params }] of call.unanswered) {
      inputRequests[key] = { method, params };
    }
    return { resultType: "input_required", inputRequests, requestState };
  }

  #resume(params: JsonObject, context: Context): Call {
    const call = this.#paused.get(params.requestState);
    if (!call) throw new RpcError(-32602, "Unknown or expired requestState");
    this.#paused.delete(params.requestState);
    clearTimeout(call.expiry);
    call.context = context;
    for (const [key, response] of Object.entries(params.inputResponses ?? {})) {
      call.unanswered.get(key)?.answer(response);
      call.unanswered.delete(key);
    }
    return call;
  }
}

function start(client: Client, params: JsonObject, context: Context): Call {
  context.signal.throwIfAborted(); // It was cancelled while it waited its turn.
  const stop = new AbortController();
  const result = client.request("tools/call", params, {
    onProgress: (progress) => call.context.progress(progress),
    signal: stop.signal,
    timeout: Infinity,
  });
  const call: Call = { result, stop, context, unanswered: new Map() };
  return call;
}
