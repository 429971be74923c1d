/** A column at a glance: its NULLs, its distinct values, and a histogram or its commonest values. */

import { type Database, type Field, type Fragment, sql } from "basaltdb";
import { roleOf } from "../charts/choose";
import { element, meter } from "../dom";
import { formatCount, formatNumber, formatValue } from "../format";
import { nameOf, type Table } from "./catalog";

const BINS = 24;
const COMMONEST = 6;

interface Summary {
  rows: number;
  filled: number;
  distinct: number;
}

export async function profileColumn(db: Database, table: Table, field: Field, signal: AbortSignal) {
  const ask = async <R>(query: Fragment) => (await db.query<R>(query, [], { signal })).rows;
  const values = sql`(SELECT ${sql.id(field.name)} AS v FROM ${nameOf(table)})`;
  const [{ rows, filled, distinct }] = (await ask<Summary>(
    sql`SELECT count(*) AS rows, count(v) AS filled, count(DISTINCT v) AS "distinct" FROM ${values}`,
  )) as [Summary];
  const facts = `${formatNumber(distinct)} distinct · ${formatCount(rows - filled, "null")}`;
  const parts: HTMLElement[] = [element("p", { className: "facts" }, facts)];
  const role = roleOf(field.type);

  if (role === "label" || distinct <= COMMONEST) {
    const commonest = await ask<{ value: string; n: number }>(sql`
      SELECT v::VARCHAR AS value, count(*) AS n FROM ${values} WHERE v IS NOT NULL
      GROUP BY v ORDER BY n DESC, v LIMIT ${COMMONEST}`);
    const lines = commonest.map(({ value, n }) => {
      const label = element("span", { title: formatValue(value) }, formatValue(value));
      return element("li", {}, meter(n / filled), label, element("small", {}, formatNumber(n)));
    });
    return [...parts, element("ul", { ariaLabel: "Commonest values" }, ...lines)];
  }

  const position = role === "time" ? sql`epoch(v)` : sql`v::DOUBLE`;
  const bins = await ask<{ bin: number; n: number; low: string; high: string }>(sql`
    WITH finite AS (SELECT v, ${position} AS x FROM ${values} WHERE isfinite(${position})),
         bounds AS (SELECT min(x) AS low, nullif(max(x) - min(x), 0) AS span FROM finite)
    SELECT least(floor(coalesce((x - low) / span, 0) * ${BINS}), ${BINS - 1})::INTEGER AS bin, count(*) AS n,
           min(v)::VARCHAR AS low, max(v)::VARCHAR AS high
    FROM finite, bounds GROUP BY bin ORDER BY bin`);
  const tallest = Math.max(...bins.map(({ n }) => n));
  const bars = bins.map(({ bin, n, low, high }) => {
    const bar = element("span", { title: `${low} to ${high}: ${formatCount(n, "row")}` });
    Object.assign(bar.style, { gridColumn: bin + 1, height: `${(100 * n) / tallest}%` });
    return bar;
  });
  const histogram = element("div", { className: "histogram", role: "img", ariaLabel: "Histogram" }, ...bars);
  histogram.style.setProperty("--bins", String(BINS));
  const ends = [bins[0]?.low, bins.at(-1)?.high].map((end = "") => element("small", { title: end }, end));
  return [...parts, histogram, element("p", { className: "ends" }, ...ends)];
}
