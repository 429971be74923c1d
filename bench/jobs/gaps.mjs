/** Fills a day of prices to the millisecond. Row `i` is at `i * step` microseconds, and has the price `i % 1000`. */

import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

const DAY = 86_400_000_000;
const START = Date.UTC(2024, 0, 1);
const SQL = "SELECT timestamp, avg(price) FROM bench SAMPLE BY 1T FILL(NULL)";

/** What `read` must give, worked out without the engine. */
function expect(rows, step, onlyLast) {
  const totals = { rows: 0, filled: 0, sum: 0, last: 0 };
  const buckets = Math.floor(((rows - 1) * step) / 1000) + 1;
  for (let bucket = onlyLast ? buckets - 1 : 0; bucket < buckets; bucket++) {
    const [first, end] = [Math.ceil((bucket * 1000) / step), Math.min(rows, Math.ceil(((bucket + 1) * 1000) / step))];
    let sum = 0;
    for (let row = first; row < end; row++) sum += row % 1000;
    totals.rows++;
    if (end > first) totals.sum += sum / (end - first);
    else totals.filled++;
  }
  return { ...totals, last: START + buckets - 1 };
}

/** Every row crosses to the caller, which reads every price. */
async function read(db, sql) {
  const totals = { rows: 0, filled: 0, sum: 0 };
  let last;
  for await (const batch of db.stream(sql)) {
    const prices = batch.column(1);
    for (let row = 0; row < prices.length; row++) {
      if (prices[row] === null) totals.filled++;
      else totals.sum += prices[row];
    }
    totals.rows += prices.length;
    last = batch;
  }
  return { ...totals, last: last.column(0).at(-1).getTime() };
}

/** Each of `limits` ends the query once. */
export async function run({ threads, rows, limits }) {
  const engine = await openEngine("basalt", { threads });
  const step = Math.floor(DAY / rows);
  await engine.execute(
    `CREATE TABLE bench AS (SELECT make_timestamp(${START * 1000} + i * ${step}) AS timestamp, (i % 1000)::DOUBLE AS price
     FROM range(${rows}) AS numbers(i)) TIMESTAMP(timestamp)`,
  );
  const results = [];
  for (const limit of limits) {
    const { value: answer, ms } = await timed(() => read(engine.db, `${SQL} ${limit}`));
    const { heapBytes } = await engine.memory();
    results.push({ rows, limit, ms, heapBytes, answer, expected: expect(rows, step, limit !== "") });
  }
  await engine.close();
  return results;
}
