// Arithmetic and tables for the benchmarks.

/** The value that the share `rank` of `values` is under. */
export function quantile(values: number[], rank: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * rank)];
}

/** The middle value, or the upper of the two in the middle. */
export function median(values: number[]): number {
  return quantile(values, 0.5);
}

/** Prints a Markdown table, and a blank line. */
export function printTable(header: string[], rows: string[][]): void {
  const widths = header.map((_, column) =>
    Math.max(...[header, ...rows].map((row) => row[column].length))
  );
  const rule = widths.map((width) => "-".repeat(width));
  for (const row of [header, rule, ...rows]) {
    const cells = row.map((cell, column) => cell.padEnd(widths[column]));
    console.log(`| ${cells.join(" | ")} |`);
  }
  console.log();
}
