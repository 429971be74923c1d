/** What dashboards and notebooks ask, of sales in no helpful order, with skew, NULLs, and short and long text. */

import { create, draw, skewed, stored, whole } from "./generate.mjs";

const PRODUCTS = 5000;
const pick = (number, words) =>
  `CASE ${number} ${words.map((word, at) => `WHEN ${at + 1} THEN '${word}'`).join(" ")} END`;
const OPENINGS = ["Parcel arrived late", "Customer asked for a refund", "Gift wrap", "Left with a neighbour"];
const ENDINGS = ["and the box was damaged", "but all was well in the end", "so support called back twice"];
const email = (customer) =>
  `'user' || ${customer} || '@' || ${pick(`${customer} % 3 + 1`, ["mail.example", "post.example", "work.example"])}`;
const sku = (product) => `'SKU-' || lpad((${product} * 7 % 100003)::VARCHAR, 6, '0')`;

function tables(rows) {
  const customers = Math.ceil(rows / 20);
  const sales = [
    `${draw(20, 1_000_003)} * ${rows} + i AS id`,
    `TIMESTAMP '2024-01-01' + to_seconds(${draw(1, 94_000_000)}) AS ts`,
    `${skewed(2, customers)}::INTEGER AS customer, ${skewed(4, PRODUCTS)}::INTEGER AS product`,
    `'Country ' || ${skewed(6, 200)} AS country, ${pick(draw(8, 6), ["web", "app", "store", "phone", "partner"])} AS channel`,
    `(${skewed(9, 12)} + 1)::INTEGER AS quantity, (${skewed(11, 40_000)} * 0.01 + 1)::DECIMAL(10, 2) AS price`,
    `CASE WHEN ${draw(13, 10)} > 6 THEN ${draw(14, 50)} / 100 END AS discount`,
    `${draw(15, 100_000)} * ${draw(16, 100_000)} / 4000000 AS latency`,
    `${pick(draw(17, 12), OPENINGS)} || ' ' || ${pick(draw(18, 3), ENDINGS)} || ', see ticket ' || ${draw(19, rows)} AS note`,
  ];
  const drawn = `SELECT ${sales.join(", ")} FROM range(${rows}) AS numbers(i)`;
  return [
    `CREATE TABLE sales AS SELECT *, ${email("customer")} AS email, ${sku("product")} AS sku FROM (${drawn})`,
    create("customers", customers + 1, [
      `i::INTEGER AS customer, ${email("i")} AS email, ${pick(draw(21, 4), ["retail", "trade", "staff", "school"])} AS segment`,
      `DATE '2020-01-01' + ${whole(22, 1400)} AS joined`,
    ]),
    create("products", PRODUCTS + 1, [
      `i::INTEGER AS product, ${sku("i")} AS sku, 'Category ' || ${draw(23, 40)} AS category`,
      `(${draw(24, 9000)} * 0.01)::DECIMAL(10, 2) AS cost`,
    ]),
  ];
}

const grouped = (keys, measures, rest = "") =>
  `SELECT ${keys}, ${measures} FROM sales ${rest} GROUP BY ALL ORDER BY ALL`;
const top = (key, measure, rest = "") =>
  `SELECT ${key} AS k, ${measure} AS v FROM sales ${rest} GROUP BY k ORDER BY v DESC, k LIMIT 20`;
const windowed = (call) => stored(`SELECT id, ${call} AS v FROM sales`, ["(id % 7) * v::DOUBLE"]);
const written = (sql) => ({
  before: "CREATE TABLE answer AS SELECT id, ts, customer, country, quantity, price, discount FROM sales",
  sql,
  check: "SELECT count(*), sum(quantity), sum(price), sum(discount), sum(length(country)) FROM answer",
});
const N = "count(*) AS n";
const REVENUE = "sum(price * quantity)";

function queries(rows) {
  const fraction = (parts) => `WHERE id % ${Math.ceil(rows / parts)} = 0`;
  return {
    // Histograms and cross-filters
    "histogram of a float": grouped("floor(latency / 50) AS bin", N),
    "histogram of a decimal, filtered": grouped(
      "floor(price / 10)::INTEGER AS bin",
      N,
      "WHERE latency BETWEEN 100 AND 900",
    ),
    "histogram on a log scale": grouped("floor(4 * ln(latency + 1)) AS bin", N),
    "heat map": grouped("floor(latency / 100)::INTEGER AS x, floor(price / 20)::INTEGER AS y", N),
    "cross-filter of three": grouped(
      "channel",
      `${N}, avg(latency) AS latency`,
      "WHERE ts >= '2024-06-01' AND ts < '2025-03-01' AND price BETWEEN 20 AND 200 AND country IN ('Country 1', 'Country 7', 'Country 30')",
    ),
    "bands by CASE": grouped(
      "CASE WHEN price < 10 THEN 'low' WHEN price < 100 THEN 'middle' ELSE 'high' END AS band",
      `${N}, ${REVENUE}`,
    ),
    "headline figures": `SELECT ${N}, ${REVENUE}, avg(discount), min(ts), max(latency), count(note) FROM sales`,
    "filtered aggregates": grouped(
      "country",
      "count(*) FILTER (channel = 'web'), sum(price) FILTER (discount > 0.2), avg(CASE WHEN quantity > 3 THEN latency END)",
    ),
    "filter with OR and NULLs": `SELECT ${N}, sum(price * (1 - coalesce(discount, 0))) FROM sales WHERE channel IS NULL OR latency > 2000 OR quantity = 9`,
    // Date parts
    "by month": grouped("date_trunc('month', ts) AS month", REVENUE),
    "by weekday and hour": grouped("dayofweek(ts) AS day, hour(ts) AS hour", `${N}, avg(latency)`),
    "by week and channel": grouped("date_trunc('week', ts) AS week, channel", N),
    "by formatted month": grouped("strftime(ts, '%Y-%m') AS month", N),
    "by day, one year": grouped("ts::DATE AS day", "sum(quantity)", "WHERE year(ts) = 2025"),
    "by six hours": top("time_bucket(INTERVAL 6 HOUR, ts)", "max(latency)"),
    "months since joining": grouped(
      "date_diff('month', joined, ts::DATE) AS age",
      N,
      "JOIN customers USING (customer)",
    ),
    "year on year": grouped(
      "month(ts) AS month",
      "sum(price) FILTER (year(ts) = 2024), sum(price) FILTER (year(ts) = 2025)",
    ),
    "by quarter and country": grouped("year(ts) AS year, quarter(ts) AS quarter, country", "avg(price)"),
    // Many groups, and distinct values
    "top customers": top("customer", REVENUE),
    "top addresses": top("email", "count(*)"),
    "top pairs":
      "SELECT customer, product, count(*) AS n FROM sales GROUP BY ALL ORDER BY n DESC, customer, product LIMIT 20",
    "distinct customers by month": grouped("date_trunc('month', ts) AS month", "count(DISTINCT customer)"),
    "three distinct counts": grouped(
      "channel",
      "count(DISTINCT product), count(DISTINCT country), count(DISTINCT email)",
    ),
    "distinct long text": "SELECT count(DISTINCT note) FROM sales",
    "orders per customer":
      "SELECT n, count(*) FROM (SELECT count(*) AS n FROM sales GROUP BY customer) GROUP BY n ORDER BY n",
    "distinct rows": stored("SELECT DISTINCT country, channel, sku FROM sales", ["length(country)"]),
    "repeated ids": "SELECT count(*) FROM (SELECT id FROM sales GROUP BY id HAVING count(*) > 1)",
    "latest sale of each": stored(
      "SELECT customer, max(ts) AS ts, arg_max(price, id) AS price FROM sales GROUP BY customer",
      ["price"],
    ),
    // Quantiles and statistics
    median: "SELECT median(latency) FROM sales",
    "percentiles by country": grouped(
      "country",
      "quantile_cont(latency, 0.5), quantile_cont(latency, 0.95), quantile_cont(latency, 0.99)",
    ),
    "median by product": top("product", "quantile_disc(price, 0.5)"),
    "spread and correlation": grouped(
      "channel",
      "stddev(latency), var_pop(price), regr_avgx(latency, quantity), corr(price, price * quantity)",
    ),
    "commonest quantity": grouped("channel", "mode(quantity)"),
    // Windows
    "running total by day": `SELECT day, sum(total) OVER (ORDER BY day), avg(total) OVER (ORDER BY day ROWS 6 PRECEDING)
      FROM (SELECT ts::DATE AS day, ${REVENUE} AS total FROM sales GROUP BY day) ORDER BY day`,
    "top three per country": `SELECT country, id, price FROM sales
      QUALIFY row_number() OVER (PARTITION BY country ORDER BY price DESC, id) <= 3 ORDER BY ALL`,
    "gap between visits": windowed("epoch(ts) - epoch(lag(ts) OVER (PARTITION BY customer ORDER BY ts, id))"),
    deciles: windowed("ntile(10) OVER (ORDER BY latency, id)"),
    "difference from the mean": windowed("abs(latency - avg(latency) OVER (PARTITION BY sku))"),
    "first purchase": windowed("first_value(price) OVER (PARTITION BY email ORDER BY ts, id)"),
    // Text
    "search long text": grouped("channel", N, "WHERE note LIKE '%box was damaged%'"),
    "search in any case": grouped("channel", N, "WHERE note ILIKE '%REFUND%ticket 12%'"),
    "search by pattern": `SELECT ${N} FROM sales WHERE regexp_matches(note, 'late.*ticket [0-9]*77$')`,
    "mail domains": grouped("split_part(email, '@', 2) AS domain", N),
    labels: stored("SELECT country || ' / ' || coalesce(channel, '?') || ' #' || id AS label FROM sales", [
      "length(label)",
    ]),
    "clean text": stored(
      "SELECT upper(trim(replace(note, 'ticket', 'case'))) AS text FROM sales WHERE note IS NOT NULL",
      ["length(text)"],
    ),
    "numbers from text": "SELECT sum(regexp_extract(note, '[0-9]+')::BIGINT) FROM sales",
    "joined lists": stored("SELECT customer, string_agg(sku, ',') AS skus FROM sales GROUP BY customer", [
      "length(skus)",
    ]),
    "prefix and length": grouped(
      "left(email, 6) AS prefix",
      "max(length(note)), min(email)",
      "WHERE starts_with(email, 'user1')",
    ),
    // Joins
    "join on short text": grouped("category", "sum((price - cost) * quantity)", "JOIN products USING (sku)"),
    "join on addresses": grouped("segment", `${N}, avg(price)`, "JOIN customers USING (email)"),
    "star join": grouped(
      "segment, category",
      REVENUE,
      "JOIN customers USING (customer) JOIN products USING (product) WHERE joined > '2022-01-01'",
    ),
    "customers without a sale": `SELECT segment, ${N} FROM customers c LEFT JOIN sales s ON s.customer = c.customer AND s.price > 300
      WHERE s.id IS NULL GROUP BY ALL ORDER BY ALL`,
    cohorts: `WITH firsts AS (SELECT customer, date_trunc('quarter', min(ts)) AS cohort FROM sales GROUP BY customer)
      ${grouped("cohort, year(ts) AS year", "count(DISTINCT customer)", "JOIN firsts USING (customer)")}`,
    "both channels": `SELECT count(*) FROM (SELECT email FROM sales WHERE channel = 'web' INTERSECT SELECT email FROM sales WHERE channel = 'store')`,
    // Pages of sorted rows
    "first page": "SELECT * FROM sales ORDER BY ts DESC, id LIMIT 50",
    "deep page": `SELECT * FROM sales ORDER BY price DESC, id LIMIT 50 OFFSET ${Math.floor(rows / 2)}`,
    "deep page by text": `SELECT id, email, note FROM sales ORDER BY email, id LIMIT 50 OFFSET ${Math.floor(rows / 10)}`,
    "page by long text": "SELECT id, note FROM sales ORDER BY note DESC NULLS LAST, id LIMIT 100 OFFSET 1000",
    "deep page, unsorted": `SELECT * FROM sales LIMIT 200 OFFSET ${Math.floor(rows * 0.9)}`,
    // Rollups and pivots
    rollup: `SELECT year(ts) AS year, country, channel, ${REVENUE} FROM sales GROUP BY ROLLUP (year, country, channel) ORDER BY ALL`,
    cube: `SELECT channel, quantity, ${N}, max(latency) FROM sales GROUP BY CUBE (channel, quantity) ORDER BY ALL`,
    pivot:
      "PIVOT (SELECT country, channel, price FROM sales) ON channel IN ('web', 'app', 'store') USING sum(price) ORDER BY country",
    // Subqueries
    "above the product's mean": `SELECT ${N} FROM sales s WHERE price > 2.0001 * (SELECT avg(price) FROM sales WHERE product = s.product)`,
    "has a slow sale": `SELECT segment, ${N} FROM customers c
      WHERE EXISTS (FROM sales WHERE customer = c.customer AND latency > 2200) GROUP BY ALL ORDER BY ALL`,
    "last sale of each product": `SELECT product, (SELECT max(ts) FROM sales WHERE product = p.product) FROM products p ORDER BY product LIMIT 100`,
    "sales to the top hundred": grouped(
      "channel",
      N,
      "WHERE customer IN (SELECT customer FROM sales GROUP BY ALL ORDER BY sum(price) DESC, customer LIMIT 100)",
    ),
    // Big results
    "many rows, as objects": {
      sql: `SELECT id, country, quantity, latency, email FROM sales ${fraction(200_000)}`,
      read: "readRows",
    },
    "many numbers, as columns": { sql: "SELECT customer, quantity, latency FROM sales", read: "readColumns" },
    "much text, as columns": {
      sql: `SELECT country, email, sku FROM sales ${fraction(1_000_000)}`,
      read: "readColumns",
    },
    // Bulk writes
    "update a third": written("UPDATE answer SET price = price + 1, discount = NULL WHERE quantity > 4"),
    "delete old rows": written("DELETE FROM answer WHERE ts < '2024-09-01'"),
    "update from a join": written(
      "UPDATE answer SET country = segment FROM customers c WHERE c.customer = answer.customer AND segment = 'staff'",
    ),
    "sorted copy": stored("SELECT id, ts, country, price FROM sales ORDER BY ts, id", ["price"]),
    "append a selection": written(
      "INSERT INTO answer SELECT id, ts, customer, country, quantity, price, discount FROM sales WHERE channel = 'web'",
    ),
    "derived table": stored(
      "SELECT id, ts::DATE AS day, channel, round(price * quantity * (1 - coalesce(discount, 0)), 1) > 100.05 AS large, note FROM sales",
      ["length(note)"],
    ),
  };
}

/** `isWanted` takes a query's position. */
export function dashboard(rows, isWanted) {
  const all = Object.entries(queries(rows)).map(([id, query]) => (query.sql ? { id, ...query } : { id, sql: query }));
  return { setup: tables(rows), queries: all.filter((_, at) => isWanted(at)) };
}
