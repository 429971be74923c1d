/** Loading each format beside DuckDB, a CSV file of 2 GB, and one column of a remote Parquet file. */

import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { serveFiles } from "../../tests/support/files.mjs";
import { equalsComputed, findDifference } from "../answers.mjs";
import { openEngine } from "../engines/index.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { runJob } from "../jobs/index.mjs";
import { REPOSITORY, WORK_DIRECTORY } from "../paths.mjs";
import { announce, median, megabytes, milliseconds, ratio, table, threadCount } from "../report.mjs";

const ORDERS = `SELECT i AS id, TIMESTAMP '2024-01-01' + to_seconds(i * 7 + (hash(i) % 7)::INT) AS placed,
  DATE '2024-01-01' + (hash(i, 1) % 900)::INT AS due, 'city ' || hash(i, 2) % 400 AS city,
  ['open', 'paid', 'shipped', 'returned'][(hash(i, 3) % 4)::INT + 1] AS state,
  (hash(i, 4) % 100000 / 100)::DECIMAL(9,2) AS price, hash(i, 5) % 1000003 / 1000003 AS score,
  nullif(hash(i, 6) % 50, 0)::INT AS quantity, hash(i, 7) % 3 = 0 AS gift,
  'note ' || left(md5(i::VARCHAR), (hash(i, 8) % 20)::INT) || if(i % 10 = 0, ', urgent', '') AS note`;
const CHECK = `SELECT count(*), sum(id)::DOUBLE, count(quantity), sum(quantity)::DOUBLE, sum(price)::DOUBLE, sum(score),
  count(*) FILTER (gift), sum(length(note) + length(city) + length(state))::DOUBLE,
  sum(day(due::DATE) + second(placed::TIMESTAMP))::DOUBLE FROM t`;
const COPY_OPTIONS = { csv: "", gz: "(FORMAT csv, COMPRESSION gzip)", parquet: "", jsonl: "", json: "(ARRAY)" };
/** DuckDB-Wasm must download extensions for the last three. */
const WAYS = [
  ["csv", "CSV", "duckdb-wasm"],
  ["gzip", "CSV in gzip", "duckdb-wasm"],
  ["arrow", "Arrow stream", "duckdb-wasm"],
  ["objects", "Array of objects", "duckdb-wasm"],
  ["parquet", "Parquet", "duckdb-native"],
  ["jsonl", "JSON Lines", "duckdb-native"],
  ["json", "JSON array", "duckdb-native"],
];

/** Has native DuckDB write the files, and gives them with the answer to `CHECK`. */
async function generate(rows, extensions) {
  announce(`writing ${rows.toLocaleString("en")} rows`);
  const duckdb = await openEngine("duckdb-native");
  await duckdb.execute(`CREATE TABLE t AS ${ORDERS} FROM range(${rows}) r(i)`);
  const files = extensions.map((table) => ({
    table,
    source: join(WORK_DIRECTORY, `orders.${table.replace("gz", "csv.gz")}`),
  }));
  for (const { table, source } of files) await duckdb.execute(`COPY t TO '${source}' ${COPY_OPTIONS[table]}`);
  const expected = await duckdb.answer(await duckdb.query(CHECK));
  duckdb.close();
  return { files, expected };
}

/** Native DuckDB writes no Arrow without an extension. */
async function asArrow(parquet) {
  const [{ db, close }, source] = [await openEngine("basalt"), join(WORK_DIRECTORY, "orders.arrows")];
  await db.register("t", parquet);
  await writeFile(source, await db.export("FROM 't'", { format: "arrow" }));
  await close();
  return { table: "arrows", source };
}

export async function measureLoading(options) {
  const [rows, repeats] = [Math.ceil(options.rows / 10), Math.min(options.repeats, 2)];
  const { files, expected } = await generate(rows, Object.keys(COPY_OPTIONS));
  files.push(await asArrow(files.find(({ table }) => table === "parquet").source));
  const flechette = { contents: 'export * from "@uwdata/flechette"', resolveDir: join(REPOSITORY, "bench") };
  await build({ stdin: flechette, outfile: join(WORK_DIRECTORY, "flechette.mjs"), bundle: true, format: "esm" });
  const chosen = WAYS.filter((_, index) => options.queries.includes(index + 1));
  const failures = [];

  async function measure(engine, threads) {
    const ways = chosen.filter(([, , peer]) => engine === "basalt" || engine === peer).map(([way]) => way);
    if (ways.length === 0) return {};
    announce(`loading: ${engine} on ${threadCount(threads)}`);
    const host = engine === "duckdb-native" ? runJob : runInChromium;
    const records = Object.entries(await host("loads", { engine, threads, files, ways, check: CHECK, repeats }));
    for (const [way, { answer }] of records) {
      const difference = findDifference(answer, expected, equalsComputed);
      if (difference) failures.push(`loading ${way} in ${engine}: ${difference}`);
    }
    return Object.fromEntries(
      records.map(([way, { times }]) => [way, { firstMs: times[0], warmMs: median(times.slice(1)) }]),
    );
  }

  const peer = options.peer ? { ...(await measure("duckdb-wasm", 1)), ...(await measure("duckdb-native", 1)) } : {};
  const ours = [];
  for (const threads of options.threads) ours.push(await measure("basalt", threads));
  const line = ([way, title, name]) => [
    title,
    name === "duckdb-wasm" ? "Wasm" : "native, 1T",
    milliseconds(peer[way]?.warmMs),
    ...ours.flatMap((own) => [
      milliseconds(own[way].warmMs),
      ratio(peer[way]?.warmMs / own[way].warmMs),
      ratio(peer[way]?.firstMs / own[way].firstMs),
    ]),
  ];
  const header = [
    "Source",
    "DuckDB",
    "ms",
    ...options.threads.flatMap((count) => [`Basalt ${count}T`, "Ratio", "First run"]),
  ];
  const size = megabytes((await stat(files[0].source)).size);
  const markdown = [
    `## Loading ${rows.toLocaleString("en")} rows, in Chromium`,
    `Warm, median ms, into a new table with detected types. As CSV the rows take ${size} MB.`,
    table(header, chosen.map(line)),
  ];
  return { data: { peer, ours }, markdown, failures };
}

async function measureHugeCsv({ rows, threads }) {
  const { files, expected } = await generate(Math.ceil(rows / 10), ["csv"]);
  const copies = Math.ceil((200 * rows) / (await stat(files[0].source)).size);
  announce(`loading ${copies} copies as one file`);
  const record = await runInChromium("huge-csv", { threads: threads.at(-1), files, copies, check: CHECK });
  const failure = findDifference(record.answer, [expected[0].map((sum) => sum * copies)], equalsComputed);
  const text =
    `A CSV file of ${megabytes(record.bytes)} MB loads in ${milliseconds(record.ms)} ms on ${threadCount(threads.at(-1))}, ` +
    `into ${megabytes(record.tableBytes)} MB of columns and a heap of ${megabytes(record.heapBytes)} MB.`;
  return { record, text, failure };
}

async function measureRemoteColumn({ rows }) {
  const [duckdb, path] = [await openEngine("duckdb-native"), join(WORK_DIRECTORY, "remote.parquet")];
  await duckdb.execute(`COPY (${ORDERS} FROM range(${Math.ceil(rows * 0.54)}) r(i)) TO '${path}'`);
  const ask = async (sql) => duckdb.answer(await duckdb.query(sql));
  const query = "SELECT sum(price) FROM ";
  const [[columnBytes]] = await ask(
    `SELECT sum(total_compressed_size)::DOUBLE FROM parquet_metadata('${path}') WHERE path_in_schema = 'price'`,
  );
  const [site, basalt] = [await serveFiles({ "/t": await readFile(path) }), await openEngine("basalt")];
  await basalt.db.register("t", new URL("/t", site.url));
  const failure = findDifference(
    basalt.answer(await basalt.query(`${query} 't'`)),
    await ask(`${query} '${path}'`),
    equalsComputed,
  );
  await Promise.all([basalt.close(), duckdb.close(), site.close()]);
  const record = { bytes: site.files["/t"].length, columnBytes, fetched: site.sent, requests: site.requests.length };
  const text =
    `Summing a column of ${megabytes(columnBytes)} MB in a remote Parquet file of ${megabytes(record.bytes)} MB ` +
    `fetches ${megabytes(record.fetched)} MB, ${ratio(record.fetched / columnBytes)} the column, in ${record.requests} requests.`;
  return { record, text, failure };
}

export async function measureLargeFiles(options) {
  const results = [await measureHugeCsv(options), await measureRemoteColumn(options)];
  return {
    data: results.map(({ record }) => record),
    markdown: ["## Large files", ...results.map(({ text }) => text)],
    failures: results.flatMap(({ failure }) => (failure ? [`large files: ${failure}`] : [])),
  };
}
