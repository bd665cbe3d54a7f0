// The lines that wait to be written. Any of them can be taken back, so this is a
// linked list: each operation takes constant time.

import { formatMessage, type Message, problemWith } from "./message.ts";

/** The sizes, in characters and in values, that `copyIfLight` goes by. */
export const LONG = 64 * 1024;
const MAX_COPIED = 100;

/** A message on its way out, as it was when it was sent. */
export class Line {
  /** About the length of its text. */
  readonly size: number;
  /** Whether it is a notification, which its sender takes for delivered. */
  isCounted = false;
  /** Its neighbours, while it is in a queue. */
  previous?: Line;
  next?: Line;
  readonly #content: string | Message;

  /** Throws if the message has no JSON form. */
  constructor(message: Message, mayCopy = false) {
    const copy = mayCopy ? copyIfLight(message) : undefined;
    this.#content = copy?.content ?? formatMessage(message);
    this.size = copy?.size ?? this.text.length;
  }

  /** Its JSON, with no newline. */
  get text(): string {
    const content = this.#content;
    return typeof content === "string" ? content : formatMessage(content);
  }
}

/**
 * A message that is mostly a few long strings can wait as a copy that shares
 * them, where its JSON would double their memory and hold up their producer.
 * Returns nothing for any other message.
 */
function copyIfLight(
  message: Message,
): { content: Message; size: number } | undefined {
  let size = 0;
  let values = 0;
  function copy(value: unknown): unknown {
    if (typeof value === "string") size += value.length;
    if (++values > MAX_COPIED || value === null) return value;
    if (["string", "number", "boolean", "undefined"].includes(typeof value)) {
      return value;
    }
    if (Array.isArray(value)) {
      return (values += value.length) > MAX_COPIED ? value : value.map(copy);
    }
    if (Object.getPrototypeOf(value) !== Object.prototype) values = Infinity;
    const members = Object.entries(value!).slice(0, MAX_COPIED);
    return Object.fromEntries(members.map(([key, each]) => [key, copy(each)]));
  }
  const content = copy(message) as Message;
  const isLight = values <= MAX_COPIED && size > LONG && !problemWith(content);
  return isLight ? { content, size } : undefined;
}

export class LineQueue {
  size = 0;
  /** The list is a ring, and this stands before its first line and after its last. */
  readonly #ends = new Line({ jsonrpc: "2.0", method: "" });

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
