// The object that `connect` returns. Each method takes the session that is ready,
// or waits for the supervisor to launch one.

import type { ClientSettings, ConnectedClient, Subscription } from "./api.ts";
import { SubscriptionQueue } from "./listen.ts";
import type { Supervisor } from "./supervisor.ts";
import type { ClientSession } from "./session.ts";
import { ConnectionClosedError } from "../wire/exit_status.ts";
import type { RequestOptions, ServerDescription } from "../mcp/protocol.ts";
import {
  checkLimit,
  type JsonObject,
  snapshot,
  toParams,
} from "../wire/message.ts";
import { reportRejection } from "../util/report.ts";
import {
  isFilter,
  LISTEN,
  type SubscriptionFilter,
} from "../mcp/subscriptions.ts";
import { onAbort, startTimer, timeoutError } from "../util/wait.ts";

/** It is a plain object, so that its methods work when they are taken off it. */
export function createClient(
  supervisor: Supervisor,
  { report }: ClientSettings,
): ConnectedClient {
  const reportLoss = (error: unknown): void => {
    if (!supervisor.isAskedFor(error)) report(error);
  };
  return {
    get server(): ServerDescription {
      return supervisor.server;
    },
    get pid(): number | undefined {
      return supervisor.pid;
    },
    // A program may keep a `pid` of its own on this object.
    set pid(value) {
      Object.defineProperty(this, "pid", { value, writable: true });
    },
    get closed(): Promise<void> {
      return supervisor.closed;
    },
    request: request.bind(null, supervisor) as ConnectedClient["request"],
    notify: (method, params) =>
      reportRejection(reportLoss, () => notify(supervisor, method, params)),
    listen: listen.bind(null, supervisor),
    restart: (): Promise<void> => supervisor.restart(),
    close: () => supervisor.close(),
    [Symbol.asyncDispose]: () => supervisor.close(),
  };
}

function request(
  supervisor: Supervisor,
  method: string,
  params?: object,
  options: RequestOptions = {},
): Promise<JsonObject> {
  if (options.maxTotalTimeout !== undefined) {
    return requestWithin(supervisor, method, params, options);
  }
  return supervisor.ready?.request(method, params, options) ??
    requestLater(supervisor, method, params, { ...options });
}

/** The wait for a relaunch counts toward the timeout. */
async function requestLater(
  supervisor: Supervisor,
  method: string,
  params: object | undefined,
  options: RequestOptions,
): Promise<JsonObject> {
  const copy = copyParams(params);
  const start = performance.now();
  const session = await supervisor.sessionFor(method, options);
  const spent = Math.floor(performance.now() - start);
  return await session.request(method, copy, options, spent);
}

async function requestWithin(
  supervisor: Supervisor,
  method: string,
  params: object | undefined,
  { maxTotalTimeout, ...options }: RequestOptions,
): Promise<JsonObject> {
  const limit = checkLimit("maxTotalTimeout", maxTotalTimeout!);
  const timer = new AbortController();
  const stopTimer = startTimer(
    () => timer.abort(timeoutError(method, limit, "maxTotalTimeout")),
    limit,
  );
  const signal = AbortSignal.any([
    options.signal ?? timer.signal,
    timer.signal,
  ]);
  return await request(supervisor, method, params, { ...options, signal })
    .finally(
      stopTimer,
    );
}

async function notify(
  supervisor: Supervisor,
  method: string,
  params?: object,
): Promise<void> {
  if (supervisor.ready) return await supervisor.ready.notify(method, params);
  const copy = copyParams(params);
  await (await supervisor.sessionFor(method)).notify(method, copy);
}

/** The caller may change its params while they wait for a relaunch. */
function copyParams(params: object | undefined): JsonObject | undefined {
  const checked = toParams(params);
  return checked && snapshot(checked);
}

async function listen(
  supervisor: Supervisor,
  filter: SubscriptionFilter,
  { signal }: { signal?: AbortSignal } = {},
): Promise<Subscription> {
  if (!isFilter(filter)) {
    throw new TypeError("Cannot listen: that is not a SubscriptionFilter");
  }
  filter = structuredClone(filter);
  const session = supervisor.ready ??
    await supervisor.sessionFor(LISTEN, { signal });
  signal?.throwIfAborted();
  const queue = new SubscriptionQueue();
  const unwatch = signal &&
    onAbort(signal, () => queue.end({ error: signal.reason }));
  keepListening(supervisor, session, filter, queue).then(
    () => queue.end(),
    (error) => {
      const isClean = queue.isOpen && supervisor.isClosedByCaller;
      queue.end(isClean ? undefined : { error });
    },
  ).finally(unwatch);
  await queue.opened;
  supervisor.resetBackoff();
  return queue;
}

/** Renews a subscription after each death, until either side ends it. */
async function keepListening(
  supervisor: Supervisor,
  session: ClientSession,
  filter: SubscriptionFilter,
  queue: SubscriptionQueue,
): Promise<void> {
  while (true) {
    try {
      return await session.listen(filter, queue);
    } catch (error) {
      const hasDied = error instanceof ConnectionClosedError;
      if (!hasDied || !queue.isOpen || queue.signal.aborted) throw error;
    }
    session = await supervisor.revive(queue.signal);
  }
}
