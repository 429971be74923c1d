/** Cuts any number of rows down to the marks that a chart can show. */

import type { Values } from "../results/rows";
import { MOST_SERIES } from "./choose";

/** About one for each pixel of a chart's width. */
const LINE_SLOTS = 1000;
const [SCATTER_COLUMNS, SCATTER_ROWS] = [200, 70];
const ALL_DOTS_UP_TO = 5000;
const MOST_BARS = 40;
const BINS = 40;

export interface Data {
  readonly x: Values;
  readonly y: Values | undefined;
  readonly series: Series;
}

export interface Mark {
  x: number | string;
  /** Where a bin ends. */
  end?: number;
  /** NaN leaves a gap in a line. */
  y: number;
  series: string;
}

export interface Reduced {
  readonly marks: Mark[];
  /** What was left out, if anything was. */
  readonly remark?: string;
}

interface Series {
  readonly names: string[];
  /** For each row, an index into `names`. */
  readonly codes: Uint8Array;
}

const count = (value: number) => value.toLocaleString("en");
const numberAt = (values: Values | undefined, row: number) => (values ? Number(values[row] ?? Number.NaN) : 1);

/** The commonest values get a colour each, and the rest share one. */
export function groupSeries(
  values: Values | undefined,
  rows: number,
  label: (value: string | number) => string,
): Series {
  const codes = new Uint8Array(rows);
  if (!values) return { names: [""], codes };
  const counts = new Map<Values[number], number>();
  for (let row = 0; row < rows; row++) counts.set(values[row] ?? null, (counts.get(values[row] ?? null) ?? 0) + 1);
  const isCut = counts.size > MOST_SERIES;
  const kept = isCut ? [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_SERIES - 1) : [...counts];
  const codeOf = new Map(kept.map(([value], code) => [value, code]));
  for (let row = 0; row < rows; row++) codes[row] = codeOf.get(values[row] ?? null) ?? kept.length;
  const names = kept.map(([value]) => (value === null ? "NULL" : label(value)));
  return { names: isCut ? [...names, `${count(counts.size - kept.length)} others`] : names, codes };
}

/** The least and greatest finite values. */
function extent(values: Values | undefined): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  for (let row = 0; row < (values?.length ?? 1); row++) {
    const value = numberAt(values, row);
    if (!Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

/** Gives which of `slots` equal stretches a value of `values` is in; -1 for one that is not finite. */
function slotter(values: Values | undefined, slots: number): (value: number) => number {
  const [low, high] = extent(values);
  const scale = high > low ? (slots - 1) / (high - low) : 0;
  return (value) => (Number.isFinite(value) ? Math.round((value - low) * scale) : -1);
}

function marksOf({ x, y, series }: Data, rows: Iterable<number>): Mark[] {
  return Array.from(rows, (row) => ({
    x: numberAt(x, row),
    y: numberAt(y, row),
    series: series.names[series.codes[row] ?? 0] ?? "",
  })).filter((mark) => Number.isFinite(mark.x));
}

function thinned(data: Data, slots: Int32Array, how: string): Reduced {
  const marks = marksOf(data, new Set(slots.filter((row) => row >= 0)));
  return { marks, remark: `${count(marks.length)} of ${count(data.x.length)} points are drawn: ${how}.` };
}

/** Keeps the lowest and highest point of each series in each slot, so that no spike is lost. */
export function reduceLine(data: Data): Reduced {
  const { x, y, series } = data;
  let reduced: Reduced;
  if (x.length <= 2 * LINE_SLOTS * series.names.length) {
    reduced = { marks: marksOf(data, series.codes.keys()) };
  } else {
    const slotOf = slotter(x, LINE_SLOTS);
    const ends = new Int32Array(2 * LINE_SLOTS * series.names.length).fill(-1);
    for (let row = 0; row < x.length; row++) {
      const slot = slotOf(numberAt(x, row));
      if (slot < 0) continue;
      const at = 2 * (slot + LINE_SLOTS * (series.codes[row] as number));
      const [value, lowest, highest] = [numberAt(y, row), ends[at] as number, ends[at + 1] as number];
      // A NULL stays, and breaks the line, only where its slot has nothing else.
      const isFirst = lowest < 0 || Number.isNaN(numberAt(y, lowest));
      if (isFirst || value < numberAt(y, lowest)) ends[at] = row;
      if (isFirst || value > numberAt(y, highest)) ends[at + 1] = row;
    }
    reduced = thinned(data, ends, "the lowest and highest at each pixel");
  }
  reduced.marks.sort((a, b) => Number(a.x) - Number(b.x));
  return reduced;
}

/** Keeps one dot where several would overlap, so that outliers stay. */
export function reduceScatter(data: Data): Reduced {
  const { x, y, series } = data;
  if (x.length <= ALL_DOTS_UP_TO) return { marks: marksOf(data, series.codes.keys()) };
  const [columnOf, rowOf] = [slotter(x, SCATTER_COLUMNS), slotter(y, SCATTER_ROWS)];
  const cells = new Int32Array(SCATTER_COLUMNS * SCATTER_ROWS).fill(-1);
  for (let row = 0; row < x.length; row++) {
    const [across, up] = [columnOf(numberAt(x, row)), rowOf(numberAt(y, row))];
    if (across >= 0 && up >= 0) cells[across * SCATTER_ROWS + up] = row;
  }
  return thinned(data, cells, "one wherever they overlap");
}

/** For each key, the sum of each series. A row without a key is left out. */
function sums<Key>({ x, y, series }: Data, keyOf: (row: number) => Key | undefined): Map<Key, number[]> {
  const totals = new Map<Key, number[]>();
  for (let row = 0; row < x.length; row++) {
    const [key, value, code] = [keyOf(row), numberAt(y, row), series.codes[row] as number];
    if (key === undefined) continue;
    const total = totals.get(key) ?? [];
    if (total.length === 0) totals.set(key, total);
    if (Number.isFinite(value)) total[code] = (total[code] ?? 0) + value;
  }
  return totals;
}

/** One bar for each value of x, in the result's order, or else the largest ones. */
export function reduceBars(data: Data, label: (value: string | number) => string): Reduced & { isSummed: boolean } {
  let bars = [...sums(data, (row) => data.x[row] ?? null)];
  const isSummed = bars.reduce((marks, [, totals]) => marks + totals.filter(() => true).length, 0) < filled(data.y);
  const remark =
    bars.length > MOST_BARS ? `The ${MOST_BARS} largest of ${count(bars.length)} bars are drawn.` : undefined;
  const size = (totals: number[]) => totals.reduce((sum, value) => sum + Math.abs(value), 0);
  if (remark) bars = bars.sort((a, b) => size(b[1]) - size(a[1])).slice(0, MOST_BARS);
  const marks = bars.flatMap(([key, totals]) =>
    totals.flatMap((y, code) => ({ x: key === null ? "NULL" : label(key), y, series: data.series.names[code] ?? "" })),
  );
  return { marks, remark, isSummed };
}

function filled(values: Values | undefined): number {
  let finite = 0;
  for (let row = 0; row < (values?.length ?? 0); row++) if (Number.isFinite(numberAt(values, row))) finite++;
  return finite;
}

/** Bins are 1, 2 or 5 times a power of ten wide. */
export function reduceHistogram(data: Data): Reduced {
  const [low, high] = extent(data.x);
  const least = (high - low) / BINS || 1;
  const power = 10 ** Math.floor(Math.log10(least));
  const width = power * ([1, 2, 5].find((step) => step * power >= least) ?? 10);
  const binOf = (row: number) => {
    // Without the nudge, 0.3 / 0.1 would fall in the bin below.
    const bin = Math.floor(numberAt(data.x, row) / width + 1e-9);
    return Number.isFinite(bin) ? bin : undefined;
  };
  const marks = [...sums({ ...data, y: undefined }, binOf)].flatMap(([bin, totals]) =>
    totals.flatMap((y, code) => ({ x: bin * width, end: (bin + 1) * width, y, series: data.series.names[code] ?? "" })),
  );
  return { marks };
}
