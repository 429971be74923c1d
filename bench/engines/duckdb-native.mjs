import { DuckDBInstance, DuckDBTimestampValue, DuckDBTypeId } from "@duckdb/node-api";
import { timeCell } from "../answers.mjs";
import { copyStatement, createStatement, MEMORY_QUERY } from "./duckdb-sql.mjs";

export async function open({ threads } = {}) {
  const instance = await DuckDBInstance.create(":memory:", threads ? { threads: String(threads) } : {});
  const connection = await instance.connect();
  return {
    execute: (sql) => connection.run(sql),
    load: (table, path) => connection.run(copyStatement(table, path)),
    create: (table, path) => connection.run(createStatement(table, path)),
    // The whole result is computed and held in native memory, as in Basalt's native runner.
    query: (sql) => connection.run(sql),
    readRows: async (sql) => (await connection.runAndReadAll(sql)).getRowObjects(),
    readColumns: async (sql) => (await connection.runAndReadAll(sql)).getColumns(),
    answer,
    memory: async () => ({ tableBytes: (await answer(await connection.run(MEMORY_QUERY)))[0][0] }),
    close: () => instance.closeSync(),
  };
}

async function answer(result) {
  const isFloat = result.columnTypes().map(({ typeId }) => [DuckDBTypeId.DOUBLE, DuckDBTypeId.FLOAT].includes(typeId));
  const rows = await result.getRows();
  const text = (value) => (value instanceof DuckDBTimestampValue ? timeCell(Number(value.micros / 1000n)) : `${value}`);
  return rows.map((row) => row.map((value, at) => (value === null || isFloat[at] ? value : text(value))));
}
