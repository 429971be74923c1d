import type { Rows, TextRow } from "./rows";

const PAGE_ROWS = 200;
const KEPT_PAGES = 32;

/** The rows near those in view. One page is fetched at a time, so dragging the scroll bar queues nothing. */
export class Pages {
  readonly rows: Rows;
  readonly #arrived: (failure?: unknown) => void;
  readonly #pages = new Map<number, readonly TextRow[]>();
  #isFetching = false;

  constructor(rows: Rows, arrived: (failure?: unknown) => void) {
    this.rows = rows;
    this.#arrived = arrived;
  }

  /** A row that is not here yet should be asked for again after `arrived`. */
  row(index: number): TextRow | undefined {
    const number = Math.floor(index / PAGE_ROWS);
    const row = this.rows.head[index] ?? this.#pages.get(number)?.[index % PAGE_ROWS];
    if (!row && !this.#isFetching) this.#fetch(number).then(this.#arrived, this.#arrived);
    return row;
  }

  async #fetch(number: number): Promise<void> {
    this.#isFetching = true;
    try {
      this.#pages.set(number, await this.rows.slice(number * PAGE_ROWS, (number + 1) * PAGE_ROWS));
    } finally {
      this.#isFetching = false;
    }
    const [oldest = number] = this.#pages.keys();
    if (this.#pages.size > KEPT_PAGES) this.#pages.delete(oldest);
  }
}
