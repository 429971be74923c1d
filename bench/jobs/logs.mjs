/** Each way of turning an Apache log into a table of nine typed columns. */

import { openEngine } from "../engines/index.mjs";
import { LOG_FILTERS } from "./log-lines.mjs";
import { timed } from "./timing.mjs";

const LINE = /^(\S+) \S+ (\S+) \[([^\]]+)\] "(\S+) (\S+) [^"]*" (\d+) (\d+|-) "([^"]*)" "([^"]*)"/gm;
const NAMES = ["clientip", "auth", "ts", "verb", "request", "response", "bytes", "referrer", "agent"];
const MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec";
const CHUNK_BYTES = 8 << 20;

function microseconds(text) {
  const two = (at) => text.charCodeAt(at) * 10 + text.charCodeAt(at + 1) - 528;
  const minutes = two(15) - (text[21] === "-" ? -1 : 1) * (60 * two(22) + two(24));
  return (
    1000 * Date.UTC(100 * two(7) + two(9), MONTHS.indexOf(text.slice(3, 6)) / 3, two(0), two(12), minutes, two(18))
  );
}

/** Builds Arrow's buffers by hand, which is several times as fast as its builders are. The log is ASCII. */
function toArrow(arrow, text) {
  const columns = NAMES.map(() => []);
  for (let match = LINE.exec(text); match; match = LINE.exec(text)) {
    for (let at = 0; at < NAMES.length; at++) columns[at].push(match[at + 1]);
  }
  const vector = (values, name) => {
    if (name === "ts" || name === "response" || name === "bytes") {
      const data = new Float64Array(values.length);
      for (let row = 0; row < data.length; row++) data[row] = name === "ts" ? microseconds(values[row]) : +values[row];
      return arrow.makeVector(data);
    }
    const valueOffsets = new Int32Array(values.length + 1);
    for (let row = 0; row < values.length; row++) valueOffsets[row + 1] = valueOffsets[row] + values[row].length;
    const data = new TextEncoder().encode(values.join(""));
    return arrow.makeVector(arrow.makeData({ type: new arrow.Utf8(), length: values.length, valueOffsets, data }));
  };
  return arrow.tableToIPC(
    new arrow.Table(Object.fromEntries(NAMES.map((name, at) => [name, vector(columns[at], name)]))),
  );
}

const WAYS = {
  pipeline: ({ db }, file) => db.pipeline({ input: file, filters: LOG_FILTERS, output: { table: "t" } }).done,

  /** The page parses the next chunk while DuckDB's worker inserts the last, so this way uses two cores. */
  async loop(engine, file) {
    const arrow = await import("../../target/bench/arrow.mjs");
    await engine.execute(`CREATE TABLE t (clientip TEXT, auth TEXT, ts TIMESTAMP, verb TEXT, request TEXT, response INT,
      bytes BIGINT, referrer TEXT, agent TEXT)`);
    const insert = `INSERT INTO t SELECT * REPLACE (make_timestamp(ts::BIGINT) AS ts, try_cast(bytes AS BIGINT) AS bytes) FROM chunk;
      DROP TABLE chunk`;
    const [read, inserts] = [(at) => file.slice(at, at + CHUNK_BYTES).text(), []];
    for (let [at, rest, next] = [0, "", read(0)]; at < file.size; at += CHUNK_BYTES) {
      const text = rest + (await next);
      const end = text.lastIndexOf("\n") + 1;
      [rest, next] = [text.slice(end), read(at + CHUNK_BYTES)];
      inserts.push(engine.create("chunk", toArrow(arrow, text.slice(0, end))), engine.execute(insert));
    }
    await Promise.all(inserts);
  },

  async regexp_extract(engine, file) {
    await engine.register(file);
    await engine.execute(`CREATE TABLE t AS SELECT clientip, auth, strptime(ts, '%d/%b/%Y:%H:%M:%S %z')::TIMESTAMP AS ts, verb, request,
        response::INT AS response, try_cast(bytes AS BIGINT) AS bytes, referrer, agent
      FROM (SELECT unnest(regexp_extract(line, '${LINE.source}', ['${NAMES.join("', '")}']))
        FROM read_csv('${file.name}', columns = {line: 'TEXT'}, delim = '\x01', quote = '', escape = '', auto_detect = false))`);
  },
};

export async function run({ engine: name, threads, way, files: [{ source: file }], isInMemory, check, repeats }) {
  const source = isInMemory ? new Uint8Array(await file.arrayBuffer()) : file;
  const [engine, times] = [await openEngine(name, { threads }), []];
  while (times.length <= repeats) {
    await engine.execute("DROP TABLE IF EXISTS t");
    times.push((await timed(() => WAYS[way](engine, source))).ms);
  }
  const answer = engine.answer(await engine.query(check));
  await engine.close();
  return { times, answer };
}
