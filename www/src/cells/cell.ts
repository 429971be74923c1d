/** What every kind of cell has in common. */

import type { Database } from "basaltdb";
import type { Catalog } from "../data/catalog";
import { button, element } from "../dom";
import type { EditorCommands } from "../editor/editor";
import type { ViewSettings } from "../results/viewer";

const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl Enter";

export interface Settings extends ViewSettings {
  /** A query is kept current, and anything else is run again and again. */
  live?: boolean;
}

/** All of a cell that is saved. */
export interface CellState {
  readonly kind: "sql" | "text" | "pipeline";
  readonly text: string;
  readonly settings?: Settings;
}

export interface Cell {
  readonly element: HTMLElement;
  readonly state: CellState;
  /** Gives whether it went well. A cell that goes on running answers once it has a first result. */
  run(): Promise<boolean>;
  cancel(): void;
  focus(): void;
  destroy(): void;
}

export interface Surroundings {
  readonly db: Database;
  readonly catalog: Catalog;
  /** The cell's state has changed. */
  edited(): void;
  /** Moves the focus to the next cell. */
  advance(cell: Cell): void;
}

export function commandsOf(cell: Cell, { advance, edited }: Surroundings): EditorCommands {
  return {
    edited,
    run: () => void cell.run(),
    cancel: () => cell.cancel(),
    runAndAdvance() {
      void cell.run();
      advance(cell);
    },
  };
}

export function runButton(cell: Cell): HTMLElement {
  const run = button("Run", () => void cell.run(), { className: "primary" });
  run.append(element("kbd", { ariaHidden: "true" }, RUN_KEYS));
  run.onkeydown = ({ key }) => void (key === "Escape" && cell.cancel());
  return run;
}
