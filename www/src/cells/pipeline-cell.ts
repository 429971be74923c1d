import type { Database, PipelineInput, PipelineOptions, StationMetrics } from "basaltdb";
import { element, failure, meter } from "../dom";
import { Editor } from "../editor/editor";
import { PIPELINE } from "../editor/languages";
import { formatCount, formatDuration, formatNumber } from "../format";
import { Work } from "../work";
import { type Cell, type CellState, commandsOf, runButton, type Surroundings } from "./cell";

export const PIPELINE_TEMPLATE = `{
  "input": { "url": "https://example.com/access.log" },
  "filters": [{ "grok": "%{COMBINEDAPACHELOG}" }],
  "output": { "table": "requests" }
}`;
const REFRESH_MILLISECONDS = 200;
const COUNTS = ["workers", "in", "out", "dropped", "failed", "queuedRows"] as const;
const HEADINGS = ["Station", "Workers", "In", "Out", "Dropped", "Failed", "Queued", "Stalled", "Busy"];

async function* linesOf(db: Database, query: string): AsyncIterable<Uint8Array> {
  for await (const batch of db.stream(query, [], { asText: true })) {
    yield new TextEncoder().encode(`${batch.column(0).join("\n")}\n`);
  }
}

/** JSON cannot hold a URL or a stream, so `url` and `query` stand for those. */
function toInput(db: Database, input: unknown): PipelineInput {
  const { url, query, ...rest } = Object(input) as { url?: string; query?: string };
  if (url !== undefined) return { ...rest, source: new URL(url, location.href) };
  return query === undefined ? (input as PipelineInput) : { ...rest, source: linesOf(db, query) };
}

function drawStations(stations: readonly StationMetrics[]): HTMLElement {
  const busiest = Math.max(...stations.map(({ busyMs }) => busyMs));
  const rows = stations.map((station) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, station.station),
      ...COUNTS.map((count) => element("td", {}, formatNumber(station[count]))),
      element("td", {}, formatDuration(station.stalledMs)),
      element("td", {}, formatDuration(station.busyMs), meter(station.busyMs / busiest)),
    ),
  );
  const headings = element("tr", {}, ...HEADINGS.map((heading) => element("th", { scope: "col" }, heading)));
  return element("table", { className: "stations", ariaLabel: "Stations" }, headings, ...rows);
}

/** The options of `db.pipeline` as JSON, above the figures of its stations. */
export class PipelineCell implements Cell {
  readonly element = element("section", { className: "cell", ariaLabel: "Pipeline cell" });
  readonly #content = element("div", { className: "content" });
  readonly #surroundings: Surroundings;
  readonly #editor: Editor;
  readonly #work = new Work((error) => {
    this.#work.say("Failed");
    this.#content.prepend(failure(error));
  });

  constructor({ text }: CellState, surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.#editor = new Editor(text, PIPELINE, commandsOf(this, surroundings));
    const toolbar = element("div", { className: "toolbar" }, runButton(this), this.#work.element);
    this.element.append(this.#editor.element, toolbar, element("div", { className: "output" }, this.#content));
  }

  get state(): CellState {
    return { kind: "pipeline", text: this.#editor.text };
  }

  /** Stopping it keeps what has been read. */
  run(): Promise<boolean> {
    const { db, catalog } = this.#surroundings;
    return this.#work.start("Starting…", async ({ signal }) => {
      this.#content.replaceChildren();
      const options = JSON.parse(this.#editor.text) as PipelineOptions;
      const input = [options.input].flat().map((each) => toInput(db, each));
      const start = performance.now();
      const pipeline = db.pipeline({ ...options, input });
      signal.addEventListener("abort", () => pipeline.stop().catch(() => {}));
      const timer = setInterval(() => {
        const stations = pipeline.metrics();
        if (signal.aborted || stations.length === 0) return;
        this.#content.replaceChildren(drawStations(stations));
        // The cells below may read its table once that has rows.
        if (stations.at(-1)?.out) this.#work.keepGoing(`Running for ${formatDuration(performance.now() - start)}`);
      }, REFRESH_MILLISECONDS);
      const { rows, failed } = await pipeline.done.finally(() => {
        clearInterval(timer);
        void catalog.refresh();
      });
      signal.throwIfAborted();
      this.#content.replaceChildren(drawStations(pipeline.metrics()));
      const duration = formatDuration(performance.now() - start);
      this.#work.say(`${formatCount(rows, "row")} written · ${formatNumber(failed)} failed · ${duration}`);
    });
  }

  cancel(): void {
    this.#work.cancel();
  }

  focus(): void {
    this.#editor.focus();
  }

  destroy(): void {
    this.cancel();
    this.#editor.destroy();
  }
}
