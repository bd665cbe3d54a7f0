// A stand-in for the names that the tests and examples use from @std/streams.

import { Buffer } from "node:buffer";

export class TextLineStream extends TransformStream<string, string> {
  constructor() {
    let rest = "";
    super({
      transform(text, controller): void {
        const lines = text.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop()!;
        for (const line of lines) controller.enqueue(line.replace(/\r$/, ""));
      },
      flush(controller): void {
        if (rest) controller.enqueue(rest);
      },
    });
  }
}

/**
 * For a delimiter of one byte. Like the original, it keeps views of the chunks
 * that it is given, and always yields a last piece, even an empty one.
 */
export class DelimiterStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(delimiter: Uint8Array) {
    if (delimiter.length !== 1) {
      throw new RangeError("This stand-in takes a delimiter of one byte");
    }
    const parts: Uint8Array[] = [];
    const take = () => new Uint8Array(Buffer.concat(parts.splice(0)));
    super({
      transform(chunk, controller): void {
        let start = 0;
        for (let end; (end = chunk.indexOf(delimiter[0], start)) !== -1;) {
          parts.push(chunk.subarray(start, end));
          controller.enqueue(take());
          start = end + 1;
        }
        parts.push(chunk.subarray(start));
      },
      flush: (controller) => controller.enqueue(take()),
    });
  }
}
