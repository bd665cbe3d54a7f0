// Waits that end: by a time limit or by a signal. None leaves a timer or a
// listener behind.

export type Timer = ReturnType<typeof setTimeout>;

/** Like setTimeout, which would fire at once for a delay past 24 days. */
export function startTimer(callback: () => void, delay: number): Timer {
  return setTimeout(callback, Math.min(Math.max(delay, 0), 2 ** 31 - 1));
}

/** Whether `promise` settles, either way, within `limit` milliseconds. */
export function within(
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

/** Settles as `promise` does, or rejects with the signal's reason. */
export function abortable<T>(
  promise: Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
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

/** The error of a request that got no answer in time. */
export function timeoutError(method: string, timeout: number): DOMException {
  const message =
    `No answer to "${method}" within the timeout of ${timeout} ms`;
  return new DOMException(message, "TimeoutError");
}

/** Handles a rejection that carries no news, such as closing a closed pipe. */
export function ignore(): void {}
