// The floor: JSON.parse and JSON.stringify with one write a turn, and no check,
// limit, guard or `_meta`.

/** Gives a function that takes chunks, and calls `onValue` for each line. */
export function parser(onValue) {
  const decoder = new TextDecoder();
  let partial = "";
  return (chunk) => {
    const lines = decoder.decode(chunk).split("\n"); // The load is ASCII.
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) onValue(JSON.parse(line));
  };
}

/** Gives a function that takes values, and calls `write` with their bytes. */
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
