/** The only module that uses Observable Plot, which is fetched for the first chart. */

import * as Plot from "@observablehq/plot";
import type { ChartChoice, Role } from "./choose";
import { type Data, type Mark, type Reduced, reduceBars, reduceHistogram, reduceLine, reduceScatter } from "./reduce";

const HEIGHT = 300;
const BAR_HEIGHT = 24;
const LONGEST_LABEL = 28;

export interface Drawing {
  readonly remark?: string;
  draw(width: number): Element;
}

function shorten(label: string): string {
  return label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL - 1)}…` : label;
}

function timeLabel(milliseconds: string | number): string {
  return new Date(milliseconds).toJSON()?.replace(/(T00:00:00)?(\.000)?Z$/, "") ?? "";
}

export function labeller(role: Role): (value: string | number) => string {
  return role === "time" ? timeLabel : String;
}

function formatTick(value: number): string {
  const notation = Math.abs(value) >= 100_000 ? "compact" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 6 });
}

export function prepare({ kind, x, y, color }: ChartChoice, xRole: Role, data: Data): Drawing {
  const paint = color === undefined ? "var(--accent)" : "series";
  const finish = ({ remark }: Reduced, options: Plot.PlotOptions): Drawing => ({
    remark,
    draw: (width) =>
      Plot.plot({
        width,
        height: HEIGHT,
        marginLeft: 56,
        marginTop: 28,
        marginBottom: 40,
        style: { fontSize: "11px" },
        color: color === undefined ? undefined : { type: "categorical", legend: true, label: color },
        ...options,
      }),
  });
  const measure = (label = "rows") => ({ label, grid: true, tickFormat: formatTick });

  if (kind === "bar") {
    const bars = reduceBars(data, labeller(xRole));
    const domain = [...new Set(bars.marks.map((mark) => `${mark.x}`))];
    return finish(bars, {
      height: 70 + BAR_HEIGHT * domain.length,
      marginLeft: 20 + 7 * Math.max(x.length, ...domain.map((label) => shorten(label).length)),
      y: { label: x, labelAnchor: "top", domain, tickFormat: shorten, tickSize: 0 },
      x: measure(bars.isSummed ? `sum of ${y}` : y),
      marks: [Plot.barX(bars.marks, { y: "x", x: "y", fill: paint, tip: true }), Plot.ruleX([0])],
    });
  }

  if (xRole === "label") throw new Error(`This chart needs numbers or times along x, and ${x} has neither.`);
  // Whole numbers along x are often years, which take no comma.
  const tickFormat = (value: number) => (Math.abs(value) < 10_000 ? String(value) : formatTick(value));
  const along: Plot.ScaleOptions = xRole === "time" ? { label: x, type: "utc" } : { label: x, tickFormat };
  if (kind === "histogram") {
    const bins = reduceHistogram(data);
    const bars = Plot.rectY(bins.marks, { x1: "x", x2: "end", y: "y", fill: paint, insetLeft: 1, tip: true });
    return finish(bins, { x: along, y: measure(), marks: [bars, Plot.ruleY([0])] });
  }

  if (y === undefined) throw new Error("Choose a column of numbers for y.");
  const reduced = kind === "scatter" ? reduceScatter(data) : reduceLine(data);
  const points: Mark[] = reduced.marks;
  const at = { x: "x", y: "y", stroke: paint };
  const marks: Plot.Markish[] =
    kind === "scatter"
      ? [Plot.dot(points, { ...at, r: points.length > 1000 ? 1.5 : 3, strokeOpacity: 0.7, tip: true })]
      : [Plot.line(points, { ...at, tip: "x", marker: points.length <= 100 ? "dot" : undefined })];
  if (kind === "area") marks.unshift(Plot.areaY(points, { x: "x", y1: 0, y2: "y", fill: paint, fillOpacity: 0.25 }));
  return finish(reduced, { x: along, y: { ...measure(y), nice: true }, marks });
}
