import type { Database } from "basaltdb";
import { element, failure, signButton } from "../dom";
import { formatCount, formatDuration } from "../format";
import { Work } from "../work";

/** A name that is easy to type: `Sales 2024.csv.gz` becomes `sales_2024`. */
function nameAfter(fileName: string): string {
  const stem = fileName.replace(/\.[^.]*(\.gz)?$/i, "").normalize();
  const words = stem.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["data"];
  return words.join("_").replace(/^(?=\d)/, "t_");
}

function labelOf(source: File | URL): string {
  return source instanceof File ? source.name : source.pathname.split("/").findLast(Boolean) || source.hostname;
}

/** Turns files and addresses into new tables, and shows how each is getting on. It never touches an existing table. */
export class Importer {
  readonly #db: Database;
  readonly #container: HTMLElement;
  readonly #imported: (table: string) => void;
  /** Names of tables that are still loading. */
  readonly #reserved = new Set<string>();

  constructor(db: Database, container: HTMLElement, imported: (table: string) => void) {
    this.#db = db;
    this.#container = container;
    this.#imported = imported;
  }

  async add(source: File | URL): Promise<void> {
    const label = labelOf(source);
    const work = new Work((error) => {
      work.say("Nothing was loaded.");
      card.append(failure(error));
    });
    const title = element("b", { title: label }, label);
    const card = element("div", { className: "import" }, title, work.element);
    // Old reports would push the tables out of view.
    for (const old of this.#container.querySelectorAll(".loaded")) old.remove();
    this.#container.append(card);
    await work.start("Loading…", async (controls) => {
      const start = performance.now();
      const table = await this.#reserveName(nameAfter(label));
      const loading = this.#db.load(table, source, { ifExists: "error", ...controls });
      const { rows, notes } = await loading.finally(() => this.#reserved.delete(table));
      work.say(`${formatCount(rows, "row")} in ${formatDuration(performance.now() - start)}`);
      card.append(...notes.map((note) => element("p", { className: "hint" }, note)));
      card.classList.toggle("loaded", notes.length === 0);
      this.#imported(table);
    });
    title.after(signButton("×", "Dismiss", () => card.remove()));
  }

  async #reserveName(preferred: string): Promise<string> {
    // A load that commits while the tables are being listed gives up its reservation, so both moments count.
    const reservedBefore = [...this.#reserved];
    const existing = Array.from((await this.#db.query("SHOW TABLES")).column(0), (name) => `${name}`.toLowerCase());
    const taken = new Set([...reservedBefore, ...existing, ...this.#reserved]);
    let name = preferred;
    for (let copy = 2; taken.has(name); copy++) name = `${preferred}_${copy}`;
    this.#reserved.add(name);
    return name;
  }
}
