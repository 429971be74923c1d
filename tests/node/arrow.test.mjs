/** Arrow to and from the JavaScript libraries. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Database } from "basaltdb";
import { apacheArrow, flechette } from "../../bench/engines/arrow.mjs";
import { arrays, exported } from "../support/database.mjs";
import { asText, typedRows } from "../support/typed-values.mjs";

const db = await Database.open();
after(() => db.close());

async function loaded(source) {
  await db.load("t", source, { ifExists: "replace" });
  return db.query("FROM t");
}

const COLUMNS = {
  id: Int32Array.of(1, 2, 3),
  big: BigInt64Array.of(-1n, 0n, 9007199254740993n),
  score: [0.5, null, 2],
  city: ["Oslo", null, "Oslo"],
  at: [new Date("2024-02-29T12:00:00.001Z"), null, new Date(0)],
  ok: [true, false, null],
  tags: [["a", "b"], [], null],
  point: [{ x: 1.5 }, null, { x: 2.5 }],
};
const ROWS = [
  { id: 1, big: -1, score: 0.5, city: "Oslo", at: COLUMNS.at[0], ok: true, tags: ["a", "b"], point: { x: 1.5 } },
  { id: 2, big: 0, score: null, city: null, at: null, ok: false, tags: [], point: null },
  { id: 3, big: 9007199254740993n, score: 2, city: "Oslo", at: COLUMNS.at[2], ok: null, tags: null, point: { x: 2.5 } },
];

for (const format of ["stream", "file"]) {
  test(`apache-arrow's ${format} is loaded`, async () => {
    const { Field, Float64, List, Struct, Utf8, vectorFromArray } = apacheArrow;
    const tags = vectorFromArray(COLUMNS.tags, new List(new Field("item", new Utf8(), true)));
    const point = vectorFromArray(COLUMNS.point, new Struct([new Field("x", new Float64(), true)]));
    const table = apacheArrow.tableFromArrays({ ...COLUMNS, tags, point });
    assert.deepEqual((await loaded(apacheArrow.tableToIPC(table, format))).rows, ROWS);
    const bytes = apacheArrow.tableToIPC(table.concat(table).slice(1, 5), format);
    assert.deepEqual((await loaded(new Blob([bytes]).stream())).rows, [...ROWS, ...ROWS].slice(1, 5));
  });

  test(`flechette's ${format} is loaded`, async () => {
    const table = flechette.tableFromArrays(COLUMNS, { maxBatchRows: 2 });
    assert.deepEqual((await loaded(flechette.tableToIPC(table, { format }))).rows, ROWS);
  });
}

test("a stream with no rows adds none", async () => {
  await db.exec("CREATE TABLE empty (a INTEGER)");
  const report = await db.load("empty", apacheArrow.tableToIPC(apacheArrow.tableFromArrays({ a: new Int32Array(0) })));
  assert.deepEqual([report.rows, await arrays(db, "SELECT count(*) FROM empty")], [0, [[0]]]);
});

test("exports and results hold the same table, which loads back unchanged", async () => {
  const sql = `SELECT *, row(1, 'x') AS pair FROM (${typedRows(100)})`;
  const exports = ["arrow", "arrow-file"].map((format) => exported(db, sql, { format }));
  const all = [(await db.query(sql)).arrow(), ...(await Promise.all(exports))];
  const contents = (bytes) => {
    const table = flechette.tableFromIPC(bytes, { useBigInt: true, useDecimalInt: true, useBigIntTimestamp: true });
    const { schema, numRows } = apacheArrow.tableFromIPC(bytes);
    return [table.schema.fields, table.toArray(), String(schema), numRows];
  };
  for (const bytes of all) {
    assert.deepEqual(contents(bytes), contents(all[0]));
    await loaded(bytes);
    assert.deepEqual(await asText(db, "FROM t"), await asText(db, sql));
  }
});
