/** Draws the text of EXPLAIN as a tree. */

import { element, meter } from "../dom";

interface Step {
  readonly title: string;
  readonly figures: string;
  readonly milliseconds: number | undefined;
  readonly details: string[];
  readonly inputs: Step[];
}

const BRANCH = /^((?:[│ ] {2})*)[├└]─ (.*)$/;
const FIGURES = /^(.*?)(?: {2}\((~?[\d,]+ rows?.*?)(?:, ([\d.]+) ms)?\))?$/;
const INDENT = 3;

function parseStep(line: string): Step {
  const [, title = line, figures = "", time] = FIGURES.exec(line) ?? [];
  return { title, figures, milliseconds: time ? Number(time) : undefined, details: [], inputs: [] };
}

/** Lines at the margin, after the first, are about the whole plan. */
function parse(text: string): { steps: Step[]; remarks: string[] } {
  const [first = "", ...lines] = text.trimEnd().split("\n");
  const steps = [parseStep(first)];
  const path = [...steps];
  const remarks: string[] = [];
  for (const line of lines) {
    const [, indent, title] = BRANCH.exec(line) ?? [];
    if (indent !== undefined && title) {
      const step = parseStep(title);
      path.splice(indent.length / INDENT + 1);
      path.at(-1)?.inputs.push(step);
      path.push(step);
      steps.push(step);
    } else if (/^[│ ]/.test(line)) {
      path.at(-1)?.details.push(line.replace(/^[│ ]+/, ""));
    } else {
      remarks.push(line);
    }
  }
  return { steps, remarks };
}

function drawStep({ title, figures, milliseconds, details, inputs }: Step, total: number): HTMLElement {
  const time =
    milliseconds === undefined ? [] : [meter(milliseconds / total), `${milliseconds.toFixed(2)} ms`.padStart(10)];
  const [, name = "", rest = ""] = /^(\S*(?: [a-z-]+)*? ?(?:join)?)(.*)$/.exec(title) ?? [];
  const card = element(
    "div",
    { className: "step" },
    element("p", { className: "title" }, element("b", {}, name), rest),
    element("p", { className: "figures" }, element("span", {}, figures), ...time),
    ...details.map((detail) => element("p", { className: detail.includes("because") ? "reason" : "detail" }, detail)),
  );
  const below = inputs.length > 0 ? [element("ul", {}, ...inputs.map((input) => drawStep(input, total)))] : [];
  return element("li", {}, card, ...below);
}

export function drawPlan(text: string): HTMLElement {
  const { steps, remarks } = parse(text);
  const total = steps.reduce((sum, { milliseconds = 0 }) => sum + milliseconds, 0);
  return element(
    "div",
    { className: "plan", role: "region", ariaLabel: "Plan", tabIndex: 0 },
    element("ul", {}, drawStep(steps[0] as Step, total)),
    ...remarks.map((remark) => element("p", { className: "hint" }, remark)),
  );
}
