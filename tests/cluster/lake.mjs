/** A database with a schema of its own on the cluster, and ways to run one query on local and on remote tables. */

import { randomUUID } from "node:crypto";
import { equalsComputed, findDifference } from "../../bench/answers.mjs";
import { arrays, open } from "../support/database.mjs";

export const url = process.env.BASALT_TRINO_URL;

/** `lake.t` is the table `t` of a new schema. Trino lists the database's queries under the user `schema`. */
export async function openLake(context, options) {
  const db = await open(context, options);
  const schema = `s${randomUUID().slice(0, 8)}`;
  await db.attach("lake", { type: "trino", url, catalog: "iceberg", schema, user: schema });
  await db.exec(`CREATE SCHEMA lake.${schema}; CREATE SCHEMA there`);
  return { db, schema };
}

/** Copies a local table to the cluster. In the schema `there`, its name then means the copy, with the same types. */
export async function mirror(db, table) {
  const columns = await arrays(db, `SELECT column_name, column_type, extra FROM (DESCRIBE main."${table}")`);
  const time = columns.find(([, , extra]) => extra === "designated timestamp");
  const typed = columns.map(([name, type]) => `"${name}"::${type} AS "${name}"`).join(", ");
  await db.exec(`
    CREATE OR REPLACE TABLE lake."${table}" AS FROM main."${table}";
    CREATE OR REPLACE VIEW there."${table}" AS SELECT ${typed} FROM lake."${table}" ${time ? `TIMESTAMP("${time[0]}")` : ""}`);
}

export async function inSchema(db, schema, run) {
  await db.query(`USE ${schema}`);
  return run().finally(() => db.query("USE main"));
}

const FLOATS = ["DOUBLE", "FLOAT"];

/** Floats are numbers, which `differenceOf` lets differ in their last digits. All else is exact text. */
export async function answerOf(db, sql, params = []) {
  const { fields, rows, engine } = await db.query(sql, params, { rowMode: "array", asText: true });
  const cell = (text, at) =>
    FLOATS.includes(fields[at].type) && Number.isFinite(Number(text ?? "-")) ? Number(text) : text;
  return { types: fields.map(({ type }) => type), rows: rows.map((row) => row.map(cell)), engine };
}

export function differenceOf(actual, expected, isOrdered) {
  if (String(actual.types) !== String(expected.types)) return `types ${actual.types} instead of ${expected.types}`;
  const key = (row) => JSON.stringify(row.map((cell) => (typeof cell === "number" ? cell.toPrecision(8) : cell)));
  const inOrder = ({ rows }) =>
    isOrdered ? rows : rows.toSorted((a, b) => (key(a) < key(b) ? -1 : Number(key(a) > key(b))));
  return findDifference(inOrder(actual), inOrder(expected), equalsComputed);
}

/** The operators that run here, and the statements that are sent. */
export async function planOf(db, sql, params) {
  const [[plan]] = await arrays(db, `EXPLAIN ${sql}`, params);
  const lines = plan.split("\n").filter((line) => !line.startsWith("Live:"));
  const operators = lines.filter((line) => /\(~[\d,]+ rows?\)$/.test(line)).map((line) => line.match(/\w+/)[0]);
  const sent = lines.flatMap((line, at) => (line.includes("Remote query") ? lines[at + 1].replace(/^[│ ]+/, "") : []));
  return { plan, operators, sent };
}
