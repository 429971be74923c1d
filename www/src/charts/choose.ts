/** Picks a chart from a result's types and its first rows. */

import { type Field, isNumericType } from "basaltdb";

export const CHART_KINDS = ["line", "area", "bar", "scatter", "histogram"] as const;
/** As many as there are colours to tell apart. */
export const MOST_SERIES = 10;
const SAMPLED_ROWS = 1000;

/** Columns go by name, so that a choice outlives an edit of the query. */
export interface ChartChoice {
  readonly kind: (typeof CHART_KINDS)[number];
  readonly x: string;
  /** Without it, rows are counted. */
  readonly y?: string;
  readonly color?: string;
}

export type Role = "number" | "time" | "label";

export function roleOf(type: string): Role {
  if (isNumericType(type)) return "number";
  return /^(DATE|TIMESTAMP[A-Z_ ]*)$/.test(type) ? "time" : "label";
}

interface Sample {
  readonly fields: readonly Field[];
  readonly head: readonly (readonly (string | null)[])[];
}

export function chooseChart({ fields, head }: Sample): ChartChoice {
  const sample = head.slice(0, SAMPLED_ROWS);
  const texts = (name: string) => {
    const at = fields.findIndex((field) => field.name === name);
    return sample.map((row) => row[at]);
  };
  const distinct = (...names: string[]) => {
    const columns = names.map(texts);
    return new Set(sample.map((_, row) => JSON.stringify(columns.map((column) => column[row])))).size;
  };
  const isKey = (...names: string[]) => distinct(...names) >= 0.95 * sample.length;
  const rises = (name: string) => texts(name).every((text, at, all) => at === 0 || Number(text) > Number(all[at - 1]));
  const having = (role: Role) => fields.filter(({ type }) => roleOf(type) === role).map(({ name }) => name);
  const [numbers, labels, [time]] = [having("number"), having("label"), having("time")];
  const groups = labels.filter((name) => distinct(name) > 1 && distinct(name) <= MOST_SERIES && !isKey(name));
  // A column that counts the rows off is an axis, not a measure.
  const counter = numbers.length > 1 && sample.length > 2 && fields[0]?.name === numbers[0] && rises(`${numbers[0]}`);
  const measures = numbers.slice(counter ? 1 : 0);
  // A column that is nearly all one value would draw next to nothing.
  const varied = measures.filter((name) => {
    const counts = new Map<unknown, number>();
    for (const text of texts(name)) counts.set(text, (counts.get(text) ?? 0) + 1);
    return Math.max(...counts.values()) <= 0.8 * sample.length;
  });
  const [y, second] = varied.length > 0 ? varied : measures;
  const [label] = labels;

  if (y === undefined) {
    if (time) return { kind: "histogram", x: time };
    return { kind: "bar", x: groups[0] ?? label ?? "" };
  }
  if (time && isKey(time)) return { kind: "line", x: time, y };
  const series = time && labels.find((name) => isKey(time, name) && (groups.includes(name) || labels.length === 1));
  if (time && series && distinct(time) > 1) return { kind: "line", x: time, y, color: series };
  if (label && isKey(label) && sample.length <= 50) return { kind: "bar", x: label, y };
  const stack = label && groups.find((name) => name !== label && isKey(label, name));
  if (label && stack && distinct(label) <= 50 && !second) return { kind: "bar", x: label, y, color: stack };
  if (second && (!counter || label)) return { kind: "scatter", x: y, y: second, color: groups[0] };
  if (time) return { kind: "scatter", x: time, y, color: groups[0] };
  if (counter && !label) return { kind: sample.length <= 32 ? "bar" : "line", x: `${numbers[0]}`, y };
  if (label && isKey(label)) return { kind: "bar", x: label, y };
  return { kind: "histogram", x: y, color: groups[0] };
}

/** Whether `choice` names only columns that the result has. */
export function fits({ x, y, color }: ChartChoice, fields: readonly Field[]): boolean {
  return [x, y, color].every((name) => name === undefined || fields.some((field) => field.name === name));
}
