/** Loads and queries damaged files. Each must give rows or an ordinary error, promptly, and leave nothing behind. */

import { gzipSync } from "node:zlib";
import { Database } from "../../pkg/dist/index.js";
import { seeded } from "../differential/random.mjs";
import { exported, leftovers } from "../support/database.mjs";
import { typedRows } from "../support/typed-values.mjs";
import { mutate } from "./mutate.mjs";

const QUERIES = [
  typedRows(7),
  "SELECT i, i / 8 AS half, 'city ' || i % 3 AS city, DATE '2024-01-01' + i::INT AS day FROM range(200) r(i)",
  "SELECT [{'a': i, 'b': [i::VARCHAR, NULL]}, NULL] AS nested, nullif(i % 4, 0) = 1 AS flag FROM range(20) r(i)",
];
const EXPORTS = {
  csv: [{ format: "csv" }, { format: "csv-spreadsheet", delimiter: ";" }],
  json: [{ format: "json" }, { format: "jsonl" }],
  parquet: ["none", "none", "snappy", "zstd", "gzip"].map((compression, at) => ({
    format: "parquet",
    compression,
    rowGroupSize: at ? 100 : 4,
  })),
  arrow: [{ format: "arrow" }, { format: "arrow-file" }],
};
const BY_HAND = {
  csv: [
    'Report\r\n\r\nday;amount;note\r\n31.01.2024;1.234,50;"a ""b"""\r\n1.2.2024;-7,5;\r\n;;\r\n',
    "a, b, c\n1/2/2024 9:30 PM, 00501, yes\n1/13/2024 10:00 AM, 10001, no\n",
    Buffer.from("\ufeffsep=|\nt|at\n09:30:00|2024-01-31T09:30:00.123456789Z\n", "utf16le"),
  ],
  json: ['[{"a": 1, "b": {"c": [1.5, null, "x\\u00e9"]}}, {"a": "2024-01-31", "d": [[]]}]', "[1, 2e3, null]"],
};
const CSV_OPTIONS = [
  { escape: "\\" },
  { comment: "#" },
  { nullPadding: true },
  { header: false },
  { encoding: "shift_jis" },
  { dateFormat: "%d.%m.%Y" },
];
const LONGEST_MILLISECONDS = 60_000;

export const FORMATS = Object.keys(EXPORTS);

/** Runs the cases from `seed` on until `isOver(count)`. `samples` are further sound files to start from. */
export async function fuzz({ format, seed, isOver, samples = [], onFault }) {
  const open = () =>
    Promise.all(
      [{ threads: 2 }, { threads: 1, tuning: "tiny" }].map((options) =>
        Database.open({ ...options, memoryLimit: 200e6 }),
      ),
    );
  let databases = await open();
  const files = [...samples, ...(BY_HAND[format] ?? []).map((text) => Buffer.from(text))];
  for (const query of QUERIES)
    for (const options of EXPORTS[format]) files.push(await exported(databases[0], query, options));
  const tally = { cases: 0, loaded: 0, faults: 0 };
  for (; !isOver(tally.cases); tally.cases++) {
    const random = seeded(seed + tally.cases);
    const [original, isText] = [random.pick(files), format in BY_HAND];
    const damage = (bytes) => mutate(bytes, files, random, isText);
    const bytes = random.choose([
      [40, () => damage(original)],
      [1, () => damage(gzipSync(original))],
      [1, () => gzipSync(damage(original))],
    ]);
    const options = {
      ...(format === "csv" && random.chance(0.3) && random.pick(CSV_OPTIONS)),
      ...(isText && random.chance(0.3) && { maxRejected: random.pick([1, Infinity]) }),
    };
    // A file of a few bytes may rightly hold millions of rows, and packs of seven rows would take long for those.
    const db = isText || bytes.length < 2000 ? random.pick(databases) : databases[0];
    const fault = await attempt(db, { original, bytes, options }, random, tally);
    if (fault) {
      tally.faults++;
      await onFault({ seed: seed + tally.cases, bytes, options, fault });
      await Promise.all(databases.map((db) => db.close()));
      databases = await open();
    }
  }
  await Promise.all(databases.map((db) => db.close()));
  return tally;
}

/** Describes the fault, if there is one. */
async function attempt(db, { original, bytes, options }, random, tally) {
  const signal = AbortSignal.timeout(LONGEST_MILLISECONDS);
  const load = (source) => db.load("t", source, { ...options, signal });
  const read = (from) => db.query(`FROM ${from} LIMIT 1000`, [], { signal, asText: true });
  try {
    await random.choose([
      [2, () => load(bytes).then(() => read("t"))],
      [1, () => load(new Blob([bytes]).stream()).then(() => read("t"))],
      [
        1,
        () =>
          load(original)
            .then(() => load(bytes))
            .then(() => read("t")),
      ],
      [1, () => db.register("f", bytes).then(() => read("'f'"))],
    ]);
    tally.loaded++;
  } catch (error) {
    if (error.name !== "BasaltError" || ["INTERNAL", "WORKER_DIED", "CANCELLED"].includes(error.code))
      return `${error.code}: ${error.message}`;
  }
  await db.query("DROP TABLE IF EXISTS t");
  const left = await leftovers(db);
  return Object.values(left).some(Boolean) ? `left behind: ${JSON.stringify(left)}` : undefined;
}
