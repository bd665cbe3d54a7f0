// The floor: JSON and UTF-8 alone, with one write a turn of the event loop, and
// no check, limit, guard or `_meta`.

function concat(first, second) {
  const bytes = new Uint8Array(first.length + second.length);
  bytes.set(first);
  bytes.set(second, first.length);
  return bytes;
}

/** Where the last character starts if it may be cut short, or else the end. */
function safeEnd(bytes) {
  if (bytes[bytes.length - 1] < 0x80) return bytes.length;
  return bytes.findLastIndex((byte) => byte >= 0xc0);
}

/** Returns a function that takes chunks, and calls `onValue` for each line. */
export function parser(onValue) {
  // Deno's streaming mode is slower, and so is a search for newlines in bytes.
  const decoder = new TextDecoder();
  let held;
  let partial = "";
  return (chunk) => {
    const bytes = held ? concat(held, chunk) : chunk;
    const end = safeEnd(bytes);
    held = end < bytes.length ? bytes.subarray(end) : undefined;
    const text = decoder.decode(held ? bytes.subarray(0, end) : bytes);
    const lines = text.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) onValue(JSON.parse(line));
  };
}

/** Returns a function that takes values, and calls `write` with their bytes. */
export function printer(write) {
  const encoder = new TextEncoder();
  let text = "";
  const flush = () => {
    write(encoder.encode(text));
    text = "";
  };
  return (value) => {
    if (!text) Promise.resolve().then(flush);
    text += JSON.stringify(value) + "\n";
  };
}
