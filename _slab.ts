// Fast path: allocating a buffer costs more than decoding a short line, so the
// chunks of a stream are cut from a larger buffer, one after another.
//
// No part is used twice, so a reader may keep a chunk. It may also transfer
// one, which takes the whole buffer along. So a chunk that must wait in a queue
// is never cut from here.

/** As much as a pipe holds. */
export const SLAB_SIZE = 64 * 1024;

export class Slab {
  #rest = new Uint8Array(0);

  /** The unused part, with room for at least `length` bytes. */
  reserve(length: number): Uint8Array {
    if (this.#rest.length < length) this.#rest = new Uint8Array(SLAB_SIZE);
    return this.#rest;
  }

  /** Cuts off the first `length` bytes of what was reserved. */
  cut(length: number): Uint8Array {
    const chunk = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return chunk;
  }

  copy(bytes: Uint8Array): Uint8Array {
    this.reserve(bytes.length).set(bytes);
    return this.cut(bytes.length);
  }
}
