import assert from "node:assert/strict";
import { test } from "node:test";
import { BasaltError, Database } from "basaltdb";
import { collect, csv, failureOf, leftovers, NOTHING_LEFT, open, scalar } from "../support/database.mjs";
import { nestingFaults } from "../support/nesting.mjs";

test("an error has a code, points at the mistake and suggests a near name", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE trips (fare INT)");
  const cases = [
    ["SELECT '🌋',\r\n  '🌋', frae FROM trips", "UNKNOWN_COLUMN", "frae", /Did you mean "fare"/],
    ["SELECT * FROM tirps", "UNKNOWN_TABLE", "tirps", /Did you mean "trips"/],
    ["SELECT uppre('a')", "UNKNOWN_FUNCTION", "uppre", /Did you mean "upper"/],
    ["SELECT 1 FROM trips WHERE ) = 1", "SYNTAX", ")", /\)/],
  ];
  for (const [sql, code, mistake, message] of cases) {
    const error = await failureOf(db.query(sql));
    assert.ok(error instanceof BasaltError);
    assert.deepEqual([error.code, error.position], [code, sql.indexOf(mistake)]);
    assert.match(error.message, message);
  }
  await assert.rejects(db.exec("SELECT 1;\nSELECT x"), { line: 2, column: 8, position: 17 });
});

test("a wrong call is refused by name", async (context) => {
  const db = await open(context);
  const cases = [
    [() => Database.open({ thraeds: 2 }), "UNSUPPORTED", /"thraeds".*threads/],
    [() => Database.open({ threads: 0 }), "INVALID_ARGUMENT", /"threads"/],
    [() => db.query("SELECT 1", [], { rowMode: "arrays" }), "INVALID_ARGUMENT", /"rowMode"/],
    [() => db.query("SELECT 1", { rowMode: "array" }), "INVALID_ARGUMENT", /Options come third/],
    [() => db.query("SELECT ?, ?", [1]), "INVALID_ARGUMENT", /2 parameters, but got 1/],
    [() => db.query("SELECT 1; SELECT 2"), "SYNTAX", /2 statements/],
    [() => db.query(42), "INVALID_ARGUMENT", /must be a string/],
    [() => collect(db.stream("SELECT 1", [], { idleTimeoutMs: -1 })), "INVALID_ARGUMENT", /"idleTimeoutMs"/],
  ];
  for (const [call, code, message] of cases) await assert.rejects(call, { code, message });
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("nesting of any depth gives its answer or is refused", async (context) => {
  assert.deepEqual(await nestingFaults(await open(context, { threads: 2 })), []);
});

const SCATTERED = "(SELECT i * 2654435761 % 1000000000039 AS k FROM range(2000000000) r(i))";

for (const threads of [1, 2]) {
  test(`past memoryLimit a call fails and the next one works, on ${threads} threads`, async (context) => {
    const db = await open(context, { threads, memoryLimit: 20e6 });
    const calls = [
      () => db.query(`SELECT * FROM ${SCATTERED}`),
      () => db.query(`SELECT * FROM ${SCATTERED} ORDER BY k`),
      () => db.query(`SELECT k, count(*) FROM ${SCATTERED} GROUP BY k`),
      () => db.query(`CREATE TABLE t AS SELECT * FROM ${SCATTERED}`),
      () => db.query("SELECT repeat('x', 1000000000)"),
      () => db.load("t", csv(Array.from({ length: 500_000 }, (_, n) => `${n}${"-".repeat(60)}\n`).join(""))),
    ];
    for (const call of calls) {
      await assert.rejects(call, { code: "OUT_OF_MEMORY", message: /memoryLimit/ }, String(call));
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);
      assert.equal(await scalar(db, "SELECT count(DISTINCT i % 10) FROM range(1000) r(i)"), 10);
    }
  });
}

test("the default limit is reached before the memory ends, and addresses above 2 GiB work", async (context) => {
  const db = await open(context, { threads: 2 });
  const wide = "SELECT i::DOUBLE / 3 AS a, i::DOUBLE / 7 AS b FROM range(?) r(i)";
  await db.query(`CREATE TABLE ballast AS ${wide}`, [140_000_000]);
  assert.ok((await db.status()).memoryUsed > 2 ** 31);
  const text = "high".repeat(5_000_000);
  assert.ok((await scalar(db, "SELECT ?", [text])) === text);
  await assert.rejects(db.query(`INSERT INTO ballast ${wide}`, [1e9]), { code: "OUT_OF_MEMORY" });
  await assert.rejects(db.query(`SELECT count(DISTINCT k) FROM ${SCATTERED}`), { code: "OUT_OF_MEMORY" });
  assert.equal(await scalar(db, "SELECT max(a) FROM ballast"), 139_999_999 / 3);
});

test("what the heap cannot hold is an ordinary error, also where the budget has room", async (context) => {
  const db = await open(context, { threads: 2 });
  const long = "(SELECT repeat('x', 3000) || i AS k FROM range(2000000000) r(i))";
  const scripts = [
    `SELECT k, count(*) FROM ${long} GROUP BY k`,
    `SELECT * FROM ${long} ORDER BY k`,
    "SELECT length(repeat('x', 1500000000) || repeat('y', 1500000000))",
    `SELECT ${" ".repeat(50_000_000)} 1`,
    "SELECT 1;".repeat(2_000_000),
  ];
  for (const script of scripts) {
    await assert.rejects(db.exec(script), { code: "OUT_OF_MEMORY" }, script.slice(0, 80));
    assert.equal(await scalar(db, "SELECT count(DISTINCT i) FROM range(1000000) r(i)"), 1_000_000);
  }
});
