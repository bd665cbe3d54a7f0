// Arithmetic and tables for the benchmarks.

export function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** The middle value, or the mean of the two in the middle. NaN if empty. */
export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Ratios as their median and their range: `0.43 (0.41 to 0.47)`. */
export function formatRatios(ratios: number[], digits = 2): string {
  if (ratios.length === 0) return "-";
  const [middle, least, most] = [
    median(ratios),
    Math.min(...ratios),
    Math.max(...ratios),
  ].map((ratio) => ratio.toFixed(digits));
  return ratios.length === 1 ? middle : `${middle} (${least} to ${most})`;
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
