/** The notebooks that this browser keeps, and which of them is open. */

import type { CellState } from "../cells/cell";
import { download } from "../dom";
import { messageOf } from "../format";
import { toast } from "../toast";
import tour from "../tour.md?raw";
import { readCells, writeCells } from "./markdown";
import type { Notebook } from "./notebook";

const PREFIX = "basalt.notebook.";
const LAST_OPENED = "basalt.opened";
const LONGEST_TITLE = 60;
/** Far above any notebook, and within what a browser's local storage holds. */
const LARGEST_FILE = 2_000_000;

function read(key: string): CellState[] {
  return JSON.parse(localStorage.getItem(key) ?? "[]");
}

/** Its first heading. */
function titleOf(cells: readonly CellState[]): string {
  const headings = cells.flatMap(({ kind, text }) => (kind === "text" && /^#+ +(.+)/m.exec(text)?.[1]) || []);
  return (headings[0] ?? "Untitled").slice(0, LONGEST_TITLE);
}

export class Library {
  readonly #notebook: Notebook;
  readonly #list: HTMLSelectElement;
  #key = "";
  #hasWarned = false;

  constructor(notebook: Notebook, list: HTMLSelectElement) {
    this.#notebook = notebook;
    this.#list = list;
    list.onchange = () => this.#open(list.value);
    // Another tab's edits are shown here, or the next edit here would overwrite them.
    addEventListener("storage", ({ key, newValue }) => {
      if (key === this.#key && newValue !== null) notebook.update(read(key));
      this.#relist();
    });
    const last = localStorage.getItem(LAST_OPENED);
    if (last === null) this.openTour();
    else this.#openAny(last);
  }

  save(): void {
    this.#write(this.#key, this.#notebook.states);
  }

  create(cells: readonly CellState[] = []): void {
    // Files that are dropped together can open within one millisecond.
    let time = Date.now();
    while (localStorage.getItem(PREFIX + time) !== null) time++;
    const key = PREFIX + time;
    this.#write(key, cells);
    this.#open(key, cells);
  }

  openTour(): void {
    const cells = readCells(tour);
    const untouched = this.#keys().find((key) => writeCells(read(key)) === writeCells(cells));
    if (untouched) this.#open(untouched);
    else this.create(cells);
  }

  async openFile(file: File): Promise<void> {
    if (file.size > LARGEST_FILE) toast(`${file.name} is too large to be a notebook.`);
    else this.create(readCells(await file.text()));
  }

  saveFile(): void {
    const cells = this.#notebook.states;
    download(`${titleOf(cells)}.md`, new Blob([writeCells(cells)], { type: "text/markdown" }));
  }

  remove(): void {
    const cells = this.#notebook.states;
    localStorage.removeItem(this.#key);
    this.#openAny();
    toast(`Deleted “${titleOf(cells)}”. Its tables remain.`, () => this.create(cells));
  }

  #keys(): string[] {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .sort();
  }

  #openAny(preferred?: string): void {
    const keys = this.#keys();
    const key = keys.find((key) => key === preferred) ?? keys.at(-1);
    if (key) this.#open(key);
    else this.create();
  }

  #open(key: string, cells: readonly CellState[] = read(key)): void {
    this.#key = key;
    this.#notebook.open(cells);
    scrollTo(0, 0);
    this.#store(LAST_OPENED, key);
  }

  #write(key: string, cells: readonly CellState[]): void {
    this.#store(key, JSON.stringify(cells));
  }

  #store(key: string, value: string): void {
    try {
      localStorage.setItem(key, value);
      if (key !== LAST_OPENED) this.#hasWarned = false;
    } catch (error) {
      if (!this.#hasWarned)
        toast(`The browser would not keep this notebook, so save it as a file. ${messageOf(error)}`);
      this.#hasWarned = true;
    }
    this.#relist();
  }

  #relist(): void {
    const options = this.#keys().map((key) => new Option(titleOf(read(key)), key, false, key === this.#key));
    this.#list.replaceChildren(...options);
  }
}
