/**
 * DuckDB-Wasm as its documentation sets it up: the `eh` bundle in a worker, with default settings.
 * Asked for threads, in a page, it is the experimental `coi` bundle.
 */

import { timeCell } from "../answers.mjs";
import { copyStatement, createStatement, MEMORY_QUERY } from "./duckdb-sql.mjs";

const IN_NODE = typeof window === "undefined";
const DISTRIBUTION = new URL("../node_modules/@duckdb/duckdb-wasm/dist/", import.meta.url);
/** Arrow's type ids. */
const FLOAT = 3;
const DECIMAL = 7;
const TIMES = [8, 10];

async function startInPage(bundle) {
  const duckdb = await import("../../target/bench/duckdb-browser.mjs");
  const worker = new Worker(new URL(`duckdb-browser-${bundle}.worker.js`, DISTRIBUTION));
  const helper = bundle === "coi" ? new URL("duckdb-browser-coi.pthread.worker.js", DISTRIBUTION).href : null;
  return { duckdb, worker, helper, binary: new URL(`duckdb-${bundle}.wasm`, DISTRIBUTION).href };
}

async function startInNode() {
  const { fileURLToPath } = await import("node:url");
  const { Worker } = await import("node:worker_threads");
  const path = (name) => fileURLToPath(new URL(name, DISTRIBUTION));
  const duckdb = (await import(new URL("duckdb-node.cjs", DISTRIBUTION))).default;
  // Started as a worker, the package's entry file imitates a Web Worker's globals and then loads `mod`.
  const thread = new Worker(path("duckdb-node.cjs"), { workerData: { mod: path("duckdb-node-eh.worker.cjs") } });
  const worker = {
    addEventListener: (type, listener) => thread.on(type, (data) => listener(type === "message" ? { data } : data)),
    postMessage: (message, transfer) => thread.postMessage(message, transfer),
    terminate: () => thread.terminate(),
  };
  return { duckdb, worker, binary: path("duckdb-eh.wasm") };
}

export async function open({ threads = 1 } = {}) {
  const { duckdb, worker, binary, helper } = await (IN_NODE ? startInNode() : startInPage(threads > 1 ? "coi" : "eh"));
  const db = new duckdb.AsyncDuckDB(new duckdb.VoidLogger(), worker);
  await db.instantiate(binary, helper);
  if (helper) await db.open({ maximumThreads: threads });
  const connection = await db.connect();
  const register = (file) => db.registerFileHandle(file.name, file, duckdb.DuckDBDataProtocol.BROWSER_FILEREADER, true);
  return {
    register,
    execute: (sql) => connection.query(sql),
    async load(table, source) {
      const name = `${table}.csv`;
      if (IN_NODE) await db.registerFileURL(name, source, duckdb.DuckDBDataProtocol.NODE_FS, false);
      else await db.registerFileHandle(name, source, duckdb.DuckDBDataProtocol.BROWSER_FILEREADER, true);
      await connection.query(copyStatement(table, name));
    },
    async create(table, source) {
      if (!(source instanceof File)) {
        return connection.insertArrowFromIPCStream(Array.isArray(source) ? await toArrow(source) : source, {
          name: table,
        });
      }
      await register(source);
      await connection.query(createStatement(table, source.name));
    },
    // An Arrow table: unlike Basalt, it is not charged for building rows.
    query: (sql) => connection.query(sql),
    readRows: async (sql) => (await connection.query(sql)).toArray().map((row) => row.toJSON()),
    async readColumns(sql) {
      const table = await connection.query(sql);
      return table.schema.fields.map((_, at) => table.getChildAt(at).toArray());
    },
    answer,
    memory: async () => ({ tableBytes: answer(await connection.query(MEMORY_QUERY))[0][0] }),
    close: () => db.terminate(),
  };
}

/** DuckDB-Wasm takes objects as Arrow. */
async function toArrow(objects) {
  const { tableFromArrays, tableToIPC } = await import("../../target/bench/flechette.mjs");
  const columns = Object.keys(objects[0]).map((name) => [name, objects.map((object) => object[name])]);
  return tableToIPC(tableFromArrays(Object.fromEntries(columns)), { format: "stream" });
}

function answer(table) {
  const columns = table.schema.fields.map(({ type }, at) => Array.from(table.getChildAt(at), (v) => cell(v, type)));
  return Array.from({ length: table.numRows }, (_, row) => columns.map((column) => column[row]));
}

function cell(value, type) {
  if (value === null || type.typeId === FLOAT) return value;
  if (TIMES.includes(type.typeId)) return timeCell(value);
  return type.typeId === DECIMAL ? decimalText(value, type.scale) : String(value);
}

/** `words` is a 128-bit integer, low word first. */
function decimalText(words, scale) {
  const bits = Array.from(words).reduceRight((high, word) => (high << 32n) | BigInt(word), 0n);
  const units = BigInt.asIntN(128, bits);
  if (scale === 0) return String(units);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  return `${units < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}
