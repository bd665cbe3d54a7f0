// Limits: checking one that a program gives, and measuring a queue against one.

/** Checks an option that is a size, a count or a time. Infinity is allowed. */
export function checkLimit(name: string, value: number, least = 0): number {
  if (typeof value === "number" && value >= least) return value;
  throw new RangeError(
    `Cannot use ${value} as ${name}: it must be a number, ${least} or more`,
  );
}

/** The memory that a chunk takes in a queue, which is more than its bytes. */
export function queuedSize(chunk: Uint8Array): number {
  return chunk.length + 512;
}
