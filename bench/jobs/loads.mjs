/** Times each way of making a new table from the same rows, with no schema given. */

import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

const bytesOf = async (file) => new Uint8Array(await file.arrayBuffer());

async function objectsOf(file) {
  return (await file.text()).trimEnd().split("\n").map(JSON.parse);
}

/** Each way has the file that it starts from, and what is done to that before the clock starts. */
const SOURCES = {
  csv: ["csv"],
  gzip: ["gz"],
  arrow: ["arrows", bytesOf],
  objects: ["jsonl", objectsOf],
  parquet: ["parquet"],
  jsonl: ["jsonl"],
  json: ["json"],
};

export async function run({ engine: name, threads, files, ways, check, repeats }) {
  const engine = await openEngine(name, { threads });
  const records = {};
  for (const way of ways) {
    const [extension, prepare = (file) => file] = SOURCES[way];
    const source = await prepare(files.find(({ table }) => table === extension).source);
    const times = [];
    while (times.length <= repeats) {
      await engine.execute("DROP TABLE IF EXISTS t");
      // DuckDB-Wasm takes the buffer away.
      const own = source instanceof Uint8Array ? source.slice() : source;
      times.push((await timed(() => engine.create("t", own))).ms);
    }
    records[way] = { times, answer: await engine.answer(await engine.query(check)) };
  }
  await engine.close();
  return records;
}
