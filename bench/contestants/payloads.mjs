// The large payloads. Each is built at its first use, so it adds nothing to the
// launch or the memory of a process that does not need it.

const KIB = 1024;
const MIB = 1024 * KIB;

function lazy(build) {
  let value;
  return () => value ??= build();
}

/** Calls `make(n)` for n from 0 until the strings add up to `size` bytes. */
function fill(size, make) {
  const encoder = new TextEncoder();
  const parts = [];
  for (let bytes = 0; bytes < size;) {
    parts.push(make(parts.length));
    bytes += encoder.encode(parts.at(-1)).length;
  }
  return parts;
}

/** 8 MiB of one ASCII letter. */
export const largeText = lazy(() => "x".repeat(8 * MIB));

/** 1 MiB of text with an em dash on each line. */
export const nonAsciiText = lazy(() =>
  fill(
    MIB,
    (n) =>
      `  const item${n} = find("key", ${n % 97}); // Cached — see above.\n`,
  ).join("")
);

/**
 * 1 MiB of source code, as a file server returns it. One character in four must be
 * escaped, and one line in 1,000 has a character outside Latin-1.
 */
export const sourceCode = lazy(() =>
  fill(MIB, (n) =>
    [
      String.raw`	const path${n} = join("C:\\logs", "run-${n % 97}.txt");`,
      String.raw`	if (/^\d+\.\w+\s*$/.test(line)) {`,
      String.raw`		print("got \"" + name + "\"\n");`,
      n % 250 === 0 ? "\t} // Next → parse" : "\t}",
      "",
    ].join("\n")).join("")
);

/** 2 MiB of base64, from bytes as irregular as a compressed image's. */
export const imageData = lazy(() => {
  let seed = 1;
  const nextByte = () => (seed = seed * 48271 % 2147483647) & 0xff;
  const nextBlock = () =>
    btoa(String.fromCharCode(...Array.from({ length: 768 }, nextByte)));
  return fill(2 * MIB, nextBlock).join("");
});

/** 200 KiB of tools, each with a description and a schema of five properties. */
export const toolList = lazy(() =>
  fill(200 * KIB, (n) => JSON.stringify(describeTool(n)))
    .map((json) => JSON.parse(json))
);

function describeTool(n) {
  return {
    name: `search_collection_${n}`,
    description: `Searches collection ${n}, and returns the records that ` +
      "match, newest first. Pass the cursor of a result to get the next page.",
    inputSchema: {
      type: "object",
      properties: {
        query: { type: "string", description: "The words to look for." },
        limit: { type: "integer", minimum: 1, maximum: 100, default: 20 },
        state: { type: "string", enum: ["open", "closed", "all"] },
        labels: { type: "array", items: { type: "string" } },
        cursor: { type: "string", description: "Where the last page ended." },
      },
      required: ["query"],
    },
    annotations: { readOnlyHint: true },
  };
}
