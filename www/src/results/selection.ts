/** A rectangle of a grid's cells, and its way to the clipboard. */

import { isNumericType } from "basaltdb";
import { formatCount, formatNumber, messageOf } from "../format";
import { toast } from "../toast";
import type { Rows } from "./rows";

const MOST_COPIED_VALUES = 1_000_000;

export interface Place {
  readonly row: number;
  readonly column: number;
}

export class Selection {
  constructor(
    readonly anchor: Place,
    /** The corner that keys and dragging move. */
    readonly head: Place = anchor,
  ) {}

  span(axis: keyof Place): [start: number, end: number] {
    return [Math.min(this.anchor[axis], this.head[axis]), Math.max(this.anchor[axis], this.head[axis]) + 1];
  }

  has(place: Place): boolean {
    return (["row", "column"] as const).every((axis) => {
      const [start, end] = this.span(axis);
      return place[axis] >= start && place[axis] < end;
    });
  }
}

/** As spreadsheets read a paste. An apostrophe keeps text from becoming a formula. */
function pasted(value: string | null, isNumber = false): string {
  const text = value && !isNumber && /^\s*[=+\-@]/.test(value) ? `'${value}` : (value ?? "");
  return /[\t\r\n]|^"/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Whole columns are copied with their names. */
async function textOf(rows: Rows, selection: Selection): Promise<string> {
  const [[top, bottom], [left, right]] = [selection.span("row"), selection.span("column")];
  const fields = rows.fields.slice(left, right);
  if ((bottom - top) * fields.length > MOST_COPIED_VALUES) {
    throw new Error(`At most ${formatNumber(MOST_COPIED_VALUES)} values can be copied. Export the result instead.`);
  }
  const isNumber = fields.map(({ type }) => isNumericType(type));
  const lines = (await rows.slice(top, bottom)).map((row) =>
    row.slice(left, right).map((value, at) => pasted(value, isNumber[at])),
  );
  const isWhole = lines.length === rows.count && lines.length * fields.length > 1;
  if (isWhole) lines.unshift(fields.map(({ name }) => pasted(name)));
  return lines.map((line) => line.join("\t")).join("\n");
}

export async function copy(rows: Rows, selection: Selection): Promise<void> {
  try {
    await navigator.clipboard.writeText(await textOf(rows, selection));
    const [top, bottom] = selection.span("row");
    if (bottom - top > 1) toast(`Copied ${formatCount(bottom - top, "row")}.`);
  } catch (error) {
    toast(`Nothing was copied. ${messageOf(error)}`);
  }
}
