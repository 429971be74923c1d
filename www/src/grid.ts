/** A table that keeps only the rows and columns in view in the page, so that its cost does not grow with the result. */

import type { Field, Value } from "basaltdb";
import { element } from "./dom";
import type { Outcome } from "./execute";
import { formatValue, isNumericType } from "./format";

const ROW_HEIGHT = 28;
const HEADER_HEIGHT = 46;
/** Drawn beyond each edge, so that quick scrolling shows no gap. */
const MARGIN_PIXELS = 300;
const CELL_PADDING = 26;
/** Widths are in characters of the grid's monospace font, judged from the first and last rows. */
const CHARACTER_WIDTH = 7.9;
const WIDEST_COLUMN = 48;
const MEASURED_ROWS = 100;

interface Column {
  readonly index: number;
  readonly field: Field;
  readonly left: number;
  readonly width: number;
  readonly numeric: boolean;
}

function pixelsFor(characters: number): number {
  return Math.ceil(Math.min(characters, WIDEST_COLUMN) * CHARACTER_WIDTH) + CELL_PADDING;
}

function layOut({ fields, rows }: Outcome, start: number): Column[] {
  const measured = [...rows.slice(0, MEASURED_ROWS), ...rows.slice(-MEASURED_ROWS)];
  let right = start;
  return fields.map((field, index) => {
    const lengths = measured.map((row) => formatValue(row[index] ?? null).length);
    const width = pixelsFor(Math.max(field.name.length, field.type.length * 0.85, ...lengths));
    right += width;
    return { index, field, left: right - width, width, numeric: isNumericType(field.type) };
  });
}

function place(cell: HTMLElement, { index, left, width, numeric }: Column): HTMLElement {
  cell.ariaColIndex = String(index + 1);
  cell.classList.toggle("numeric", numeric);
  Object.assign(cell.style, { left: `${left}px`, width: `${width}px` });
  return cell;
}

function headerCell(column: Column): HTMLElement {
  const { name, type } = column.field;
  const labels = [element("b", {}, name), element("small", {}, type)];
  return place(element("div", { role: "columnheader", title: name }, ...labels), column);
}

function valueCell(value: Value, column: Column): HTMLElement {
  const text = formatValue(value);
  const cell = element("div", { role: "cell", className: value === null ? "null" : "" }, text);
  if (text.length * CHARACTER_WIDTH + CELL_PADDING > column.width) cell.title = text;
  return place(cell, column);
}

export function createGrid(outcome: Outcome): HTMLElement {
  const { rows } = outcome;
  const gutterWidth = pixelsFor(String(rows.length).length);
  const columns = layOut(outcome, gutterWidth);
  const header = element("div", { role: "row", className: "grid-header", ariaRowIndex: "1" });
  const body = element("div", { role: "rowgroup", className: "grid-body" });
  const grid = element("div", { role: "table", className: "grid", tabIndex: 0, ariaLabel: "Result" }, header, body);
  grid.ariaRowCount = String(rows.length + 1);
  grid.ariaColCount = String(columns.length);
  const sizes = {
    "--row-height": ROW_HEIGHT,
    "--header-height": HEADER_HEIGHT,
    "--gutter-width": gutterWidth,
    "--body-height": rows.length * ROW_HEIGHT,
    "--body-width": columns.reduce((sum, { width }) => sum + width, gutterWidth),
  };
  for (const [name, pixels] of Object.entries(sizes)) grid.style.setProperty(name, `${pixels}px`);

  const gutter = (text: string) => element("div", { className: "gutter", ariaHidden: "true" }, text);

  function drawRow(values: readonly Value[], index: number, shown: Column[]): HTMLElement {
    const cells = shown.map((column) => valueCell(values[column.index] ?? null, column));
    const row = element("div", { role: "row", ariaRowIndex: String(index + 2) }, gutter(String(index + 1)), ...cells);
    row.style.top = `${index * ROW_HEIGHT}px`;
    return row;
  }

  function draw(): void {
    const { scrollTop, scrollLeft, clientWidth, clientHeight } = grid;
    const shown = columns.filter(
      ({ left, width }) => left + width > scrollLeft - MARGIN_PIXELS && left < scrollLeft + clientWidth + MARGIN_PIXELS,
    );
    const first = Math.max(0, Math.floor((scrollTop - MARGIN_PIXELS) / ROW_HEIGHT));
    const end = Math.ceil((scrollTop + clientHeight + MARGIN_PIXELS) / ROW_HEIGHT);
    header.replaceChildren(gutter(""), ...shown.map(headerCell));
    body.replaceChildren(...rows.slice(first, end).map((values, offset) => drawRow(values, first + offset, shown)));
  }

  grid.addEventListener("scroll", draw, { passive: true });
  // This also draws the grid when it first enters the page.
  new ResizeObserver(draw).observe(grid);
  return grid;
}
