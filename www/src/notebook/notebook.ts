import type { Cell, CellState, Surroundings } from "../cells/cell";
import { PIPELINE_TEMPLATE, PipelineCell } from "../cells/pipeline-cell";
import { SqlCell } from "../cells/sql-cell";
import { TextCell } from "../cells/text-cell";
import { button, element, signButton } from "../dom";
import { toast } from "../toast";

const KINDS = {
  sql: { Cell: SqlCell, label: "SQL", text: "" },
  text: { Cell: TextCell, label: "Text", text: "" },
  pipeline: { Cell: PipelineCell, label: "Pipeline", text: PIPELINE_TEMPLATE },
};
const EMPTY: CellState = { kind: "sql", text: "" };

/** The list of cells. It always has at least one. */
export class Notebook {
  readonly #container: HTMLElement;
  readonly #surroundings: Surroundings;
  /** In the page's order. Each cell sits in a frame that holds the buttons around it. */
  #cells: Cell[] = [];
  readonly #frames = new WeakMap<Cell, HTMLElement>();
  /** Cells that were deleted, with their places, the latest last. */
  #deleted: { state: CellState; index: number }[] = [];

  constructor(container: HTMLElement, surroundings: Omit<Surroundings, "advance">) {
    this.#container = container;
    this.#surroundings = {
      ...surroundings,
      advance: (cell) => (this.#cells[this.#cells.indexOf(cell) + 1] ?? this.#add(EMPTY, this.#cells.length)).focus(),
    };
  }

  get states(): CellState[] {
    return this.#cells.map((cell) => cell.state);
  }

  /** Nothing runs until it is asked to. */
  open(states: readonly CellState[]): void {
    for (const cell of [...this.#cells]) this.#discard(cell);
    this.#deleted = [];
    for (const state of states.length > 0 ? states : [EMPTY]) this.#insert(state, this.#cells.length);
    if (states.length === 0) this.#cells[0]?.focus();
  }

  /** Takes over another tab's edits. Cells that it left alone keep their results, and go on running. */
  update(states: readonly CellState[]): void {
    const spell = ({ kind, text, settings = {} }: CellState) =>
      JSON.stringify([kind, text, settings.live, settings.view, settings.chart]);
    const others = new Set(this.#cells);
    const wanted = (states.length > 0 ? states : [EMPTY]).map((state) => {
      const kept = [...others].find((cell) => spell(cell.state) === spell(state));
      if (kept) others.delete(kept);
      return kept ?? this.#insert(state, this.#cells.length);
    });
    for (const cell of others) this.#discard(cell);
    this.#cells = wanted;
    wanted.forEach((cell, index) => {
      const [frame, there] = [this.#frames.get(cell), this.#container.children[index]];
      if (frame && frame !== there) there?.before(frame);
    });
  }

  /** Stops at the first cell that fails or is cancelled. */
  async runAll(): Promise<void> {
    for (const cell of [...this.#cells]) {
      if (this.#cells.includes(cell) && !(await cell.run())) return cell.element.scrollIntoView({ block: "nearest" });
    }
  }

  /** Runs `text` in a new last cell, which takes the place of an empty one. */
  runInNewCell(text: string): void {
    const last = this.#cells.at(-1);
    if (last?.state.text === "") this.#discard(last);
    const cell = this.#add({ kind: "sql", text }, this.#cells.length);
    cell.element.scrollIntoView({ block: "start" });
    void cell.run();
  }

  /** Brings back the cell that was deleted last, or the one given. */
  undelete(deleted = this.#deleted.at(-1)): void {
    if (!deleted || !this.#deleted.includes(deleted)) return;
    this.#deleted = this.#deleted.filter((other) => other !== deleted);
    this.#add(deleted.state, Math.min(deleted.index, this.#cells.length));
  }

  #add(state: CellState, index: number): Cell {
    const cell = this.#insert(state, index);
    cell.focus();
    this.#surroundings.edited();
    return cell;
  }

  #insert(state: CellState, index: number): Cell {
    const cell: Cell = new KINDS[state.kind].Cell(state, this.#surroundings);
    const handles = element(
      "div",
      { className: "handles" },
      signButton("↑", "Move up", () => this.#move(cell, -1)),
      signButton("↓", "Move down", () => this.#move(cell, 1)),
      signButton("×", "Delete cell", () => this.#delete(cell)),
    );
    const adders = Object.entries(KINDS).map(([kind, { label, text }]) => {
      const add = () => this.#add({ kind, text } as CellState, this.#cells.indexOf(cell) + 1);
      return button(`+ ${label}`, add, { className: "quiet", ariaLabel: `Add ${label} below` });
    });
    const parts = [cell.element, handles, element("div", { className: "adders" }, ...adders)];
    const frame = element("div", { className: "frame" }, ...parts);
    this.#frames.set(cell, frame);
    this.#container.insertBefore(frame, this.#container.children[index] ?? null);
    this.#cells.splice(index, 0, cell);
    return cell;
  }

  /** It is the neighbour that moves in the page, so that the button keeps the focus. */
  #move(cell: Cell, step: 1 | -1): void {
    const index = this.#cells.indexOf(cell);
    const neighbour = this.#cells[index + step];
    if (!neighbour) return;
    [this.#cells[index], this.#cells[index + step]] = [neighbour, cell];
    this.#frames.get(cell)?.[step > 0 ? "before" : "after"](this.#frames.get(neighbour) ?? "");
    cell.element.scrollIntoView({ block: "nearest" });
    this.#surroundings.edited();
  }

  #delete(cell: Cell): void {
    const deleted = { state: cell.state, index: this.#discard(cell) };
    this.#deleted.push(deleted);
    toast("Cell deleted.", () => this.undelete(deleted));
    const next = this.#cells[deleted.index] ?? this.#cells.at(-1) ?? this.#insert(EMPTY, 0);
    // Outside an editor, Ctrl-Z takes the deletion back.
    const frame = this.#frames.get(next) as HTMLElement;
    frame.tabIndex = -1;
    frame.focus({ preventScroll: true });
    this.#surroundings.edited();
  }

  /** Gives the position that the cell had. */
  #discard(cell: Cell): number {
    const index = this.#cells.indexOf(cell);
    this.#cells.splice(index, 1);
    cell.destroy();
    this.#frames.get(cell)?.remove();
    return index;
  }
}
