/** A table that keeps only the rows and columns in view in the page, so that its cost does not grow with the result. */

import { type Field, isNumericType } from "basaltdb";
import { button, element, failure } from "../dom";
import { formatNumber, formatValue } from "../format";
import { Pages } from "./pages";
import type { Rows } from "./rows";
import { copy, type Place, Selection } from "./selection";

const ROW_HEIGHT = 28;
const HEADER_HEIGHT = 46;
/** Browsers refuse elements a few times taller. Past this, a pixel of scrolling stands for more than a pixel of rows. */
const TALLEST_BODY = 4_000_000;
/** Drawn beyond each edge, so that quick scrolling shows no gap. */
const MARGIN_PIXELS = 300;
const CELL_PADDING = 26;
/** Widths are in characters of the grid's monospace font, judged from the first rows. */
const CHARACTER_WIDTH = 7.9;
const WIDEST_COLUMN = 48;
const MEASURED_ROWS = 200;

export interface Order {
  readonly column: number;
  readonly isDescending: boolean;
}

export interface Sorting {
  readonly order: Order | undefined;
  sort(order: Order | undefined): void;
}

interface Column {
  readonly index: number;
  readonly field: Field;
  readonly left: number;
  width: number;
}

function pixelsFor(characters: number): number {
  return Math.ceil(Math.min(characters, WIDEST_COLUMN) * CHARACTER_WIDTH) + CELL_PADDING;
}

function clamp(value: number, most: number): number {
  return Math.max(0, Math.min(value, most));
}

function place(cell: HTMLElement, { index, field, left, width }: Column): HTMLElement {
  cell.ariaColIndex = String(index + 1);
  cell.classList.toggle("numeric", isNumericType(field.type));
  Object.assign(cell.style, { left: `${left}px`, width: `${width}px` });
  return cell;
}

function gutter(text: string): HTMLElement {
  return element("div", { className: "gutter", ariaHidden: "true" }, text);
}

let grids = 0;

export class Grid {
  readonly #header = element("div", { role: "row", className: "grid-header", ariaRowIndex: "1" });
  readonly #body = element("div", { role: "rowgroup", className: "grid-body" });
  readonly element = element("div", { role: "grid", className: "grid", tabIndex: 0, ariaLabel: "Result" });
  readonly #headId = `grid-head-${++grids}`;
  #pages: Pages | undefined;
  #sorting: Sorting | undefined;
  #columns: Column[] = [];
  /** Characters that each column has room for. They only grow, so that scrolling does not make columns jump. */
  #lengths: number[] = [];
  #selection: Selection | undefined;
  /** Pixels of rows above the view, and the `scrollTop` that stands for them. */
  #top = 0;
  #scrollTop = 0;
  #drawnHeader = "";

  constructor() {
    const grid = this.element;
    grid.append(this.#header, this.#body);
    grid.ariaMultiSelectable = "true";
    grid.addEventListener("scroll", () => this.#draw(), { passive: true });
    grid.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    grid.onkeydown = (event) => this.#key(event);
    this.#body.onpointerdown = (event) => this.#point(event, event.shiftKey);
    this.#body.onpointermove = (event) =>
      event.buttons === 1 && event.pointerType === "mouse" && this.#point(event, true);
    // This also draws the grid when it enters the page.
    new ResizeObserver(() => this.#draw()).observe(grid);
  }

  /** Rows with the same columns and order as before keep the place in view. */
  show(rows: Rows, sorting: Sorting | undefined): void {
    const hasOtherColumns = JSON.stringify(rows.fields) !== JSON.stringify(this.#pages?.rows.fields);
    if (hasOtherColumns) {
      this.#lengths = rows.fields.map(({ name, type }) => Math.max(name.length + 2, type.length * 0.85));
      this.element.scrollLeft = 0;
    }
    if (hasOtherColumns || sorting?.order !== this.#sorting?.order) [this.#top, this.#selection] = [0, undefined];
    if (this.#selection && this.#selection.span("row")[1] > rows.count) this.#selection = undefined;
    const pages = new Pages(rows, (error) => {
      if (this.#pages !== pages) return;
      if (error) this.#body.prepend(failure(error));
      else this.#draw();
    });
    [this.#pages, this.#sorting] = [pages, sorting];
    this.element.ariaRowCount = String(rows.count + 1);
    this.element.ariaColCount = String(rows.fields.length);
    for (const row of rows.head.slice(0, MEASURED_ROWS)) this.#widenFor(row);
    this.#layOut(rows);
    this.#scrollTo(this.#top);
  }

  #widenFor(row: readonly (string | null)[]): void {
    this.#lengths = this.#lengths.map((length, at) => Math.max(length, (row[at] ?? "NULL").length));
  }

  #layOut({ fields, count }: Rows): void {
    const gutterWidth = pixelsFor(formatNumber(count).length * 0.85);
    let right = gutterWidth;
    this.#columns = fields.map((field, index) => {
      const width = pixelsFor(this.#lengths[index] ?? 0);
      right += width;
      return { index, field, left: right - width, width };
    });
    const sizes = {
      "--row-height": ROW_HEIGHT,
      "--header-height": HEADER_HEIGHT,
      "--gutter-width": gutterWidth,
      "--body-height": Math.min(count * ROW_HEIGHT, TALLEST_BODY),
      "--body-width": right,
    };
    for (const [name, pixels] of Object.entries(sizes)) this.element.style.setProperty(name, `${pixels}px`);
  }

  get #viewHeight(): number {
    return Math.max(0, this.element.clientHeight - HEADER_HEIGHT);
  }

  get #mostTop(): number {
    return Math.max(0, (this.#pages?.rows.count ?? 0) * ROW_HEIGHT - this.#viewHeight);
  }

  /** Pixels of rows for each pixel of scrolling. */
  get #scale(): number {
    return Math.max(1, this.#mostTop / (TALLEST_BODY - this.#viewHeight));
  }

  #scrollTo(top: number): void {
    this.#top = clamp(top, this.#mostTop);
    this.element.scrollTop = this.#top / this.#scale;
    this.#scrollTop = this.element.scrollTop;
    this.#draw();
  }

  /** The wheel moves by rows' own pixels, however many rows there are. */
  #wheel(event: WheelEvent): void {
    const top = clamp(this.#top + event.deltaY * (event.deltaMode ? ROW_HEIGHT : 1), this.#mostTop);
    if (this.#scale === 1 || event.ctrlKey || event.shiftKey || top === this.#top) return;
    event.preventDefault();
    this.element.scrollLeft += event.deltaX;
    this.#scrollTo(top);
  }

  #point({ target }: PointerEvent, extend: boolean): void {
    const cell = (target as HTMLElement).closest("[role=gridcell]");
    if (!cell) return;
    const at = { row: Number(cell.parentElement?.ariaRowIndex) - 2, column: Number(cell.ariaColIndex) - 1 };
    this.#selection = new Selection((extend && this.#selection?.anchor) || at, at);
    this.element.focus({ preventScroll: true });
    this.#draw();
  }

  #key(event: KeyboardEvent): void {
    const rows = this.#pages?.rows;
    if (!rows?.count || event.target !== this.element) return;
    const last = { row: rows.count - 1, column: rows.fields.length - 1 };
    const selection = this.#selection ?? new Selection({ row: Math.ceil(this.#top / ROW_HEIGHT), column: 0 });
    const page = Math.floor(this.#viewHeight / ROW_HEIGHT);
    const moves: Record<string, [rows: number, columns: number]> = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-page, 0],
      PageDown: [page, 0],
      Home: [-Infinity, 0],
      End: [Infinity, 0],
    };
    const move = moves[event.key];
    const command = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
    if (move) {
      const { row, column } = selection.head;
      const head = { row: clamp(row + move[0], last.row), column: clamp(column + move[1], last.column) };
      this.#selection = new Selection(event.shiftKey ? selection.anchor : head, head);
      this.#reveal(head);
    } else if (command === "a") {
      this.#selection = new Selection(last, { row: 0, column: 0 });
      this.#draw();
    } else if (command === "c") {
      void copy(rows, selection);
    } else {
      return;
    }
    event.preventDefault();
  }

  #reveal({ row, column }: Place): void {
    const grid = this.element;
    const { left = 0, width = 0 } = this.#columns[column] ?? {};
    const leftmost = left - (this.#columns[0]?.left ?? 0);
    grid.scrollLeft = Math.min(Math.max(grid.scrollLeft, left + width - grid.clientWidth), leftmost);
    this.#scrollTo(Math.min(Math.max(this.#top, (row + 1) * ROW_HEIGHT - this.#viewHeight), row * ROW_HEIGHT));
  }

  #draw(): void {
    const pages = this.#pages;
    const { scrollTop, scrollLeft, clientWidth } = this.element;
    if (!pages || clientWidth === 0) return;
    if (scrollTop !== this.#scrollTop) this.#top = clamp(Math.round(scrollTop * this.#scale), this.#mostTop);
    this.#scrollTop = scrollTop;
    const first = Math.floor(clamp(this.#top - MARGIN_PIXELS, Infinity) / ROW_HEIGHT);
    const end = clamp(Math.ceil((this.#top + this.#viewHeight + MARGIN_PIXELS) / ROW_HEIGHT), pages.rows.count);
    const rows = Array.from({ length: end - first }, (_, offset) => pages.row(first + offset));
    for (const row of rows) if (row) this.#widenFor(row);
    this.#layOut(pages.rows);
    const shown = this.#columns.filter(
      ({ left, width }) => left + width > scrollLeft - MARGIN_PIXELS && left < scrollLeft + clientWidth + MARGIN_PIXELS,
    );
    this.#drawHeader(shown);
    const drawn = rows.map((values, offset) => {
      const index = first + offset;
      const cells = values ? shown.map((column) => this.#valueCell(values[column.index] ?? null, index, column)) : [];
      const row = element(
        "div",
        { role: "row", ariaRowIndex: `${index + 2}` },
        gutter(formatNumber(index + 1)),
        ...cells,
      );
      row.style.top = `${index * ROW_HEIGHT - this.#top + scrollTop}px`;
      return row;
    });
    this.#body.replaceChildren(...drawn);
    this.element.setAttribute("aria-activedescendant", this.#selection ? this.#headId : "");
  }

  /** Only when it changes, since a button that is replaced loses its click and the focus. */
  #drawHeader(shown: Column[]): void {
    const state = JSON.stringify([shown, this.#sorting]);
    if (state === this.#drawnHeader) return;
    this.#drawnHeader = state;
    const focused = this.#header.querySelector(":has(> :focus)")?.ariaColIndex;
    this.#header.replaceChildren(gutter(""), ...shown.map((column) => this.#headerCell(column)));
    this.#header.querySelector<HTMLElement>(`[aria-colindex="${focused}"] button`)?.focus({ preventScroll: true });
  }

  /** Pressing it sorts up, then down, then not at all. */
  #headerCell(column: Column): HTMLElement {
    const { name, type } = column.field;
    const order = this.#sorting?.order?.column === column.index ? this.#sorting.order : undefined;
    const next = order?.isDescending ? undefined : { column: column.index, isDescending: order !== undefined };
    const label = button("", () => this.#sorting?.sort(next), { title: name, disabled: !this.#sorting });
    label.append(element("b", {}, name), element("small", {}, type));
    const ariaSort = order ? (order.isDescending ? "descending" : "ascending") : null;
    return place(element("div", { role: "columnheader", ariaSort }, label), column);
  }

  #valueCell(value: string | null, row: number, column: Column): HTMLElement {
    const text = formatValue(value);
    const cell = element("div", { role: "gridcell", className: value === null ? "null" : "" }, text);
    if (text.length > WIDEST_COLUMN) cell.title = text;
    if (this.#selection?.has({ row, column: column.index })) cell.ariaSelected = "true";
    if (this.#selection?.head.row === row && this.#selection.head.column === column.index) cell.id = this.#headId;
    return place(cell, column);
  }
}
