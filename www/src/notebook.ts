import type { Database } from "basaltdb";
import { Cell, type CellEvents } from "./cell";

/** The list of cells. It always has at least one. */
export class Notebook {
  readonly #db: Database;
  readonly #container: HTMLElement;
  readonly #events: CellEvents;
  readonly #cells: Cell[] = [];

  constructor(db: Database, container: HTMLElement, changedTables: () => void) {
    this.#db = db;
    this.#container = container;
    this.#events = {
      changedTables,
      advance: (cell) => (this.#cells[this.#cells.indexOf(cell) + 1] ?? this.addCell()).editor.focus(),
      remove: (cell) => {
        const index = this.#discard(cell);
        (this.#cells[index] ?? this.#cells.at(-1) ?? this.addCell()).editor.focus();
      },
    };
    this.addCell();
  }

  addCell(text = ""): Cell {
    const cell = new Cell(this.#db, text, this.#events);
    this.#cells.push(cell);
    this.#container.append(cell.element);
    cell.editor.focus();
    return cell;
  }

  /** Runs `sql` in a new last cell, which takes the place of an empty one. */
  runInNewCell(sql: string): void {
    const last = this.#cells.at(-1);
    if (last?.editor.text === "") this.#discard(last);
    const cell = this.addCell(sql);
    cell.element.scrollIntoView({ block: "nearest" });
    cell.run();
  }

  /** Gives the position that the cell had. */
  #discard(cell: Cell): number {
    const index = this.#cells.indexOf(cell);
    this.#cells.splice(index, 1);
    cell.destroy();
    return index;
  }
}
