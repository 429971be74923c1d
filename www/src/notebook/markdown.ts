/** A notebook as a Markdown file: a fenced block of `sql` or `pipeline` is a cell, and the text between is too. */

import MarkdownIt from "markdown-it";
import type { CellState, Settings } from "../cells/cell";
import { CHART_KINDS } from "../charts/choose";
import { VIEWS } from "../results/viewer";

/** Stands between two text cells. Other Markdown viewers hide it. */
const TEXT_BREAK = "<!-- cell -->";
/** After a fence's language, it says that the block is part of a text cell. */
const EXAMPLE = "example";
const CELL_FENCE = new RegExp(`^(sql|pipeline)(?:\\s+(.*))?$(?<! ${EXAMPLE})`, "i");

// HTML stays text and links to scripts are refused. An image would tell its host that the notebook was opened.
const markdown = new MarkdownIt({ html: false, linkify: false }).disable("image");

export function renderMarkdown(text: string): DocumentFragment {
  const template = document.createElement("template");
  template.innerHTML = markdown.render(text);
  for (const link of template.content.querySelectorAll("a"))
    Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return template.content;
}

/** Settings come from a file, so only those that make sense are kept. */
function readSettings(json: string): Settings {
  try {
    const { live, view, chart } = JSON.parse(json);
    const isChart = CHART_KINDS.includes(chart?.kind) && typeof chart.x === "string";
    return {
      live: live === true || undefined,
      view: Object.hasOwn(VIEWS, view) ? view : undefined,
      chart: isChart ? chart : undefined,
    };
  } catch {
    return {};
  }
}

export function readCells(file: string): CellState[] {
  const lines = file.split(/\r\n?|\n/);
  const cells: CellState[] = [];
  let next = 0;
  const takeText = (end: number) => {
    const text = lines
      .slice(next, end)
      .join("\n")
      .replace(/^\s*\n/, "")
      .trimEnd();
    if (text) cells.push({ kind: "text", text });
  };
  for (const { type, level, map, info, content } of markdown.parse(file, {})) {
    if (!map || level > 0) continue;
    const [, language, settings = ""] = (type === "fence" && CELL_FENCE.exec(info.trim())) || [];
    if (!language && !(type === "paragraph_open" && lines.slice(...map).join("\n") === TEXT_BREAK)) continue;
    takeText(map[0]);
    next = map[1];
    if (!language) continue;
    const kind = language.toLowerCase() as CellState["kind"];
    cells.push({ kind, text: content.replace(/\n$/, ""), settings: readSettings(settings) });
  }
  takeText(lines.length);
  return cells;
}

/** A fence left open would swallow the cells below. */
function closeFence(text: string): string {
  const last = markdown.parse(`${text}\n\nend`, {}).at(-1);
  return last?.type === "fence" ? `${text}\n${last.markup}` : text;
}

/** SQL that a text cell only quotes must not open as a cell, which "Run all" would run. */
function markExamples(text: string): string {
  const lines = text.split("\n");
  for (const { type, level, map, info } of markdown.parse(text, {})) {
    if (map && level === 0 && type === "fence" && CELL_FENCE.test(info.trim())) lines[map[0]] += ` ${EXAMPLE}`;
  }
  return lines.join("\n");
}

export function writeCells(cells: readonly CellState[]): string {
  const blocks = cells.map(({ kind, text, settings = {} }, at) => {
    if (kind === "text")
      return (cells[at - 1]?.kind === "text" ? `${TEXT_BREAK}\n\n` : "") + closeFence(markExamples(text));
    const longestRun = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
    const fence = "`".repeat(longestRun + 1);
    const json = JSON.stringify(settings).replaceAll("`", "\\u0060");
    return `${fence}${kind}${json === "{}" ? "" : ` ${json}`}\n${text}\n${fence}`;
  });
  return `${blocks.join("\n\n")}\n`;
}
