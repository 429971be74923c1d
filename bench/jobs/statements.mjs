/**
 * Times statements over generated tables. A query is `{ id, sql }`, and its answer is its rows, unless it has:
 *
 *   check    `sql` makes or changes the table `answer`, and this query of that table gives the answer
 *   peerSql  is run in place of `sql` by other engines than Basalt
 *   before   makes that table first, outside the time
 *   read     "readRows" or "readColumns": the time is that of this call, and the answer is a sum over each column
 */

import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

const weigh = (value) => (typeof value === "string" ? value.length : Number(value));

function sumColumns(read, value) {
  const columns = read === "readRows" ? Object.keys(value[0]).map((name) => value.map((row) => row[name])) : value;
  return [columns.map((column) => Array.from(column, weigh).reduce((sum, weight) => sum + weight))];
}

/** Gives the time, and a function for the answer that is good until the next run. */
export async function runOnce(engine, { sql, check, before, read }) {
  if (check) await engine.execute(`DROP TABLE IF EXISTS answer; ${before ?? ""}`);
  const { value, ms } = await timed(() => engine[check ? "execute" : (read ?? "query")](sql));
  const answer = async () =>
    read ? sumColumns(read, value) : engine.answer(check ? await engine.query(check) : value);
  return { ms, answer };
}

export async function run({ engine: name, threads, setup, queries, repeats }) {
  const engine = await openEngine(name, { threads });
  for (const statement of setup) await engine.execute(statement);
  const records = {};
  for (const query of queries) {
    const record = { times: [], answers: [] };
    records[query.id] = record;
    const sql = name === "basalt" ? query.sql : (query.peerSql ?? query.sql);
    try {
      while (record.times.length <= repeats) {
        const { ms, answer } = await runOnce(engine, { ...query, sql });
        record.times.push(ms);
        record.answers.push(await answer());
      }
      if (query.check) await engine.execute("DROP TABLE answer");
    } catch (error) {
      record.error = error.message;
    }
  }
  await engine.close();
  return records;
}
