/** Interval joins of two streams: one to one, on Zipf keys, and for long enough to show a leak. */

import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

const KEYS = 100_000;
const PLACES = 4096;
/** A ride and a car match if they are this close in time, which counts the rows of one stream, and in place. */
const [WINDOW, DISTANCE] = [1000, 2];
const SKEWED_WRITE = 10_000;

function expect(what, found, wanted) {
  if (String(found) !== String(wanted)) throw new Error(`${what} gave ${found}, not ${wanted}.`);
}

const firstRow = async (db, sql) => (await db.query(sql, [], { rowMode: "array" })).rows[0];

function randomNumbers(seed) {
  return () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    return (Math.imul(seed ^ (seed >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
  };
}

function zipfRows(count, exponent, seed) {
  const [sums, random] = [new Float64Array(KEYS), randomNumbers(seed)];
  for (let rank = 0; rank < KEYS; rank++) sums[rank] = (sums[rank - 1] ?? 0) + (rank + 1) ** -exponent;
  const draw = () => {
    let [low, high] = [0, KEYS - 1];
    for (const wanted = random() * sums[high]; low < high; ) {
      const middle = (low + high) >> 1;
      if (sums[middle] < wanted) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  const column = (value) => Int32Array.from({ length: count }, value);
  return { area: column(draw), place: column(() => random() * PLACES), ts: column((_, row) => row) };
}

function countMatches(rides, cars) {
  const byArea = Array.from({ length: KEYS }, () => ({ first: 0, rows: [] }));
  for (const row of cars.ts) byArea[cars.area[row]].rows.push(row);
  let count = 0;
  for (const ride of rides.ts) {
    const list = byArea[rides.area[ride]];
    while (list.rows[list.first] < ride - WINDOW) list.first++;
    for (let at = list.first; at < list.rows.length && list.rows[at] <= ride + WINDOW; at++) {
      if (Math.abs(cars.place[list.rows[at]] - rides.place[ride]) <= DISTANCE) count++;
    }
  }
  return count;
}

async function joinSkewed(db, { routing, joiners, count, matches }) {
  const columns = "(area INT, place INT, ts INT, WATERMARK FOR ts AS ts)";
  await db.exec(`
    CREATE STREAM rides ${columns}; CREATE STREAM cars ${columns};
    CREATE MATERIALIZED VIEW near WITH (join_routing = '${routing}', join_joiners = ${joiners}) AS
    SELECT count(*) FROM rides r JOIN cars c ON r.area = c.area
      AND c.ts BETWEEN r.ts - ${WINDOW} AND r.ts + ${WINDOW} AND abs(c.place - r.place) <= ${DISTANCE}`);
  const { ms } = await timed(async () => {
    for (let start = 0; start < count; start += SKEWED_WRITE) {
      for (const name of ["rides", "cars"]) {
        await db.query(`INSERT INTO ${name} FROM all_${name} WHERE ts >= ? AND ts < ?`, [start, start + SKEWED_WRITE]);
      }
    }
  });
  expect(`The ${routing} join`, await firstRow(db, "FROM near"), matches);
  // The groups differ by which input is written first, so each is judged by itself.
  const [busiest] = await firstRow(
    db,
    "SELECT max(work) / avg(work) FROM system.joiners GROUP BY side ORDER BY 1 DESC",
  );
  await db.exec("DROP MATERIALIZED VIEW near; DROP STREAM rides, cars");
  return { ms, busiest, writeMs: ms / (2 * Math.ceil(count / SKEWED_WRITE)) };
}

async function skew(db, { exponent, count, repeats }) {
  const [rides, cars] = [1, 2].map((seed) => zipfRows(count, exponent, seed));
  await db.load("all_rides", rides);
  await db.load("all_cars", cars);
  const input = { count, matches: countMatches(rides, cars) };
  const runs = [];
  // The first runs, which are counted and not timed, also warm the code up.
  for (const joiners of [32, 8, ...Array(repeats).fill(db.info.threads)]) {
    for (const routing of ["hash", "adaptive"]) {
      runs.push({ routing, joiners, ...(await joinSkewed(db, { ...input, routing, joiners })) });
    }
  }
  return runs;
}

/** Each order is paid once, up to a second later. A row is a millisecond after the one before it. */
async function oneToOne(db, { count, batch, source, output }) {
  const time = "ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND";
  const join = "orders o JOIN payments p ON o.id = p.id AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND";
  await db.exec(`CREATE STREAM orders (id INT, ${time}); CREATE STREAM payments (id INT, amount INT, ${time})`);
  const matches = `SELECT o.id, o.ts, p.amount FROM ${join}`;
  let totals = async () => firstRow(db, "SELECT count(*), sum(amount) FROM paid");
  if (output === "subscription") {
    const delivered = total(db.subscribe(matches).batches(), count);
    totals = () => delivered;
  } else if (output === "view") {
    await db.exec(`CREATE MATERIALIZED VIEW paid AS ${matches}`);
  } else {
    await db.exec(`CREATE MATERIALIZED VIEW paid AS SELECT count(*), sum(p.amount) FROM ${join}`);
    totals = () => firstRow(db, "FROM paid");
  }
  const write = source === "arrays" ? loader(db, count) : inserter(db);
  const memory = [];
  const { ms, value } = await timed(async () => {
    for (let start = 0; start < count; start += batch) {
      await write(start, Math.min(count, start + batch));
      if (start + batch >= (count * (memory.length + 1)) / 10) memory.push(await db.status());
    }
    return totals();
  });
  let sum = 0;
  for (let id = 0; id < count; id++) sum += id % 100;
  expect("The one-to-one join", value, [count, sum]);
  return { ms, memory };
}

function inserter(db) {
  return async (...range) => {
    await db.query("INSERT INTO orders SELECT i, epoch_ms(i) FROM range(?, ?) r(i)", range);
    await db.query("INSERT INTO payments SELECT i, i % 100, epoch_ms(i + i % 1000) FROM range(?, ?) r(i)", range);
  };
}

function loader(db, count) {
  const column = (value) => Int32Array.from({ length: count }, (_, id) => value(id));
  const [ids, amounts] = [column((id) => id), column((id) => id % 100)];
  const [ordered, paid] = [(id) => id, (id) => id + (id % 1000)].map((at) => Array.from(ids, (id) => new Date(at(id))));
  return async (start, end) => {
    const id = ids.subarray(start, end);
    await db.load("orders", { id, ts: ordered.slice(start, end) });
    await db.load("payments", { id, amount: amounts.subarray(start, end), ts: paid.slice(start, end) });
  };
}

async function total(batches, wanted) {
  let [count, sum] = [0, 0];
  for await (const batch of batches) {
    const amounts = batch.column("amount");
    for (let row = 0; row < amounts.length; row++) sum += amounts[row];
    count += amounts.length;
    if (count >= wanted) break;
  }
  return [count, sum];
}

export async function run({ threads, cases }) {
  const results = [];
  for (const settings of cases) {
    const { db } = await openEngine("basalt", { threads });
    results.push(await ("exponent" in settings ? skew : oneToOne)(db, settings));
    await db.close();
  }
  return results;
}
