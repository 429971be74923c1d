/** An Apache log into a table beside two ways with DuckDB-Wasm, and a long log against a slow output. */

import { open, stat } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { equalsComputed, findDifference } from "../answers.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { logWriter } from "../jobs/log-lines.mjs";
import { REPOSITORY, WORK_DIRECTORY } from "../paths.mjs";
import { announce, median, megabytes, milliseconds, ratio, table, threadCount } from "../report.mjs";

const CHECK = `SELECT count(*)::DOUBLE, (count(*) FILTER (response >= 500))::DOUBLE, sum(bytes)::DOUBLE,
  sum(3600 * hour(ts) + 60 * minute(ts) + second(ts))::DOUBLE,
  sum(length(clientip || auth || verb || request || referrer || agent))::DOUBLE FROM t`;
const SLOW_BYTES_PER_SECOND = 60e6;

async function generate(lines, seed) {
  const [source, { totals, write }] = [join(WORK_DIRECTORY, "access.log"), logWriter(seed)];
  const file = await open(source, "w");
  while (totals.lines < lines) await file.write(write(Math.min(10_000, lines - totals.lines)));
  await file.close();
  return { files: [{ table: "log", source }], expected: [Object.values(totals)] };
}

export async function measureLogs({ rows, seed, threads: counts, repeats, peer }) {
  const lines = Math.ceil(rows / 10);
  const [{ files, expected }, failures] = [await generate(lines, seed), []];
  const arrow = { contents: 'export * from "apache-arrow"', resolveDir: join(REPOSITORY, "bench") };
  await build({ stdin: arrow, outfile: join(WORK_DIRECTORY, "arrow.mjs"), bundle: true, format: "esm" });
  async function measure(title, settings) {
    announce(`logs: ${title}`);
    const { times, answer } = await runInChromium("logs", { ...settings, files, check: CHECK });
    const difference = findDifference(answer, expected, equalsComputed);
    if (difference) failures.push(`${title}: ${difference}`);
    return { title, firstMs: times[0], warmMs: median(times.slice(1)) };
  }
  const [peers, ours] = [[], []];
  const ways = { loop: "A RegExp loop feeding DuckDB-Wasm", regexp_extract: "DuckDB-Wasm's regexp_extract" };
  for (const [way, title] of peer ? Object.entries(ways) : []) {
    peers.push(await measure(title, { engine: "duckdb-wasm", way, repeats: Math.min(repeats, 2) }));
  }
  for (const isInMemory of [false, true]) {
    for (const threads of counts) {
      const title = `Basalt on ${threadCount(threads)}${isInMemory ? ", from bytes in memory" : ""}`;
      ours.push(await measure(title, { engine: "basalt", way: "pipeline", threads, repeats, isInMemory }));
    }
  }
  const [ofFile, ofBytes] = [0, counts.length].map((at) =>
    ratio(ours[at].warmMs / ours[at + counts.length - 1].warmMs),
  );
  const best = Math.min(...peers.map(({ warmMs }) => warmMs));
  const line = ({ title, firstMs, warmMs }) => [
    title,
    milliseconds(firstMs),
    milliseconds(warmMs),
    ratio(best / warmMs),
  ];
  const markdown = [
    `## ${lines.toLocaleString("en")} Apache log lines (${megabytes((await stat(files[0].source)).size)} MB) into a table, in Chromium`,
    table(["Way", "First run, ms", "Warm, median ms", "Ratio to the best peer"], [...peers, ...ours].map(line)),
    `From ${threadCount(counts[0])} to ${counts.at(-1)}: ${ofFile} on a picked file, which the browser reads on the same cores, and ${ofBytes} on bytes in memory.`,
  ];
  return { data: { peers, ours }, markdown, failures };
}

export async function measureBackpressure({ rows, threads: counts }) {
  const cases = [
    { title: "A slow callback", threads: counts.at(-1), bytes: 200 * rows, bytesPerSecond: SLOW_BYTES_PER_SECOND },
    ...counts.map((threads) => ({ title: "A table, at full speed", threads, bytes: 60 * rows })),
  ];
  const data = [];
  for (const settings of cases) {
    announce(`backpressure: ${settings.title}`);
    data.push({ ...settings, ...(await runInChromium("backpressure", settings)) });
  }
  const line = (run) => [
    run.title,
    run.threads,
    megabytes(run.bytes),
    [run.ms, run.stalledMs].map(milliseconds).join(" / "),
    run.heapBytes.map(megabytes).join(" / "),
    run.statements,
    run.percentiles.map(milliseconds).join(" / "),
  ];
  const header = [
    "Output",
    "Threads",
    "Input, MB",
    "Took / stalled, ms",
    "Heap at a quarter / the end, MB",
    "Statements",
    "Median / 99% / worst, ms",
  ];
  return {
    data,
    markdown: ["## Lookups and updates by key beside a pipeline, in Chromium", table(header, data.map(line))],
    failures: data
      .filter(({ isRight }) => !isRight)
      .map(({ title }) => `backpressure: ${title} got the wrong number of rows`),
  };
}
