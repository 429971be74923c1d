/** Draws rows as a table for a terminal. */

import { type Field, isNumericType, type Value } from "../index.js";

const NARROWEST_COLUMN = 10;
const WIDE =
  /[\p{Emoji_Presentation}\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\uFF01-\uFF60]/u;
const graphemes = new Intl.Segmenter();

/** A control character in a value must not reach the terminal, which would obey it. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) =>
    control === "\n" ? "\\n" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

/** The longest start of `text` that takes at most `room` columns of a terminal, and the columns that it takes. */
function head(text: string, room: number): [string, number] {
  if (/^[ -~]*$/.test(text)) return [text.slice(0, room), Math.min(text.length, room)];
  let width = 0;
  for (const { segment, index } of graphemes.segment(text)) {
    const next = width + (WIDE.test(segment) ? 2 : 1);
    if (next > room) return [text.slice(0, index), width];
    width = next;
  }
  return [text, width];
}

function fit(text: string, room: number, alignsRight: boolean): string {
  let [shown, width] = head(text, room);
  if (shown !== text) {
    [shown, width] = head(text, room - 1);
    [shown, width] = [`${shown}…`, width + 1];
  }
  const padding = " ".repeat(room - width);
  return alignsRight ? padding + shown : shown + padding;
}

/** Narrows the widest columns of text until the table fits. A number is never cut. */
function narrow(widths: number[], isNumeric: boolean[], room: number): number[] {
  const capped = (cap: number) => widths.map((width, at) => (isNumeric[at] ? width : Math.min(width, cap)));
  let cap = Math.min(room, Math.max(...widths));
  while (cap > NARROWEST_COLUMN && capped(cap).reduce((sum, width) => sum + width + 3, 1) > room) cap--;
  return capped(cap);
}

export function drawTable(fields: readonly Field[], rows: readonly Value[][], room: number): string {
  const isNumeric = fields.map((field) => isNumericType(field.type));
  const texts = [fields.map(({ name }) => name), fields.map(({ type }) => type.toLowerCase()), ...rows].map((row) =>
    row.map((value) => printable(String(value ?? "NULL"))),
  );
  const widest = (at: number) => texts.reduce((most, row) => Math.max(most, head(row[at] ?? "", Infinity)[1]), 1);
  const widths = narrow(
    fields.map((_, at) => widest(at)),
    isNumeric,
    room,
  );
  const rule = ([left, middle, right]: string) => left + widths.map((w) => "─".repeat(w + 2)).join(middle) + right;
  const lines = texts.map(
    (row) => `│ ${widths.map((width, at) => fit(row[at] ?? "", width, isNumeric[at] ?? false)).join(" │ ")} │`,
  );
  return [rule("┌┬┐"), ...lines.slice(0, 2), rule("├┼┤"), ...lines.slice(2), rule("└┴┘")].join("\n");
}
