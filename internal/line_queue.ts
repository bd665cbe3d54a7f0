// The lines that wait to be written. Any of them can be taken back, so this is a
// linked list: each operation takes constant time.

/** A message's JSON text, on its way out. */
export class Line {
  readonly text: string;
  /** Whether it is a notification, which its sender takes for delivered. */
  isCounted = false;
  /** Its neighbours, while it is in a queue. */
  previous?: Line;
  next?: Line;

  constructor(text: string) {
    this.text = text;
  }
}

export class LineQueue {
  size = 0;
  /** The list is a ring, and this stands before its first line and after its last. */
  readonly #ends = new Line("");

  constructor() {
    this.#ends.previous = this.#ends.next = this.#ends;
  }

  push(line: Line): void {
    line.next = this.#ends;
    line.previous = this.#ends.previous!;
    line.previous.next = this.#ends.previous = line;
    this.size++;
  }

  /** Removes the oldest line and returns it. */
  shift(): Line | undefined {
    const line = this.#ends.next!;
    return this.size > 0 && this.delete(line) ? line : undefined;
  }

  /** Returns false if the line is not in the queue. */
  delete(line: Line): boolean {
    const { previous, next } = line;
    if (!previous || !next) return false;
    previous.next = next;
    next.previous = previous;
    line.previous = line.next = undefined;
    this.size--;
    return true;
  }

  clear(): void {
    while (this.size > 0) this.shift();
  }
}
