/** One set of analytic queries beside DuckDB-Wasm, whose answers Basalt's must equal. */

import { SETS } from "../analytics/sets.mjs";
import { equalsComputed, findDifference } from "../answers.mjs";
import { renderQueries } from "../comparison.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { announce, median, threadCount } from "../report.mjs";

export const ANALYTICS_PARTS = Object.keys(SETS);

export async function measureAnalytics(name, options, earlier) {
  const { setup, queries: written } = SETS[name].make(options.rows);
  const queries = written.map(([id, sql, numbers]) => {
    const sums = numbers.map((number) => `sum(${number})::DOUBLE`);
    return { id, name: id, sql, check: `SELECT count(*), ${sums.join(", ")} FROM answer` };
  });
  const title = `${SETS[name].title}, ${options.rows.toLocaleString("en")} rows, in Chromium`;
  const failures = [];

  async function measure(engine, threads, peer) {
    const label = `${title}: ${engine} on ${threadCount(threads)}`;
    announce(label);
    const records = await runInChromium("statements", { engine, threads, setup, queries, repeats: options.repeats });
    const results = Object.entries(records).map(([id, { times, answers, error }]) => {
      const expected = (peer ?? { queries: { [id]: { answer: answers[0] } } }).queries[id].answer;
      const differ = (answer) =>
        expected ? findDifference(answer, expected, equalsComputed) : "DuckDB gave no answer";
      const failure = error ?? answers.map(differ).find(Boolean);
      if (failure) failures.push(`${label}: ${id}: ${failure}`);
      return [id, failure ? { failure } : { firstMs: times[0], warmMs: median(times.slice(1)), answer: answers[0] }];
    });
    return { engine, threads, queries: Object.fromEntries(results) };
  }

  const peers = earlier?.peers ?? [await measure("duckdb-wasm", 1)];
  const ours = [];
  for (const threads of options.threads) ours.push(await measure("basalt", threads, peers[0]));
  const rows = queries.map((query) => [query]);
  const markdown = [`## ${title}`, renderQueries({ peers, ours }, "Warm, median ms", rows, "warmMs")];
  if (earlier) markdown.push("DuckDB's figures are from an earlier run.");
  return { data: { peers, ours }, markdown, failures };
}
