import { BasaltError, type Result, type Statement } from "basaltdb";
import { button, element, failure } from "../dom";
import { Editor } from "../editor/editor";
import { sqlLanguage } from "../editor/languages";
import { formatCount, formatDuration, formatNumber, messageOf } from "../format";
import type { Order } from "../results/grid";
import { drawPlan } from "../results/plan";
import { AS_TEXT, firstRows, heldRows, type Rows, storedRows, type TextRow } from "../results/rows";
import { type Origin, Viewer } from "../results/viewer";
import { type Controls, pause, Work } from "../work";
import { type Cell, type CellState, commandsOf, runButton, type Settings, type Surroundings } from "./cell";

const REPEAT_MILLISECONDS = 200;
/** Each update of a live result is laid out whole in the page. */
const MOST_LIVE_VALUES = 2_000_000;
const BEGINS = /^(BEGIN|START)\b/i;
const STORES: Record<string, string> = {
  row: "row store",
  column: "column store",
  mixed: "several stores",
  remote: "remote cluster",
};

function describe({ count, isCut, engine, isRemote }: Rows): string {
  const source = isRemote && engine === "mixed" ? "remote cluster and local tables" : STORES[engine];
  return `${isCut ? "First " : ""}${formatCount(count, "row")} · ${source}`;
}

function since(start: number): string {
  return formatDuration(performance.now() - start);
}

function offsetOf({ line, column }: Statement, script: string): number {
  const lines = script.split("\n", line);
  return [...lines.slice(0, -1), [...(lines.at(-1) ?? "")].slice(0, column - 1).join("")].join("\n").length;
}

/** Runs its statements in order, and shows what the last one gives. */
export class SqlCell implements Cell {
  readonly element = element("section", { className: "cell", ariaLabel: "SQL cell" });
  readonly #surroundings: Surroundings;
  readonly #settings: Settings;
  readonly #editor: Editor;
  readonly #viewer: Viewer;
  readonly #work = new Work((error) => this.#showFailure(error));
  readonly #fetchRest = element("button", { type: "button", hidden: true }, "Fetch the rest");
  /** The text that is running, and where in it the current statement starts, unless that is wrapped in other SQL. */
  #running: { script: string; offset: number } | undefined;

  constructor({ text, settings }: CellState, surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.#settings = { ...settings };
    this.#editor = new Editor(text, sqlLanguage(surroundings.catalog), commandsOf(this, surroundings));
    this.#viewer = new Viewer(surroundings.db, this.#settings, surroundings.edited);
    const tools = [runButton(this), this.#liveToggle(), this.#fetchRest, this.#work.element, this.#viewer.tools];
    this.element.append(this.#editor.element, element("div", { className: "toolbar" }, ...tools), this.#viewer.element);
  }

  get state(): CellState {
    return { kind: "sql", text: this.#editor.text, settings: this.#settings };
  }

  run(): Promise<boolean> {
    const { db } = this.#surroundings;
    const script = this.#editor.text;
    this.#editor.clearMistake();
    this.#fetchRest.hidden = true;
    return this.#work.start("Running…", async (controls) => {
      this.#running = { script, offset: 0 };
      const statements = await db.statements(script);
      const last = statements.at(-1);
      const writes = last?.kind === "query" ? statements.slice(0, -1) : statements;
      for (let runs = 1; ; runs++) {
        const start = performance.now();
        const result = await this.#write(writes, script, controls);
        controls.signal.throwIfAborted();
        if (last?.kind === "query") {
          this.#running = { script, offset: offsetOf(last, script) };
          return this.#query(last.text, undefined, start, controls);
        }
        const summary = `${this.#showEffect(result, last)} · ${since(start)}`;
        if (!this.#settings.live || last?.kind !== "other") return this.#work.say(summary);
        this.#work.keepGoing(`Run ${runs} · ${summary}`);
        await pause(controls.signal, REPEAT_MILLISECONDS);
      }
    });
  }

  cancel(): void {
    this.#work.cancel();
    this.#viewer.cancel();
  }

  focus(): void {
    this.#editor.focus();
  }

  destroy(): void {
    this.#work.cancel();
    this.#viewer.replace();
    this.#editor.destroy();
  }

  /** A transaction ends with its cell. Left open, it would take in every later write, and a reload would lose them. */
  async #write(statements: Statement[], script: string, controls: Controls): Promise<Result<TextRow> | undefined> {
    const { db, catalog } = this.#surroundings;
    let result: Result<TextRow> | undefined;
    let [hasBegun, wasLeftOpen] = [false, false];
    try {
      for (const statement of statements) {
        controls.signal.throwIfAborted();
        this.#running = { script, offset: offsetOf(statement, script) };
        hasBegun ||= BEGINS.test(statement.text);
        result = await db.query<TextRow>(statement.text, [], { ...AS_TEXT, ...controls });
      }
    } finally {
      if (hasBegun) wasLeftOpen = await db.query("ROLLBACK").then(Boolean, () => false);
      if (statements.length > 0) void catalog.refresh();
    }
    if (wasLeftOpen) throw new Error("The cell ends inside a transaction, which was rolled back. End it with COMMIT.");
    return result;
  }

  #liveToggle(): HTMLElement {
    const title = "Keep a query's result current as tables change, or repeat a write five times a second";
    const toggle = button("Live", () => {
      this.#settings.live = !this.#settings.live || undefined;
      toggle.ariaPressed = String(this.#settings.live === true);
      this.#surroundings.edited();
      if (this.#settings.live) void this.run();
      else this.#work.cancel();
    });
    return Object.assign(toggle, { title, className: "live", ariaPressed: String(this.#settings.live === true) });
  }

  #showEffect(result: Result<TextRow> | undefined, statement: Statement | undefined): string {
    if (result && statement?.kind === "explain") {
      this.#viewer.replace(drawPlan(result.rows[0]?.[0] ?? ""));
      return "Plan";
    }
    if (result?.fields.length) this.#viewer.show(heldRows(result, result.rows));
    else this.#viewer.replace();
    if (result?.affectedRows) return `${formatCount(result.affectedRows, "row")} written · ${STORES[result.engine]}`;
    return result?.fields.length ? formatCount(result.rowCount, "row") : "Done";
  }

  /** Sorting runs the query again, so that the engine's own order serves any type and any number of rows. */
  async #query(text: string, order: Order | undefined, start: number, controls: Controls): Promise<void> {
    const { db, catalog } = this.#surroundings;
    const query = order ? `FROM (${text}\n) ORDER BY ${order.column + 1} ${order.isDescending ? "DESC" : ""}` : text;
    const origin: Origin = {
      query,
      order,
      sort: (order) => {
        this.#fetchRest.hidden = true;
        this.#running = undefined;
        void this.#work.start("Sorting…", (controls) => this.#query(text, order, performance.now(), controls));
      },
    };
    if (this.#settings.live) return this.#follow(origin, controls);

    const held = await firstRows(db, query, controls);
    const took = since(start);
    const first = { ...held, isRemote: await catalog.clusters.isReadBy(query, held.engine, controls) };
    controls.signal.throwIfAborted();
    this.#viewer.show(first, origin);
    this.#work.say(`${describe(first)} · ${took}`);
    // A query may have given a row table its column copy.
    if (!first.isCut) return void catalog.refresh();
    if (!first.isRemote) return this.#readRest(first, origin, controls);
    // The rest may be a whole lake, so it comes only when it is asked for.
    this.#fetchRest.onclick = () =>
      this.#work.start("Fetching…", (controls) => this.#readRest(first, origin, controls));
    this.#fetchRest.hidden = false;
  }

  async #readRest(first: Rows, origin: Origin, controls: Controls): Promise<void> {
    const again = performance.now();
    this.#fetchRest.hidden = true;
    this.#work.say(`${describe(first)} · reading the rest…`);
    this.#running = undefined;
    try {
      const all = await storedRows(this.#surroundings.db, origin.query, first, controls);
      if (controls.signal.aborted) all.release();
      controls.signal.throwIfAborted();
      this.#viewer.show(all, origin);
      this.#work.say(`${describe(all)} · ${since(again)}`);
    } catch (error) {
      if (!(error instanceof BasaltError && error.code === "OUT_OF_MEMORY")) throw error;
      this.#work.say(`${describe(first)} · the rest do not fit. ${messageOf(error)}`);
    }
  }

  /** Draws at most once a frame, however quickly commits come. */
  async #follow(origin: Origin, { signal }: Controls): Promise<void> {
    let [updates, frame] = [0, 0];
    let fail: (error: unknown) => void = () => {};
    const failed = new Promise<never>((_, reject) => {
      fail = reject;
    });
    const receive = (result: Result<TextRow>) => {
      if (result.rowCount * result.fields.length > MOST_LIVE_VALUES) {
        const most = formatNumber(MOST_LIVE_VALUES);
        return fail(new Error(`A live result holds at most ${most} values. Add a LIMIT, or turn Live off.`));
      }
      updates++;
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(async () => {
        const method = (await subscription).incremental ? "maintained" : "run again on each change";
        if (signal.aborted) return;
        const rows = heldRows(result, result.rows);
        this.#viewer.show(rows, origin);
        this.#work.keepGoing(`${formatCount(rows.count, "row")} · ${method} · update ${updates}`);
      });
    };
    const subscription = this.#surroundings.db.live(origin.query, [], receive, { ...AS_TEXT, signal, onError: fail });
    await Promise.all([subscription, failed, pause(signal)]);
  }

  #showFailure(error: unknown): void {
    const { script, offset = 0 } = this.#running ?? {};
    // A position means nothing once the text has been edited.
    const position = error instanceof BasaltError && script === this.#editor.text ? error.position : undefined;
    this.#work.say(position === undefined ? "Failed" : `Failed at ${this.#editor.markMistake(offset + position)}`);
    this.#viewer.replace(failure(error));
  }
}
