/** Times queries whose answers are too large to fetch: each is stored as a table, and sums over that are the answer. */

import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

export async function run({ engine: name, threads, setup, queries, repeats }) {
  const engine = await openEngine(name, { threads });
  for (const statement of setup) await engine.execute(statement);
  const records = {};
  for (const { id, sql, check } of queries) {
    const record = { times: [], answers: [] };
    records[id] = record;
    try {
      while (record.times.length <= repeats) {
        record.times.push((await timed(() => engine.execute(`CREATE TABLE answer AS ${sql}`))).ms);
        record.answers.push(await engine.answer(await engine.query(check)));
        await engine.execute("DROP TABLE answer");
      }
    } catch (error) {
      record.error = error.message;
    }
  }
  await engine.close();
  return records;
}
