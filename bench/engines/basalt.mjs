import { Database } from "../../pkg/dist/index.js";
import { timeCell } from "../answers.mjs";

export async function open({ threads, path, key } = {}) {
  const db = await Database.open({ threads, path, key });
  if (threads && db.info.threads !== threads) {
    await db.close();
    throw new Error(`Basalt runs on ${db.info.threads} of the ${threads} threads asked for. ${db.info.reason}`);
  }
  return {
    db,
    execute: (sql) => db.exec(sql),
    load: (table, source) => db.load(table, source),
    create: (table, source) => db.load(table, source),
    async query(sql) {
      const result = await db.query(sql);
      // Rows are built when first read, and that belongs in the time.
      return { fields: result.fields, rows: result.rows };
    },
    readRows: async (sql) => (await db.query(sql)).rows,
    async readColumns(sql) {
      const result = await db.query(sql);
      return result.fields.map((_, at) => result.column(at));
    },
    answer: ({ fields, rows }) =>
      rows.map((row) => Object.values(row).map((value, at) => cell(value, fields[at].type))),
    async memory() {
      const { memoryUsed, heapBytes } = await db.status();
      return { tableBytes: memoryUsed, heapBytes };
    },
    close: () => db.close(),
  };
}

function cell(value, type) {
  if (value === null || type === "DOUBLE" || type === "FLOAT") return value;
  return value instanceof Date ? timeCell(value) : String(value);
}
