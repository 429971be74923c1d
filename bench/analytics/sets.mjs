/**
 * Sets of analytic queries over generated tables. `groupby` and `join` are the questions of the H2O db-benchmark, on
 * data of its shape. Each query names the numbers of its answer that are summed to check it.
 */

import { dashboard } from "./dashboard.mjs";
import { create, draw, fraction, label, skewed, stored, whole } from "./generate.mjs";
import { ARRIVALS, ticks } from "./ticks.mjs";

function groupby(rows) {
  const many = Math.ceil(rows / 100);
  const columns = [
    `${label(draw(1, 100), 3)} AS id1, ${label(draw(2, 100), 3)} AS id2, ${label(draw(3, many), 10)} AS id3`,
    `${whole(4, 100)} AS id4, ${whole(5, 100)} AS id5, ${whole(6, many)} AS id6`,
    `${whole(7, 5)} AS v1, ${whole(8, 15)} AS v2, ${fraction(9)} AS v3`,
  ];
  const ranked = "SELECT id6, v3, row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) AS place FROM x";
  return {
    setup: [create("x", rows, columns)],
    queries: [
      ["sum by id1", "SELECT id1, sum(v1) AS v1 FROM x GROUP BY id1", ["v1 * ascii(right(id1, 1))"]],
      ["sum by id1, id2", "SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY id1, id2", ["v1 * ascii(right(id2, 1))"]],
      ["sum, mean by id3", "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY id3", ["v1 * v3"]],
      ["means by id4", "SELECT id4, avg(v1) AS a, avg(v2) AS b, avg(v3) AS c FROM x GROUP BY id4", ["id4 * a * b * c"]],
      [
        "sums by id6",
        "SELECT id6, sum(v1) AS a, sum(v2) AS b, sum(v3) AS c FROM x GROUP BY id6",
        ["id6 * (a + b + c)"],
      ],
      [
        "median, sd by id4, id5",
        "SELECT id4, id5, median(v3) AS middle, stddev(v3) AS spread FROM x GROUP BY id4, id5",
        ["id4 * middle", "id5 * spread"],
      ],
      ["range by id3", "SELECT id3, max(v1) - min(v2) AS width FROM x GROUP BY id3", ["width"]],
      ["top 2 by id6", `SELECT id6, v3 FROM (${ranked} WHERE v3 IS NOT NULL) WHERE place <= 2`, ["id6 * v3"]],
      ["r2 by id2, id4", "SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM x GROUP BY id2, id4", ["id4 * r2"]],
      [
        "sum, count by 6 keys",
        "SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n FROM x GROUP BY id1, id2, id3, id4, id5, id6",
        ["id6 * v3", "n"],
      ],
    ],
  };
}

function join(rows) {
  const [few, some] = [Math.max(10, rows / 1e6), Math.max(100, rows / 1e3)];
  // Each key once, in a scattered order. A tenth of them have no partner on the other side.
  const each = (count, stride, shift) => `((i * ${stride}) % ${count} + 1 + ${Math.floor(count * shift)})::INTEGER`;
  const keyed = (keys, value) => [
    ...keys.map((key, at) => `${key} AS id${at + 1}`),
    ...keys.map((key, at) => `'id' || ${key}::VARCHAR AS id${at + 4}`),
    value,
  ];
  const medium = "medium.id1 AS medium_id1, medium.id4 AS medium_id4";
  const big = "big.id1 AS big_id1, big.id2 AS big_id2, big.id4 AS big_id4, big.id5 AS big_id5, big.id6 AS big_id6";
  const sums = ["v1", "v1 * v2", "length(id6)"];
  return {
    setup: [
      create("x", rows, keyed([whole(1, few), whole(2, some), each(rows, 7368787, 0)], `${fraction(3)} AS v1`)),
      create("small", few, keyed([each(few, 7, 0.1)], `${fraction(4)} AS v2`)),
      create("medium", some, keyed([whole(5, few), each(some, 7919, 0.1)], `${fraction(6)} AS v2`)),
      create("big", rows, keyed([whole(7, few), whole(8, some), each(rows, 2750159, 0.1)], `${fraction(9)} AS v2`)),
    ],
    queries: [
      ["small, on an integer", "SELECT x.*, small.id4 AS small_id4, v2 FROM x JOIN small USING (id1)", sums],
      ["medium, on an integer", `SELECT x.*, ${medium}, medium.id5 AS m5, v2 FROM x JOIN medium USING (id2)`, sums],
      ["medium, outer", `SELECT x.*, ${medium}, medium.id5 AS m5, v2 FROM x LEFT JOIN medium USING (id2)`, sums],
      ["medium, on text", `SELECT x.*, ${medium}, medium.id2 AS m2, v2 FROM x JOIN medium USING (id5)`, sums],
      ["big, on an integer", `SELECT x.*, ${big}, v2 FROM x JOIN big USING (id3)`, sums],
    ],
  };
}

function events(rows) {
  const visitors = Math.ceil(rows / 20);
  const columns = [
    `i AS id, ${skewed(1, visitors)} AS visitor, TIMESTAMP '2026-01-01' + to_seconds(${draw(3, 30_000_000)}) AS ts`,
    `'Country ' || ${skewed(4, 200)}::VARCHAR AS country`,
    `'https://shop.example/' || ${draw(6, 40)}::VARCHAR || '/item?id=' || ${draw(7, rows)}::VARCHAR AS url`,
    `CASE WHEN ${draw(8, 10)} > 1 THEN ${whole(9, 5000)} END AS amount`,
  ];
  const over = (call, window) => `SELECT id, ${call} OVER (${window}) AS v FROM events`;
  const byVisitor = "PARTITION BY visitor ORDER BY ts, id";
  const weighted = ["(id % 7) * v::DOUBLE"];
  const counted = (key) => `SELECT ${key} AS k, count(*) AS n FROM events GROUP BY k`;
  return {
    setup: [create("events", rows, columns)],
    queries: [
      ["running sum", over("sum(amount)", byVisitor), weighted],
      ["lag", over("amount - lag(amount)", byVisitor), weighted],
      ["rank", over("rank()", "PARTITION BY country ORDER BY amount DESC"), weighted],
      ["moving mean", over("avg(amount)", "ORDER BY id ROWS 99 PRECEDING"), weighted],
      ["moving maximum", over("max(amount)", "PARTITION BY country ORDER BY ts, id ROWS 999 PRECEDING"), weighted],
      ["share of group", over("amount / sum(amount)", "PARTITION BY country"), weighted],
      ["search", "SELECT country, count(*) AS n FROM events WHERE url LIKE '%/17/%99%' GROUP BY country", ["n * n"]],
      ["split", counted("split_part(url, '/', 4)"), ["n * length(k)"]],
      ["regular expression", counted("regexp_extract(url, 'id=(\\d\\d)', 1)"), ["n * length(k)"]],
      ["concatenate", "SELECT id, upper(country) || ':' || substring(url, 22) AS k FROM events", ["length(k)"]],
      ["distinct integers", "SELECT count(DISTINCT visitor) AS n FROM events", ["n"]],
      ["distinct text", "SELECT count(DISTINCT url) AS n FROM events", ["n"]],
      ["distinct by group", "SELECT country, count(DISTINCT visitor) AS n FROM events GROUP BY country", ["n * n"]],
    ],
  };
}

const allStored = (make) => (rows) => {
  const { setup, queries } = make(rows);
  return { setup, queries: queries.map(([id, sql, numbers]) => ({ id, ...stored(sql, numbers) })) };
};

/** `make(rows)` gives `{ setup, queries }`; the `statements` job says what a query is. */
export const SETS = {
  groupby: { title: "H2O group-by", make: allStored(groupby) },
  join: { title: "H2O join", make: allStored(join) },
  events: { title: "Windows, strings and distinct counts", make: allStored(events) },
  ticks: { title: "Time series in order", make: (rows) => ticks(rows, ARRIVALS.ordered) },
  late: { title: "Time series with late rows", make: (rows) => ticks(rows, ARRIVALS.late) },
  shuffled: { title: "Shuffled time series", make: (rows) => ticks(rows, ARRIVALS.shuffled) },
  dashboard: { title: "Dashboard queries", make: (rows) => dashboard(rows, (at) => at % 3 !== 2) },
  unseen: { title: "Dashboard queries kept from profiling", make: (rows) => dashboard(rows, (at) => at % 3 === 2) },
};
