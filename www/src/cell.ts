import type { Database } from "basaltdb";
import { type Statement, splitStatements } from "./dialect";
import { button, element, showProgress } from "./dom";
import { Editor } from "./editor";
import { CellError, type Controls, execute, explain, type Outcome, planOf } from "./execute";
import { formatCount, formatDuration, messageOf } from "./format";
import { createGrid } from "./grid";

const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl Enter";

export interface CellEvents {
  /** A statement that may have changed the tables has run. */
  changedTables(): void;
  advance(cell: Cell): void;
  remove(cell: Cell): void;
}

type View = "Rows" | "Plan" | "Profile";

const VIEW_HINTS: Record<View, string> = {
  Rows: "The query's result",
  Plan: "How Basalt runs the query",
  Profile: "Run the query again, with rows and time for each step",
};

/** One editor with its output. It does one piece of work at a time: new work cancels the old. */
export class Cell {
  readonly element: HTMLElement;
  readonly editor: Editor;
  readonly #db: Database;
  readonly #events: CellEvents;
  readonly #cancel = button("Cancel", () => this.cancel(), { hidden: true, title: "Escape" });
  readonly #status = element("span", { className: "status", role: "status" });
  readonly #progress = element("progress", { hidden: true, ariaLabel: "Query progress" });
  readonly #views = element("div", { className: "views", role: "group", ariaLabel: "View" });
  readonly #output = element("div", { className: "output" });
  #work: AbortController | undefined;

  constructor(db: Database, text: string, events: CellEvents) {
    this.#db = db;
    this.#events = events;
    this.editor = new Editor(text, {
      run: () => this.run(),
      runAndAdvance: () => {
        this.run();
        events.advance(this);
      },
      cancel: () => this.cancel(),
    });
    const run = button("Run", () => this.run(), { className: "primary" });
    run.append(element("kbd", { ariaHidden: "true" }, RUN_KEYS));
    const remove = button("Delete", () => events.remove(this), { className: "quiet" });
    const toolbar = element("div", { className: "toolbar" }, run, this.#cancel, this.#status, this.#views, remove);
    const parts = [this.editor.element, toolbar, this.#progress, this.#output];
    this.element = element("section", { className: "cell", ariaLabel: "SQL cell" }, ...parts);
  }

  /** Runs the statements in order, and shows what the last one gives. */
  run(): void {
    const script = this.editor.text;
    const statements = splitStatements(script);
    const last = statements.at(-1);
    if (!last) return;
    this.#views.replaceChildren();
    void this.#perform(script, async (controls) => {
      const start = performance.now();
      try {
        for (const statement of statements.slice(0, -1)) await execute(this.#db, statement, controls);
        const outcome = await execute(this.#db, last, controls);
        const summary = `${summarize(outcome, last)} · ${formatDuration(performance.now() - start)}`;
        return () => this.#showOutcome(script, last, outcome, summary);
      } finally {
        if (statements.some(({ kind }) => kind !== "query")) this.#events.changedTables();
      }
    });
  }

  cancel(): void {
    this.#work?.abort();
  }

  destroy(): void {
    this.cancel();
    this.editor.destroy();
    this.element.remove();
  }

  /** `work` gives a function that shows its result, which is called unless newer work has begun. */
  async #perform(script: string, work: (controls: Controls) => Promise<() => void>): Promise<void> {
    this.cancel();
    const controller = new AbortController();
    this.#work = controller;
    this.editor.clearMistake();
    this.#setBusy(true);
    const show = await work({
      signal: controller.signal,
      onProgress: ({ fraction }) => showProgress(this.#progress, fraction),
    }).catch((error: unknown) => () => {
      if (controller.signal.aborted) this.#show("Cancelled");
      else this.#showError(script, error);
    });
    if (this.#work !== controller) return;
    this.#work = undefined;
    this.#setBusy(false);
    show();
  }

  #setBusy(busy: boolean): void {
    if (!busy && document.activeElement === this.#cancel) this.editor.focus();
    this.element.ariaBusy = String(busy);
    this.#cancel.hidden = !busy;
    this.#progress.hidden = !busy;
    showProgress(this.#progress, undefined);
    if (busy) this.#status.textContent = "Running…";
  }

  #show(status: string, ...output: HTMLElement[]): void {
    this.#status.textContent = status;
    this.#output.replaceChildren(...output);
  }

  #showError(script: string, error: unknown): void {
    // A position means nothing once the text has been edited.
    const position = error instanceof CellError && script === this.editor.text ? error.position : undefined;
    const status = position === undefined ? "Failed" : `Failed at ${this.editor.markMistake(position)}`;
    this.#show(status, element("p", { className: "error", role: "alert" }, messageOf(error)));
  }

  #showOutcome(script: string, statement: Statement, outcome: Outcome, summary: string): void {
    if (statement.kind === "explain") {
      this.#show(summary, planElement(planOf(outcome)));
      return;
    }
    const grid = outcome.fields.length > 0 ? [createGrid(outcome)] : [];
    this.#show(summary, ...grid);
    if (statement.kind !== "query") return;

    const select = (view: View) => {
      for (const choice of this.#views.children) choice.ariaPressed = String(choice.textContent === view);
      void this.#perform(script, async (controls) => {
        if (view === "Rows") return () => this.#show(summary, ...grid);
        const plan = await explain(this.#db, statement, view === "Profile", controls);
        return () => this.#show(summary, planElement(plan));
      });
    };
    const choices = (Object.keys(VIEW_HINTS) as View[]).map((view) =>
      button(view, () => select(view), { title: VIEW_HINTS[view], ariaPressed: String(view === "Rows") }),
    );
    this.#views.replaceChildren(...choices);
  }
}

function planElement(plan: string): HTMLElement {
  return element("pre", { className: "plan", role: "region", ariaLabel: "Plan", tabIndex: 0 }, plan);
}

function summarize({ fields, rows, truncated, affectedRows }: Outcome, { kind }: Statement): string {
  if (kind === "explain") return "Plan";
  if (affectedRows > 0) return `${formatCount(affectedRows, "row")} written`;
  if (kind === "other" && fields.length === 0) return "Done";
  return `${truncated ? "First " : ""}${formatCount(rows.length, "row")}`;
}
