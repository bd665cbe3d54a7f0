// The clocks that timeouts run on. A question to a person stops the time for the
// requests that wait when it comes, and for no later one.
//
// The requests that are sent between two questions share a clock. A question
// stops that clock, and starts another for later requests. Once it is closed,
// the stopped clock follows that other one, which a later question may have
// stopped in turn. So no step walks the requests.

export class Clock {
  /** Its time, less that of its leader or, while it runs, less the real time. */
  #offset = 0;
  #isStopped = false;
  #leader?: Clock;

  /** Its time at the moment `now`, a value of `performance.now`. */
  read(now: number): number {
    const root = Clock.#shortenChain(this);
    const rootTime = root.#offset + (root.#isStopped ? 0 : now);
    return root === this ? rootTime : rootTime + this.#offset;
  }

  get isStopped(): boolean {
    return Clock.#shortenChain(this).#isStopped;
  }

  /** Stops a clock that runs. */
  stop(now: number): void {
    this.#offset += now;
    this.#isStopped = true;
  }

  /** Lets a stopped clock go on, at the pace of `leader`. */
  follow(leader: Clock, now: number): void {
    this.#offset -= leader.read(now);
    this.#leader = leader;
  }

  /** Makes each clock in a chain follow the last one, and returns that. */
  static #shortenChain(first: Clock): Clock {
    let root = first;
    let offset = 0;
    for (; root.#leader; root = root.#leader) offset += root.#offset;
    for (let clock = first; clock !== root;) {
      const [next, own] = [clock.#leader!, clock.#offset];
      clock.#offset = offset;
      clock.#leader = root;
      offset -= own;
      clock = next;
    }
    return root;
  }
}
