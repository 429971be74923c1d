/**
 * Time series: ticks of 200 unevenly used symbols, in bursts with gaps between them, and a tenth as many quotes.
 * Each query is written with Basalt's clauses, and for DuckDB as its documentation advises.
 */

import { draw, label, skewed, stored } from "./generate.mjs";

const START = 1_709_546_400_000_000;
/** Ten million ticks take four hours. */
const MICROS_PER_TICK = 1152;
const BURSTS = 40;
const GAP_SHARE = 0.25;

/** Where each row is put among the others. */
export const ARRIVALS = {
  ordered: "",
  late: `ORDER BY i + ${draw(7, 500)} + CASE WHEN ${draw(8, 100)} = 1 THEN ${draw(9, 100_000)} ELSE 0 END, i`,
  shuffled: `ORDER BY ${draw(7, 1_000_000_000)}, i`,
};

/** No two rows have the same time, so that both engines must choose the same ones. */
function create(name, rows, micros, columns, arrival) {
  const burst = Math.ceil(rows / BURSTS);
  const gaps = `i // ${burst} * ${Math.round(burst * micros * GAP_SHARE)}`;
  const time = `make_timestamp(${START} + i * ${micros} + ${draw(1, micros)} + ${gaps})`;
  const rest = `${label(skewed(2, 200), 3)} AS symbol, ${columns}`;
  return `CREATE TABLE ${name} AS SELECT ${time} AS ts, ${rest} FROM range(${rows}) AS numbers(i) ${arrival}`;
}

const buckets = (width, keys, values) =>
  `SELECT time_bucket(INTERVAL ${width}, ts) AS ts, ${keys}${values} FROM ticks GROUP BY ALL`;

const withGrid = (width, keys, rest) =>
  `WITH sampled AS MATERIALIZED (${buckets(width, keys, "avg(price) AS price")}),
   grid AS (SELECT unnest(generate_series(min(ts), max(ts), INTERVAL ${width})) AS ts FROM sampled) ${rest}`;

const previous = (partition) => `last_value(price IGNORE NULLS) OVER (${partition}ORDER BY ts) AS price`;
const TIME = `(epoch_us(ts) - ${START}) % 1000003`;
const SYMBOL = "ascii(right(symbol, 1))";

const QUERIES = [
  [
    "1 ms, FILL(NULL)",
    "SELECT ts, avg(price) AS price FROM ticks SAMPLE BY 1T FILL(NULL)",
    withGrid("1 MILLISECOND", "", "SELECT ts, price FROM grid LEFT JOIN sampled USING (ts) ORDER BY ts"),
    [TIME, `${TIME} * price`],
  ],
  [
    "1 s, FILL(PREV)",
    "SELECT ts, avg(price) AS price FROM ticks SAMPLE BY 1s FILL(PREV)",
    withGrid("1 SECOND", "", `SELECT ts, ${previous("")} FROM grid LEFT JOIN sampled USING (ts) ORDER BY ts`),
    [`${TIME} * price`],
  ],
  [
    "one-minute candles",
    `SELECT ts, first(price) AS open, max(price) AS high, min(price) AS low, last(price) AS close, sum(size) AS volume
     FROM ticks SAMPLE BY 1m`,
    `${buckets(
      "1 MINUTE",
      "",
      `arg_min(price, ticks.ts) AS open, max(price) AS high, min(price) AS low, arg_max(price, ticks.ts) AS close,
       sum(size) AS volume`,
    )} ORDER BY 1`,
    ["open", "high", "low", "close", "volume"].map((value) => `${TIME} * ${value}`),
  ],
  [
    "10 s by symbol, FILL(PREV)",
    "SELECT ts, symbol, avg(price) AS price FROM ticks SAMPLE BY 10s FILL(PREV)",
    withGrid(
      "10 SECONDS",
      "symbol, ",
      `SELECT ts, symbol, ${previous("PARTITION BY symbol ")}
       FROM grid CROSS JOIN (SELECT DISTINCT symbol FROM sampled) LEFT JOIN sampled USING (ts, symbol) ORDER BY ts`,
    ),
    [`${TIME} * ${SYMBOL} * price`],
  ],
  [
    "latest by symbol",
    "SELECT ts, symbol, price, size FROM ticks LATEST ON ts PARTITION BY symbol",
    "SELECT max(ts) AS ts, symbol, arg_max(price, ts) AS price, arg_max(size, ts) AS size FROM ticks GROUP BY symbol",
    [TIME, `${SYMBOL} * price`, "size"],
  ],
  [
    "ASOF to quotes",
    "SELECT t.ts, price, bid FROM ticks t ASOF LEFT JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts",
    undefined,
    [`${TIME} * bid`, "price * bid"],
  ],
];

export function ticks(rows, arrival) {
  const price = (name) => `100 + ${draw(4, 10_000)}::DOUBLE / 100 AS ${name}`;
  return {
    setup: [
      create("ticks", rows, MICROS_PER_TICK, `${price("price")}, ${draw(5, 1000)}::INTEGER AS size`, arrival),
      create("quotes", Math.ceil(rows / 10), 10 * MICROS_PER_TICK, price("bid"), arrival),
    ],
    queries: QUERIES.map(([id, sql, peerSql = sql, numbers]) => ({
      id,
      ...stored(sql, numbers),
      peerSql: stored(peerSql, numbers).sql,
    })),
  };
}
