// The timeouts of a connection's requests, on one timer.
//
// Nearly every request is answered in time, so a timer for each would be set
// and cleared for nothing. This one is set for the earliest deadline, and is
// left alone when that request is answered; on firing it looks at what is left.

import { startTimer, type Timer } from "./_wait.ts";

/** Something that expires at `due`, on the clock of `performance.now`. */
export interface Timed {
  due: number;
  /** While this is above zero the clock is stopped: `due` is the time left. */
  holds: number;
}

export class Deadlines<T extends Timed> {
  readonly #waiting: () => T[];
  readonly #expire: (entry: T) => void;
  #timer?: Timer;
  #firesAt = Infinity;

  /** `waiting` lists the owner's own table: to leave it is to be unwatched. */
  constructor(waiting: () => T[], expire: (entry: T) => void) {
    this.#waiting = waiting;
    this.#expire = expire;
  }

  /** Makes sure that the timer fires no later than `due`. */
  watch(due: number): void {
    if (due >= this.#firesAt) return;
    clearTimeout(this.#timer);
    this.#firesAt = due;
    this.#timer = startTimer(() => this.#fire(), due - performance.now());
  }

  /** Stops the clocks of all that now wait. Gives a function to start them. */
  hold(): () => void {
    const held = this.#waiting();
    for (const entry of held) {
      if (entry.holds++ === 0) entry.due -= performance.now();
    }
    return () => {
      for (const entry of held) {
        if (--entry.holds === 0) this.watch(entry.due += performance.now());
      }
    };
  }

  /** Clears the timer for good. */
  end(): void {
    clearTimeout(this.#timer);
    this.#firesAt = -Infinity;
  }

  #fire(): void {
    this.#firesAt = Infinity;
    const now = performance.now();
    let next = Infinity;
    for (const entry of this.#waiting()) {
      if (entry.holds > 0) continue;
      if (entry.due <= now) this.#expire(entry);
      else next = Math.min(next, entry.due);
    }
    this.watch(next);
  }
}
