// Waits that end: by a time limit or by a signal. None leaves a timer or a
// listener behind.

export type Timer = ReturnType<typeof setTimeout>;

/** Like setTimeout, which would fire at once for a delay past 24 days. */
export function startTimer(callback: () => void, delay: number): Timer {
  return setTimeout(callback, Math.min(Math.max(delay, 0), 2 ** 31 - 1));
}

/** Whether `promise` settles, either way, within `limit` milliseconds. */
export function settlesWithin(
  limit: number,
  promise: Promise<unknown>,
): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = startTimer(() => resolve(false), limit);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    promise.then(settled, settled);
  });
}

const watchers = new WeakMap<AbortSignal, Set<() => void>>();

function tellWatchers(this: AbortSignal): void {
  for (const callback of watchers.get(this)!) callback();
}

/**
 * Calls `callback` when `signal` aborts, and gives the function that undoes
 * this. All who watch a signal share one listener, because adding a listener
 * takes time in proportion to those that are there.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = watchers.get(signal) ?? new Set();
  watchers.set(signal, callbacks.add(callback));
  signal.addEventListener("abort", tellWatchers);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener("abort", tellWatchers);
  };
}

/** Settles as `promise` does, or rejects with the signal's reason. */
export function abortable<T>(
  promise: Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      unwatch();
      reject(signal.reason);
    };
    const unwatch = onAbort(signal, abort);
    promise.then(resolve, reject).finally(unwatch);
    if (signal.aborted) abort();
  });
}

/** Resolves after `time` milliseconds, or rejects with the signal's reason. */
export async function delay(time: number, signal?: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const timer = startTimer(resolve, time);
  try {
    await abortable(promise, signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Settles as `promise` does, or rejects as a request for `method` would. */
export async function inTime<T>(
  promise: Promise<T>,
  method: string,
  timeout: number,
): Promise<T> {
  if (await settlesWithin(timeout, promise)) return await promise;
  throw timeoutError(method, timeout);
}

/** The error of a request that got no answer in time. */
export function timeoutError(method: string, timeout: number): DOMException {
  const message =
    `No answer to "${method}" within the timeout of ${timeout} ms`;
  return new DOMException(message, "TimeoutError");
}

/** Handles a rejection that carries no news, such as closing a closed pipe. */
export function ignore(): void {}
