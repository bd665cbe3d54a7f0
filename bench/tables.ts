// The benchmark's results, as Markdown tables.

import type { Group } from "./contestants.ts";
import { formatRatios, median, printTable } from "./figures.ts";
import type { Entrant } from "./round.ts";
import type { Row } from "./rows.ts";

const workloadOf = (row: Row): string => row.workloads.at(-1)!;

/** An entrant's figure in each round. Empty if it has none for this row. */
function figuresOf({ rounds, left }: Entrant, row: Row): number[] {
  if (left.has(workloadOf(row))) return [];
  return rounds.map((round) => row.figure(round[workloadOf(row)]))
    .filter(Number.isFinite);
}

function formatFigure(entrant: Entrant, row: Row): string {
  const format = (value: number): string => value.toFixed(value < 100 ? 1 : 0);
  const lastTurn = entrant.left.get(workloadOf(row));
  if (lastTurn) return `left, at ${format(lastTurn.time)}`;
  const figures = figuresOf(entrant, row);
  return figures.length > 0 ? format(median(figures)) : "-";
}

/** Prints each entrant's median over the rounds. */
export function printFigures(entrants: Entrant[], rows: Row[]): void {
  if (rows.length === 0) return;
  printTable(
    ["Contestant", ...rows.map(({ heading, unit }) => `${heading} (${unit})`)],
    entrants.map((entrant) => [
      entrant.name,
      ...rows.map((row) => formatFigure(entrant, row)),
    ]),
  );
}

/** Prints our ratios. Each round's ratio is of two figures from that round. */
export function printRatios(entrants: Entrant[], rows: Row[]): void {
  const cells = (row: Row): string[] => {
    const best = (group: Group): Entrant | undefined =>
      entrants
        .filter((each) => each.group === group && figuresOf(each, row).length)
        .sort((a, b) => median(figuresOf(a, row)) - median(figuresOf(b, row)))
        .at(0);
    const ratios = (ourGroup: Group, theirGroup: Group): string => {
      const [ours, theirs] = [best(ourGroup), best(theirGroup)];
      if (!ours || !theirs) return "-";
      const divisors = figuresOf(theirs, row);
      return formatRatios(
        figuresOf(ours, row).map((figure, round) => figure / divisors[round]),
      );
    };
    return [
      row.heading,
      best("peer")?.name ?? "-",
      ratios("ours", "peer"),
      ratios("ours", "floor"),
      ratios("our transport", "their transport"),
    ];
  };
  printTable(
    ["Row", "Best peer", "To best peer", "To floor", "Transports alone"],
    rows.map(cells),
  );
}
