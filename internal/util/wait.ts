// Waiting without hanging, and working without freezing the event loop. No
// function here leaves a timer or a listener behind.

/** How long a loop runs before it asks for a turn of the event loop. */
const SLICE = 5;
/** The most time that a late timer adds, for reading what came meanwhile. */
const CATCH_UP = 1000;

/** Taken now, so that a test that fakes the timers does not stop the reading. */
const onNextTurn = globalThis.setImmediate ?? setTimeout;

let sliceEnds: number | undefined;
let nextTurn: Promise<void> | undefined;

/**
 * Every loop that a peer can keep busy calls this at each step, and awaits the
 * promise if there is one. A read that finds data resolves without a turn of
 * the event loop, so without this a flood would stop all timers and signals.
 *
 * After one slice it only asks for a turn. It makes the caller wait if a second
 * slice has passed without one, so a connection with pauses never waits.
 */
export function pace(): Promise<void> | undefined {
  const now = performance.now();
  if (now < (sliceEnds ??= now + SLICE)) return undefined;
  if (nextTurn) return nextTurn;
  sliceEnds = now + SLICE;
  nextTurn = new Promise((resolve) => {
    onNextTurn(() => {
      nextTurn = undefined;
      sliceEnds = undefined;
      resolve();
    });
  });
}

/** Like `setTimeout`, which would fire at once for a delay past 24 days. */
function setLongTimeout(
  callback: () => void,
  time: number,
): ReturnType<typeof setTimeout> {
  return setTimeout(callback, Math.min(Math.max(time, 0), 2 ** 31 - 1));
}

/**
 * Calls `callback` when a time limit has passed, and returns the function that
 * stops the timer. What the caller waits for may already be in a pipe, if this
 * process was busy or stopped. So input is read first, for as long as the timer
 * was late. The callback gets the time at which that reading began.
 */
export function startTimer(
  callback: (firedAt: number) => void,
  limit: number,
): () => void {
  const due = performance.now() + Math.max(limit, 0);
  let timer = setLongTimeout(() => {
    const firedAt = performance.now();
    const late = Math.min(Math.max(firedAt - due, 0), CATCH_UP);
    timer = setTimeout(() => callback(firedAt), late + 2);
  }, limit);
  return () => clearTimeout(timer);
}

/** Whether `promise` settles, either way, within `limit` milliseconds. */
export function settlesWithin(
  limit: number,
  promise: Promise<unknown>,
): Promise<boolean> {
  return new Promise((resolve) => {
    const stopTimer = startTimer(() => resolve(false), limit);
    const settled = (): void => {
      stopTimer();
      resolve(true);
    };
    promise.then(settled, settled);
  });
}

/** Settles as `promise` does, or rejects as a request for `method` would. */
export async function withTimeout<T>(
  promise: Promise<T>,
  method: string,
  timeout: number,
): Promise<T> {
  if (await settlesWithin(timeout, promise)) return await promise;
  throw new TimeoutError(method, timeout);
}

/** One of the library's own time limits ran out. It names that option. */
export class TimeoutError extends DOMException {
  constructor(method: string, time: number, option = "timeout") {
    const limit = `the ${option} of ${time} ms`;
    super(`No response to "${method}" within ${limit}`, "TimeoutError");
  }
}

/** Resolves after `time` milliseconds, or rejects with the signal's reason. */
export async function delay(time: number, signal?: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const timer = setLongTimeout(resolve, time);
  try {
    await abortable(promise, signal);
  } finally {
    clearTimeout(timer);
  }
}

const watchers = new WeakMap<AbortSignal, Set<() => void>>();

function tellWatchers(this: AbortSignal): void {
  for (const callback of watchers.get(this)!) callback();
}

/**
 * Calls `callback` when `signal` aborts, and returns the function that undoes
 * this. All watchers of a signal share one listener, because adding a listener
 * takes time in proportion to the number already there.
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

/** Rejects with the reason of the first signal that aborts. */
export async function firstAbort(...signals: AbortSignal[]): Promise<never> {
  const done = Promise.withResolvers<never>();
  try {
    return await Promise.race(
      signals.map((signal) => abortable(done.promise, signal)),
    );
  } finally {
    done.reject(); // Ends the watch on the other signals.
  }
}

/** Handles a rejection that does not matter, as from closing a closed pipe. */
export function ignore(): void {}
