/** TPC-H on one host at one scale: each engine loads the same files and runs the same queries, one engine at a time. */

import { renderTpch } from "../comparison.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { runNatively } from "../hosts/native.mjs";
import { runInNode } from "../hosts/node.mjs";
import { announce, median, threadCount } from "../report.mjs";
import { createChecker } from "../tpch/check.mjs";
import { prepareWorkload } from "../tpch/workload.mjs";

const inChromium = (settings) => runInChromium("queries", settings);
const inNode = (settings) => runInNode("queries", settings);

const HOSTS = {
  chromium: { title: "in Chromium", runBasalt: inChromium, runPeer: inChromium, peer: "duckdb-wasm" },
  node: { title: "in Node", runBasalt: inNode, runPeer: inNode, peer: "duckdb-wasm" },
  native: { title: "native", runBasalt: runNatively, runPeer: inNode, peer: "duckdb-native", peerHasThreads: true },
};

export async function measureTpch(hostName, scale, options, earlier) {
  const host = HOSTS[hostName];
  const workload = prepareWorkload(scale, options);
  const check = await createChecker(workload);
  const title = `TPC-H SF${scale}, ${host.title}`;
  const failures = [];

  async function measure(run, engine, threads) {
    const label = `${title}: ${engine} on ${threadCount(threads)}`;
    announce(label);
    const result = await run({ ...workload, engine, threads, repeats: options.repeats });
    const queries = {};
    for (const query of workload.sets.flat()) {
      const { times, answers, error } = result.queries[query.id];
      const failure = error ?? answers.map((answer) => check(query, JSON.parse(answer))).find(Boolean);
      if (failure) failures.push(`${label}: ${query.id}: ${failure}`);
      queries[query.id] = failure ? { failure } : { firstMs: times[0], warmMs: median(times.slice(1)), times };
    }
    return { engine, threads, tables: workload.files.map(({ table }) => table), ...result, queries };
  }

  const peers = options.peer ? [] : (earlier?.peers ?? []);
  if (options.peer) {
    for (const threads of host.peerHasThreads ? options.threads : [1]) {
      peers.push(await measure(host.runPeer, host.peer, threads));
    }
    if (options.allPeers && hostName === "chromium") {
      // DuckDB-Wasm's threaded build cannot read a picked file.
      for (const threads of options.threads) peers.push(await measure(inNode, "duckdb-native", threads));
    }
  }
  const ours = [];
  for (const threads of options.threads) ours.push(await measure(host.runBasalt, "basalt", threads));

  const markdown = [`## ${title}`];
  if (!options.peer && peers.length > 0) markdown.push("DuckDB's figures are from an earlier run.");
  markdown.push(...renderTpch({ peers, ours, peerHasThreads: host.peerHasThreads, sets: workload.sets }));
  return { data: { peers, ours }, markdown, failures };
}
