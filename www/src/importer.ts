import type { Database } from "basaltdb";
import { button, element, showProgress } from "./dom";
import type { Controls } from "./execute";
import { formatCount, formatDuration, messageOf } from "./format";
import { createSample, SAMPLE_NAME, sampleQuery } from "./sample";
import { previewQuery, tableNames } from "./tables";

interface Import {
  /** What the user calls it: a file's name. */
  readonly label: string;
  readonly preferredName: string;
  /** Creates the table, and gives its number of rows and anything that the user should know. */
  create(table: string, controls: Controls): Promise<{ rows: number; notes?: readonly string[] }>;
  firstQuery(table: string): string;
}

/** A name that is easy to type: `Sales 2024.csv` becomes `sales_2024`. */
function nameAfter(fileName: string): string {
  const stem = fileName.replace(/\.[^.]*$/, "").normalize();
  const words = stem.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["data"];
  return words.join("_").replace(/^(?=\d)/, "t_");
}

/** Turns files and the sample into new tables, and shows how each is getting on. It never touches an existing table. */
export class Importer {
  readonly #db: Database;
  readonly #container: HTMLElement;
  readonly #imported: (firstQuery: string) => void;
  /** Names of tables that are still loading. */
  readonly #reserved = new Set<string>();

  constructor(db: Database, container: HTMLElement, imported: (firstQuery: string) => void) {
    this.#db = db;
    this.#container = container;
    this.#imported = imported;
  }

  addFile(file: File): void {
    void this.#run({
      label: file.name,
      preferredName: nameAfter(file.name),
      create: (table, controls) => this.#db.load(table, file, { ifExists: "error", ...controls }),
      firstQuery: previewQuery,
    });
  }

  addSample(): void {
    void this.#run({
      label: "Generated sample",
      preferredName: SAMPLE_NAME,
      create: async (table, controls) => ({
        rows: (await this.#db.query(createSample(table), [], controls)).affectedRows,
      }),
      firstQuery: sampleQuery,
    });
  }

  async #run({ label, preferredName, create, firstQuery }: Import): Promise<void> {
    const controller = new AbortController();
    const progress = element("progress", { ariaLabel: `Loading ${label}` });
    const action = button("Cancel", () => controller.abort(), { className: "quiet" });
    const card = element("div", { className: "import" }, element("b", { title: label }, label), action, progress);
    this.#container.append(card);
    const start = performance.now();
    let table = "";
    try {
      table = await this.#reserveName(preferredName);
      const { rows, notes = [] } = await create(table, {
        signal: controller.signal,
        onProgress: ({ fraction }) => showProgress(progress, fraction),
      });
      const duration = formatDuration(performance.now() - start);
      progress.replaceWith(element("p", {}, `${formatCount(rows, "row")} in ${duration}`));
      card.append(...notes.map((note) => element("p", {}, note)));
      this.#imported(firstQuery(table));
    } catch (error) {
      const failure = element("p", { className: "error", role: "alert" }, messageOf(error));
      progress.replaceWith(controller.signal.aborted ? element("p", {}, "Cancelled. Nothing was loaded.") : failure);
    }
    this.#reserved.delete(table);
    action.textContent = "Dismiss";
    action.onclick = () => card.remove();
  }

  async #reserveName(preferred: string): Promise<string> {
    // A load that commits while the tables are being listed gives up its reservation, so both moments count.
    const reservedBefore = [...this.#reserved];
    const existing = (await tableNames(this.#db)).map((name) => name.toLowerCase());
    const taken = new Set([...reservedBefore, ...existing, ...this.#reserved]);
    let name = preferred;
    for (let copy = 2; taken.has(name); copy++) name = `${preferred}_${copy}`;
    this.#reserved.add(name);
    return name;
  }
}
