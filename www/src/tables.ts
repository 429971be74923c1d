import { type Database, sql } from "basaltdb";
import { button, element } from "./dom";
import { messageOf } from "./format";

export async function tableNames(db: Database): Promise<string[]> {
  return Array.from((await db.query("SHOW TABLES")).column(0), String);
}

export function previewQuery(table: string): string {
  return `SELECT * FROM ${sql.id(table).text} LIMIT 1000`;
}

/** The side panel's list of tables and their columns. */
export class TableList {
  readonly #db: Database;
  readonly #container: HTMLElement;
  readonly #preview: (table: string) => void;
  readonly #collapsed = new Set<string>();
  #refreshes = 0;

  constructor(db: Database, container: HTMLElement, preview: (table: string) => void) {
    this.#db = db;
    this.#container = container;
    this.#preview = preview;
  }

  async refresh(): Promise<void> {
    const refresh = ++this.#refreshes;
    const entries = await this.#entries().catch((error: unknown) => [failure(error)]);
    if (refresh === this.#refreshes) this.#container.replaceChildren(...entries);
  }

  async #entries(): Promise<HTMLElement[]> {
    const names = await tableNames(this.#db);
    if (names.length === 0) return [element("p", { className: "hint" }, "None yet.")];
    return Promise.all(names.map((name) => this.#entry(name)));
  }

  async #entry(name: string): Promise<HTMLElement> {
    // A view whose table is gone cannot be described, which must not hide the others.
    const columns = await this.#columns(name).catch(failure);
    const summary = element("summary", { title: name }, name);
    const details = element("details", { open: !this.#collapsed.has(name) }, summary, columns);
    details.ontoggle = () => (details.open ? this.#collapsed.delete(name) : this.#collapsed.add(name));
    const preview = button("Preview", () => this.#preview(name), { className: "quiet", ariaLabel: `Preview ${name}` });
    return element("div", { className: "table-entry" }, details, preview);
  }

  async #columns(table: string): Promise<HTMLElement> {
    const { rows } = await this.#db.query(sql`DESCRIBE ${sql.id(table)}`, [], { rowMode: "array" });
    const list = element("dl");
    for (const [name, type] of rows) {
      list.append(element("dt", { title: String(name) }, String(name)), element("dd", {}, String(type)));
    }
    return list;
  }
}

function failure(error: unknown): HTMLElement {
  return element("p", { className: "error" }, messageOf(error));
}
