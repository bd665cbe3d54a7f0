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

/** The columns of ratios: a heading, our group and the group that divides it. */
const RATIOS: [string, Group, Group][] = [
  ["On Deno, to best peer", "ours", "peer"],
  ["On Node, to best peer", "ours on Node", "peer"],
  ["On Bun, to best peer", "ours on Bun", "peer"],
  ["To floor", "ours", "floor"],
  ["Transports alone", "our transport", "their transport"],
  ["To the commit", "ours", "ours at a commit"],
];

/** The entrant of a group with the lowest median in a row. */
function bestOf(
  entrants: Entrant[],
  group: Group,
  row: Row,
): Entrant | undefined {
  return entrants
    .filter((each) => each.group === group && figuresOf(each, row).length)
    .sort((a, b) => median(figuresOf(a, row)) - median(figuresOf(b, row)))
    .at(0);
}

/**
 * Prints our ratios, where both sides took part. Each round's ratio is of two
 * figures from that round.
 */
export function printRatios(entrants: Entrant[], rows: Row[]): void {
  const tookPart = (group: Group): boolean =>
    entrants.some((each) => each.group === group);
  const ratios = (row: Row, groups: Group[]): string => {
    const [ours, theirs] = groups.map((group) => bestOf(entrants, group, row));
    if (!ours || !theirs) return "-";
    const divisors = figuresOf(theirs, row);
    return formatRatios(
      figuresOf(ours, row).map((figure, round) => figure / divisors[round]),
    );
  };
  const columns = RATIOS
    .filter(([, ...groups]) => groups.every(tookPart))
    .map(([heading, ...groups]) => ({
      heading,
      cell: (row: Row) => ratios(row, groups),
    }));
  if (columns.length === 0) return;
  if (tookPart("peer")) {
    const cell = (row: Row) => bestOf(entrants, "peer", row)?.name ?? "-";
    columns.unshift({ heading: "Best peer", cell });
  }
  printTable(
    ["Row", ...columns.map(({ heading }) => heading)],
    rows.map((row) => [row.heading, ...columns.map(({ cell }) => cell(row))]),
  );
}
