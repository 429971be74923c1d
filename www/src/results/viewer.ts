/** What a cell shows of its result: the rows, a chart or the plan, and the ways to export it. */

import type { Database } from "basaltdb";
import { Chart } from "../charts/chart";
import type { ChartChoice } from "../charts/choose";
import { button, download, element, failure, select } from "../dom";
import { messageOf } from "../format";
import { toast } from "../toast";
import { Work } from "../work";
import { Grid, type Sorting } from "./grid";
import { drawPlan } from "./plan";
import type { Rows } from "./rows";

export const VIEWS = { rows: "Rows", chart: "Chart", plan: "Plan" } as const;

/** The part of a cell's settings that the viewer reads and changes. */
export interface ViewSettings {
  view?: keyof typeof VIEWS;
  chart?: ChartChoice;
}

/** The query that gave a result. A write's result has none, since a write cannot be run again. */
export interface Origin extends Sorting {
  readonly query: string;
}

const EXPORTS = [
  { format: "csv-spreadsheet", label: "CSV, for spreadsheets", extension: "csv" },
  { format: "csv", label: "CSV, exact", extension: "csv" },
  { format: "json", label: "JSON", extension: "json" },
  { format: "jsonl", label: "JSON Lines", extension: "jsonl" },
  { format: "parquet", label: "Parquet", extension: "parquet" },
  { format: "arrow", label: "Arrow", extension: "arrow" },
] as const;

export class Viewer {
  readonly tools = element("div", { className: "tools", hidden: true });
  readonly #content = element("div", { className: "content" });
  readonly #work = new Work((error) => this.#content.replaceChildren(failure(error)));
  readonly element = element("div", { className: "output" }, this.#content, this.#work.element);
  readonly #db: Database;
  readonly #settings: ViewSettings;
  readonly #tabs: Map<string, HTMLButtonElement>;
  readonly #exports = select(
    "Export",
    [["", "Export"], ...EXPORTS.map<[string, string]>((e) => [e.format, e.label])],
    "",
  );
  readonly #grid = new Grid();
  readonly #chart: Chart;
  #rows: Rows | undefined;
  #origin: Origin | undefined;

  constructor(db: Database, settings: ViewSettings, changed: () => void) {
    this.#db = db;
    this.#settings = settings;
    const change = (update: ViewSettings) => {
      Object.assign(settings, update);
      changed();
      this.#draw();
    };
    this.#chart = new Chart((chart) => change({ chart }));
    const views = Object.keys(VIEWS) as (keyof typeof VIEWS)[];
    this.#tabs = new Map(views.map((view) => [view, button(VIEWS[view], () => change({ view }))]));
    this.#exports.onchange = () => this.#export();
    const tabs = element("div", { className: "views", role: "group", ariaLabel: "View" }, ...this.#tabs.values());
    this.tools.append(tabs, this.#exports);
  }

  /** Takes over `rows`, and releases them when others take their place. */
  show(rows: Rows, origin?: Origin): void {
    const isUpdate = origin !== undefined && origin === this.#origin;
    this.#rows?.release();
    [this.#rows, this.#origin] = [rows, origin];
    this.tools.hidden = !origin;
    if (!isUpdate || this.#settings.view !== "plan") this.#draw();
  }

  /** Shows something other than rows, or nothing. */
  replace(...content: HTMLElement[]): void {
    this.cancel();
    this.#rows?.release();
    [this.#rows, this.#origin] = [undefined, undefined];
    this.tools.hidden = true;
    this.#content.replaceChildren(...content);
  }

  cancel(): void {
    this.#work.cancel();
  }

  #put(content: HTMLElement): void {
    if (this.#content.firstChild !== content) this.#content.replaceChildren(content);
  }

  #draw(): void {
    const [rows, origin] = [this.#rows, this.#origin];
    if (!rows) return;
    const view = (origin && this.#settings.view) || "rows";
    for (const [name, tab] of this.#tabs) tab.ariaPressed = String(name === view);
    if (view === "rows") {
      this.cancel();
      this.#put(this.#grid.element);
      this.#grid.show(rows, origin);
    } else if (view === "chart") {
      this.#put(this.#chart.element);
      void this.#work.start("Drawing…", (controls) => this.#chart.show(rows, this.#settings.chart, controls));
    } else {
      void this.#work.start("Timing each step…", async (controls) => {
        // Timing would fetch all of the rows that were left on the cluster.
        const isTimed = !(rows.isCut && rows.isRemote);
        for (const explain of isTimed ? ["EXPLAIN", "EXPLAIN ANALYZE"] : ["EXPLAIN"]) {
          const plan = await this.#db.query(`${explain} ${origin?.query}`, [], controls);
          controls.signal.throwIfAborted();
          this.#put(drawPlan(String(plan.column(0)[0])));
        }
      });
    }
  }

  /** It has a task of its own, which a live result's updates do not cancel. */
  async #export(): Promise<void> {
    const chosen = EXPORTS.find(({ format }) => format === this.#exports.value);
    const query = this.#origin?.query;
    this.#exports.value = "";
    if (!chosen || !query) return;
    const work = new Work((error) => toast(`Nothing was exported. ${messageOf(error)}`));
    this.element.append(work.element);
    await work.start("Exporting…", async (controls) => {
      const stream = await this.#db.export(query, { format: chosen.format, ...controls });
      const parts: Blob[] = [];
      await stream.pipeTo(new WritableStream({ write: (chunk) => void parts.push(new Blob([chunk])) }));
      download(`result.${chosen.extension}`, new Blob(parts));
    });
    work.element.remove();
  }
}
