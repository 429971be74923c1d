import { element, failure, select } from "../dom";
import { formatCount } from "../format";
import type { Rows } from "../results/rows";
import type { Controls } from "../work";
import { CHART_KINDS, type ChartChoice, chooseChart, fits, roleOf } from "./choose";
import type { Drawing } from "./draw";
import { groupSeries } from "./reduce";

/** A chart of a result, under the lists that choose its kind and its columns. */
export class Chart {
  readonly #choices = element("div", { className: "choices" });
  readonly #canvas = element("div", { className: "canvas", role: "img" });
  readonly #remark = element("div", { className: "hint" });
  readonly element = element("div", { className: "chart" }, this.#choices, this.#canvas, this.#remark);
  readonly #chosen: (choice: ChartChoice) => void;
  #listed = "";
  #drawing: Drawing | undefined;
  #width = 0;

  constructor(chosen: (choice: ChartChoice) => void) {
    this.#chosen = chosen;
    new ResizeObserver(() => this.#width !== this.#canvas.clientWidth && this.#paint()).observe(this.#canvas);
  }

  async show(rows: Rows, wanted: ChartChoice | undefined, controls: Controls): Promise<void> {
    const choice = wanted && fits(wanted, rows.fields) ? wanted : chooseChart(rows);
    this.#listChoices(rows, choice);
    const indexOf = (name: string | undefined) => rows.fields.findIndex((field) => field.name === name);
    const read = (name: string | undefined) => (name === undefined ? undefined : rows.values(indexOf(name), controls));
    const [{ labeller, prepare }, x = [], y, color] = await Promise.all([
      import("./draw"),
      read(choice.x),
      read(choice.y),
      read(choice.color),
    ]);
    controls.signal.throwIfAborted();
    try {
      const role = (name: string | undefined) => roleOf(rows.fields[indexOf(name)]?.type ?? "");
      const series = groupSeries(color, x.length, labeller(role(choice.color)));
      this.#drawing = prepare(choice, role(choice.x), { x, y, series });
      const cut = rows.isCut ? `This chart covers only the first ${formatCount(rows.count, "row")}. ` : "";
      this.#remark.replaceChildren(cut, this.#drawing.remark ?? "");
    } catch (error) {
      this.#drawing = undefined;
      this.#remark.replaceChildren(failure(error));
    }
    this.#canvas.ariaLabel = `${choice.kind} chart of ${choice.y ?? "rows"} by ${choice.x}`;
    this.#paint();
  }

  #paint(): void {
    this.#width = this.#canvas.clientWidth;
    if (this.#width > 0) this.#canvas.replaceChildren(this.#drawing?.draw(this.#width) ?? "");
  }

  /** The lists are left alone while they are right, since a live result would otherwise close an open one. */
  #listChoices({ fields }: Rows, choice: ChartChoice): void {
    const listed = JSON.stringify([fields, choice]);
    if (listed === this.#listed) return;
    this.#listed = listed;
    const names = fields.map(({ name }) => name);
    const numbers = fields.filter(({ type }) => roleOf(type) === "number").map(({ name }) => name);
    const list = (key: keyof ChartChoice, label: string, options: readonly string[], none?: string) => {
      const choices = options.map<[string, string]>((option) => [option, option]);
      const menu = select(label, none ? [["", none], ...choices] : choices, choice[key] ?? "");
      menu.name = key;
      menu.onchange = () => this.#chosen(suit({ ...choice, [key]: menu.value || undefined }, key));
      return element("label", {}, label, menu);
    };
    // A new kind takes other columns where it cannot draw the old ones.
    const suit = (next: ChartChoice, changed: keyof ChartChoice): ChartChoice => {
      if (changed !== "kind" || next.kind === "bar") return next;
      if (next.kind === "histogram") return { ...next, x: next.y ?? numbers[0] ?? next.x, y: undefined };
      const axes = fields.filter(({ type }) => roleOf(type) !== "label").map(({ name }) => name);
      const x = axes.includes(next.x) ? next.x : (axes.find((name) => name !== next.y) ?? next.x);
      return { ...next, x, y: next.y ?? numbers.find((name) => name !== x) ?? numbers[0] };
    };
    const focused = this.#choices.querySelector<HTMLSelectElement>(":focus")?.name;
    this.#choices.replaceChildren(
      list("kind", "Kind", CHART_KINDS),
      list("x", choice.kind === "bar" ? "By" : "X", names),
      choice.kind === "histogram" ? "" : list("y", choice.kind === "bar" ? "Value" : "Y", numbers, "(rows)"),
      list("color", "Colour", names, "(none)"),
    );
    this.#choices.querySelector<HTMLElement>(`[name="${focused}"]`)?.focus();
  }
}
