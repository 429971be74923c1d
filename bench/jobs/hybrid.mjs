/** Writes and analytics on the same tables. */

import { Database } from "../../pkg/dist/index.js";
import { median } from "../report.mjs";
import { openLoaded, sleep, timed } from "./timing.mjs";

const accounts = (rows) => `
  CREATE OR REPLACE TABLE accounts (id INT PRIMARY KEY, scattered INT, branch INT, balance BIGINT, name TEXT, KEY (scattered));
  INSERT INTO accounts SELECT i, i * 7919 % ${rows}, i * 31 % 1000, i % 997, 'holder ' || i % 5000 FROM range(${rows}) r(i)`;
const DEPOSIT = "UPDATE accounts SET balance = balance + 1 WHERE id = ?";

/** The times of point updates, made a millisecond apart, while heavy queries on the same table run back to back. */
async function latency({ threads, rows, queries, seconds }) {
  const db = await Database.open({ threads });
  await db.exec(accounts(rows));
  // The host compiles hot code again on other threads, which on few cores would be part of the first seconds.
  for (let warmUp = 0; warmUp < 20; warmUp++) for (const sql of queries) await db.query(sql);
  const [deposit, times, end] = [await db.prepare(DEPOSIT), [], performance.now() + 1000 * seconds];
  let finished = 0;
  const analyse = async (sql) => {
    for (; performance.now() < end; finished++) await db.query(sql);
  };
  const analytics = Promise.all(queries.map(analyse));
  while (performance.now() < end) {
    times.push((await timed(() => deposit.query([(times.length * 7919) % rows]))).ms);
    await sleep(1);
  }
  await analytics;
  return { threads, finished, times };
}

/** Times each query when nothing has changed, straight after an update, and after that. */
async function freshness({ queries, update, repeats, ...settings }) {
  const { engine } = await openLoaded({ ...settings, engine: "basalt" });
  const run = (sql) => timed(async () => JSON.stringify((await engine.db.query(sql)).rows));
  const runs = async (sql) => {
    const all = [];
    while (all.length < repeats) all.push(await run(sql));
    return all;
  };
  for (const { sql } of queries) await run(sql);
  const results = [];
  for (const [round, { id, sql }] of queries.entries()) {
    const quiet = await runs(sql);
    const { value, ms: updateMs } = await timed(() => engine.db.query(update, [round]));
    const [first, ...later] = [await run(sql), ...(await runs(sql))];
    const fromRows = await run(sql.replace(/select/i, "SELECT /*+ SET_VAR(use_secondary_engine = OFF) */"));
    const isFresh = first.value === fromRows.value && first.value !== quiet[0].value;
    const [quietMs, laterMs] = [quiet, later].map((all) => median(all.map(({ ms }) => ms)));
    results.push({ id, updated: value.affectedRows, updateMs, quietMs, firstMs: first.ms, laterMs, isFresh });
  }
  return results;
}

/** The least time of each statement, over bursts taken in turn that are long enough for the page's coarse clock. */
async function shortestTimes(statements, values) {
  const shortest = statements.map(() => Number.POSITIVE_INFINITY);
  for (let burst = 0; burst < 5; burst++) {
    for (const [at, statement] of statements.entries()) {
      const start = performance.now();
      let runs = 0;
      for (; runs === 0 || performance.now() < start + 1; runs++) await statement.query(values);
      shortest[at] = Math.min(shortest[at], (performance.now() - start) / runs);
    }
  }
  return shortest;
}

/** For each case, the time down either store, and the store that the router takes. */
async function routing({ sizes, shares, queries }) {
  const db = await Database.open({ worker: false });
  const cases = [];
  for (const rows of sizes) {
    await db.exec(accounts(rows));
    for (const { name, sql } of queries) {
      const hinted = (mode) =>
        db.prepare(sql.replace("SELECT", `SELECT /*+ SET_VAR(use_secondary_engine = ${mode}) */`));
      const [off, forced, on] = [await hinted("OFF"), await hinted("FORCED"), await hinted("ON")];
      for (const matches of new Set(shares.map((share) => Math.ceil(share * rows)))) {
        const values = [(rows - matches) >> 1, (rows + matches) >> 1];
        const [row, column] = await shortestTimes([off, forced], values);
        cases.push({ name, rows, matches, row, column, chosen: (await on.query(values)).engine });
      }
    }
  }
  return cases;
}

/** The memory after each of ten rounds of single updates, with a column copy in use. */
async function churn({ rows, updates }) {
  const db = await Database.open({ worker: false });
  await db.exec(accounts(rows));
  const rename = await db.prepare("UPDATE accounts SET balance = balance + 1, name = ? WHERE id = ?");
  const total = async () => (await db.query("SELECT sum(balance) AS n, max(name) FROM accounts")).rows[0].n;
  const [before, samples] = [await total(), []];
  for (let done = 1; done <= updates; done++) {
    await rename.query([`holder ${1e6 + (done >> 6)}`, (done * 7919) % rows]);
    if (done % (updates / 10) !== 0) continue;
    if ((await total()) !== before + done) throw new Error("The column copy has lost updates.");
    const { memoryUsed, heapBytes } = await db.status();
    samples.push({ done, memoryUsed, heapBytes });
  }
  return samples;
}

export function run({ measure, ...settings }) {
  return { latency, freshness, routing, churn }[measure](settings);
}
