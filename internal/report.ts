// Where faults go that have no caller to reject. Reporting never throws, so a
// user's callback cannot break the read loop.

/** Reports a fault. `origin` names the user's code that threw it, if any. */
export type Report = (fault: unknown, origin?: string) => void;

const LINES_PER_SECOND = 10;
const LONGEST_REPORT = 500;

/** Makes a connection's `Report`, from its `onError` option. */
export function createReport(onError?: (error: Error) => void): Report {
  const print = createPrinter();
  if (!onError) return print;
  return (fault) => catchAndReport(onError, "onError", print)(toError(fault));
}

/** Wraps a user's callback so that a throw or a rejection is only reported. */
export function catchAndReport<Args extends unknown[]>(
  callback: ((...args: Args) => unknown) | undefined,
  name: string,
  report: Report,
): (...args: Args) => void {
  return (...args) => {
    try {
      const result = callback?.(...args);
      if (result instanceof Promise) result.catch((e) => report(e, name));
    } catch (error) {
      report(error, name);
    }
  };
}

/** JavaScript can throw anything, even a value that has no string form. */
export function toError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  const message = typeof thrown === "string" ? thrown : Deno.inspect(thrown);
  return new Error(message, { cause: thrown });
}

/** Escapes the characters with which a peer's text could drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Writes all of `bytes` to stderr. A closed stderr is no reason to crash. */
export function writeStderr(bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length;) {
    try {
      done += Deno.stderr.writeSync(bytes.subarray(done));
    } catch (error) {
      if ((error as { code?: string }).code !== "EAGAIN") return;
      // A full non-blocking pipe: wait a millisecond, as a blocking one would.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

function createPrinter(): Report {
  let secondEnds = 0;
  let count = 0;
  return (fault, origin) => {
    if (performance.now() >= secondEnds) {
      secondEnds = performance.now() + 1000;
      count = 0;
    }
    if (++count > LINES_PER_SECOND + 1) return;
    const text = count > LINES_PER_SECOND
      ? "more errors are not shown for a second; set onError to get them all"
      : describe(toError(fault), origin);
    writeStderr(new TextEncoder().encode(`mcp-stdio: ${text}\n`));
  };
}

function describe(error: Error, origin: string | undefined): string {
  const place = /^\s+(at .*)$/m.exec(error.stack ?? "")?.[1] ?? "";
  const text = origin ? `${origin} failed: ${error} ${place}` : error.message;
  return printable(text.slice(0, LONGEST_REPORT).replace(/\s*\n\s*/g, " "));
}
