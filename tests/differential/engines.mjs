/** Each engine has `run(sql)`, which gives `{ types, rows }` or `{ code, message }`, and `close()`. */

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

// DuckDB is large, so only the benchmarks' package installs it.
const { DuckDBInstance } = createRequire(new URL("../../bench/", import.meta.url))("@duckdb/node-api");

export async function openDuckdb() {
  const instance = await DuckDBInstance.create(":memory:", { threads: "1" });
  const connection = await instance.connect();
  return {
    async run(sql) {
      try {
        const result = await connection.runAndReadAll(sql);
        return { types: result.columnTypes().map(String), rows: result.getRows() };
      } catch (error) {
        return { code: "DUCKDB", message: error.message };
      }
    },
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

/** The built package, and so the WebAssembly engine. */
export async function openPackage({ threads, tiny }) {
  const { Database } = await import("basaltdb");
  const db = await Database.open({ threads, tuning: tiny ? "tiny" : undefined });
  return {
    run: (sql) =>
      db.query(sql, [], { rowMode: "array", asText: true }).then(
        ({ fields, rows }) => ({ types: fields.map(({ type }) => type), rows }),
        ({ code, message }) => ({ code, message }),
      ),
    close: () => db.close(),
  };
}

/** The `sql-pipe` program, whose debug build has the engine's assertions. */
export function openNative(program, { threads, tiny }) {
  const child = spawn(program, [String(threads), tiny ? "tiny" : "default"], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async run(sql) {
      child.stdin.write(`${JSON.stringify(sql)}\n`);
      const { value, done } = await lines.next();
      if (done) throw new Error(`sql-pipe ended while running ${sql}`);
      return JSON.parse(value);
    },
    close: () => child.stdin.end(),
  };
}
