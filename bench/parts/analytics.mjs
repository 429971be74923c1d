/** One set of analytic queries beside DuckDB-Wasm, whose answers Basalt's must equal. */

import { SETS } from "../analytics/sets.mjs";
import { equalsComputed, findDifference } from "../answers.mjs";
import { renderQueries } from "../comparison.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { runInFirefox } from "../hosts/firefox.mjs";
import { runInNode } from "../hosts/node.mjs";
import { announce, median, threadCount } from "../report.mjs";

export const ANALYTICS_PARTS = Object.keys(SETS);

const HOSTS = {
  chromium: { title: "Chromium", run: runInChromium },
  node: { title: "Node", run: runInNode },
  firefox: { title: "Firefox", run: runInFirefox },
};

export async function measureAnalytics(name, options, earlier) {
  const { setup, queries: all } = SETS[name].make(options.rows);
  const numbered = all.map((query, at) => ({ ...query, name: `${at + 1}. ${query.id}` }));
  const queries = numbered.filter((_, at) => options.queries.includes(at + 1));
  const host = HOSTS[options.host];
  const title = `${SETS[name].title}, ${options.rows.toLocaleString("en")} rows, in ${host.title}`;
  const failures = [];

  async function measure(run, engine, threads, peer) {
    const label = `${title}: ${engine} on ${threadCount(threads)}`;
    announce(label);
    const records = await run("statements", { engine, threads, setup, queries, repeats: options.repeats });
    const results = Object.entries(records).map(([id, { times, answers, error }]) => {
      const expected = peer ? peer.queries[id].answer : answers[0];
      const differ = (answer) =>
        expected ? findDifference(answer, expected, equalsComputed) : "DuckDB gave no answer";
      const failure = error ?? answers.map(differ).find(Boolean);
      if (failure) failures.push(`${label}: ${id}: ${failure}`);
      return [id, failure ? { failure } : { firstMs: times[0], warmMs: median(times.slice(1)), answer: answers[0] }];
    });
    return { engine, threads, queries: Object.fromEntries(results) };
  }

  const peers = earlier?.peers ?? [await measure(host.run, "duckdb-wasm", 1)];
  if (options.allPeers && !earlier) {
    // The threaded build is experimental, and can fail for good once its memory has grown.
    await measure(runInChromium, "duckdb-wasm", 2, peers[0]).then(
      (peer) => peers.push(peer),
      (error) => failures.push(`${title}: DuckDB-Wasm's threaded build: ${error.message}`),
    );
    for (const threads of options.threads) peers.push(await measure(runInNode, "duckdb-native", threads, peers[0]));
  }
  const ours = [];
  for (const threads of options.threads) ours.push(await measure(host.run, "basalt", threads, peers[0]));
  const rows = queries.map((query) => [query]);
  const render = (heading, field) => renderQueries({ peers, ours }, heading, rows, field);
  const markdown = [`## ${title}`, render("First run, ms", "firstMs"), render("Warm, median ms", "warmMs")];
  if (earlier) markdown.push("DuckDB's figures are from an earlier run.");
  return { data: { peers, ours }, markdown, failures };
}
