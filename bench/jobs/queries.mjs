/** Loads tables, then times sets of queries: one pass of first runs over a set, then each query's warm runs. */

import { openLoaded, timed } from "./timing.mjs";

export async function run({ sets, repeats, ...settings }) {
  const { engine, loadMs } = await openLoaded(settings);
  const memory = await engine.memory();
  const queries = {};
  for (const set of sets) {
    for (const query of set) {
      queries[query.id] = { times: [], answers: [] };
      await measure(engine, query.sql, 1, queries[query.id]);
    }
    for (const query of set) await measure(engine, query.sql, repeats, queries[query.id]);
  }
  const peakHeapBytes = (await engine.memory().catch(() => ({}))).heapBytes;
  await engine.close();
  return { loadMs, ...memory, peakHeapBytes, queries };
}

/** Adds the times of `count` runs to `record`, and every answer that it has not seen yet. */
async function measure(engine, sql, count, record) {
  if (record.error) return;
  try {
    const runs = [];
    while (runs.length < count) runs.push(await timed(() => engine.query(sql)));
    for (const { value, ms } of runs) {
      record.times.push(ms);
      const answer = JSON.stringify(await engine.answer(value));
      if (!record.answers.includes(answer)) record.answers.push(answer);
    }
  } catch (error) {
    record.error = error.message;
  }
}
