/** `Result.arrow()`, as other libraries read it. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Database } from "basaltdb";
import { apacheArrow, flechette } from "../../bench/engines/arrow.mjs";
import { open } from "../support/database.mjs";
import { TYPED_VALUES, typedRows } from "../support/typed-values.mjs";

const db = await Database.open();
after(() => db.close());

const read = (result) => flechette.tableFromIPC(result.arrow(), { useBigInt: true, useDecimalInt: true });

test("values keep their digits, fields and NULLs", async () => {
  const result = await db.query(`
    SELECT true AS b, -5000000000 AS n, 9007199254740993 AS big, -7.05 AS d, 0.5::DOUBLE AS f, 'é🙂' AS s,
      DATE '1969-12-31' AS day, TIME '13:45:30.000001' AS t, TIMESTAMP '2024-01-01 00:00:00.5' AS ts,
      INTERVAL '3 days' AS days, INTERVAL '14 months' AS months, [1, NULL] AS l, {'a': 'x', 'b': NULL} AS o, NULL AS z`);
  const [{ days, months, l, ...row }] = read(result).toArray();
  assert.deepEqual(row, {
    ...{ b: true, n: -5000000000n, big: 9007199254740993n, d: -705n, f: 0.5, s: "é🙂", day: -86_400_000 },
    ...{ t: 49_530_000_001n, ts: Date.UTC(2024, 0, 1, 0, 0, 0, 500), o: { a: "x", b: null }, z: null },
  });
  assert.deepEqual(
    [[...days], [...months], [...l]],
    [
      [0, 3, 0],
      [14, 0, 0],
      [1, null],
    ],
  );
});

test("every type has one schema, with rows and without", async () => {
  const tables = [];
  for (const rows of [0, 10_000]) tables.push(apacheArrow.tableFromIPC((await db.query(typedRows(rows))).arrow()));
  const [empty, full] = tables;
  assert.deepEqual([empty.numRows, full.numRows, full.numCols], [0, 10_000, TYPED_VALUES.length]);
  assert.equal(String(empty.schema), String(full.schema));
  assert.match(String(full.schema), /Struct<{a:Int32, b, "c"\):List<Utf8>}>/);
  for (let index = 0; index < full.numCols; index++) assert.equal(full.getChildAt(index).nullCount, 3333);
});

test("batches are joined in order, whether their text repeats or not", async (context) => {
  const tiny = await open(context, { tuning: "tiny" });
  await tiny.exec(`CREATE TABLE t AS SELECT i::INTEGER AS i, nullif('k' || i % 3, 'k0') AS few, 'row ' || i AS many,
    range(i % 4)::VARCHAR[] AS list FROM range(50) r(i)`);
  const result = await tiny.query("FROM t");
  await tiny.close();
  assert.deepEqual(read(result).toArray(), result.rows);
});

test("a value that a query hides is not in the bytes", async () => {
  const result = await db.query("SELECT nullif(s, 'secret') AS s FROM (VALUES ('secret'), ('open')) v(s)");
  assert.equal(Buffer.from(result.arrow()).includes("secret"), false);
  assert.deepEqual(read(result).toArray(), [{ s: null }, { s: "open" }]);
});

test("dates that are asked for as strings are text", async () => {
  const result = await db.query("SELECT DATE '2024-02-29' AS day, 1.5 AS n", [], { date: "string" });
  assert.deepEqual(read(result).toArray(), [{ day: "2024-02-29", n: 15n }]);
});
