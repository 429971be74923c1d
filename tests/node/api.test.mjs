import assert from "node:assert/strict";
import { test } from "node:test";
import { Database, sql } from "basaltdb";
import { arrays, collect, ENDLESS, ENDLESS_ROWS, failureOf, open, scalar } from "../support/database.mjs";

test("a result has rows, fields, columns and counts", async (context) => {
  const db = await open(context);
  await db.query("CREATE TABLE t (id INTEGER, name VARCHAR)");
  assert.equal((await db.query("INSERT INTO t VALUES (?, ?), (?, ?)", [1, "one", 2, null])).affectedRows, 2);
  const result = await db.query("SELECT * FROM t WHERE id <= $1 AND $1 > 0 ORDER BY id", [2]);
  assert.deepEqual(JSON.parse(JSON.stringify(result)), {
    rows: [
      { id: 1, name: "one" },
      { id: 2, name: null },
    ],
    fields: [
      { name: "id", type: "INTEGER" },
      { name: "name", type: "VARCHAR" },
    ],
    affectedRows: 0,
    engine: "column",
  });
  assert.deepEqual(result.column("id"), Int32Array.of(1, 2));
  assert.deepEqual(result.column(1), ["one", null]);
  assert.throws(() => result.column("nmae"), { code: "UNKNOWN_COLUMN", message: /id, name/ });
});

test("every column gets a key of its own, whatever its name", async (context) => {
  const db = await open(context);
  const { rows } = await db.query('SELECT 1 AS a, 2 AS a, 3 AS a_1, 4 AS "__proto__", 5 AS "constructor"');
  assert.deepEqual(Object.keys(rows[0]), ["a", "a_2", "a_1", "__proto__", "constructor"]);
  assert.deepEqual(Object.values(rows[0]), [1, 2, 3, 4, 5]);
  assert.equal(Object.getPrototypeOf(rows[0]), Object.prototype);
});

test("templates bind their values, and fragments nest", async (context) => {
  const db = await open(context);
  const [table, text] = ['odd "name"?', "'); DROP TABLE t; --"];
  await db.exec(
    sql`CREATE TABLE ${sql.id(table)} (n INT, s VARCHAR); INSERT INTO ${sql.id(table)} VALUES (${1}, ${text})`,
  );
  await db.sql`INSERT INTO ${sql.id(table)} VALUES ${sql.join([2, 3].map((n) => sql`(${n}, '?')`))}`;
  const { rows } = await db.sql`SELECT s FROM ${sql.id(table)} WHERE ${sql`n IN ${[1, 3]}`} ORDER BY n`;
  assert.deepEqual(rows, [{ s: text }, { s: "?" }]);
  await assert.rejects(db.sql("SELECT 1"), { code: "INVALID_ARGUMENT", message: /template tag/ });
});

test("a script gives a result for each statement, and stops at its first failure", async (context) => {
  const db = await open(context);
  const results = await db.exec("CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2); SELECT sum(a) AS s FROM t;");
  assert.deepEqual(
    results.map(({ affectedRows, rows }) => ({ affectedRows, rows })),
    [
      { affectedRows: 0, rows: [] },
      { affectedRows: 2, rows: [] },
      { affectedRows: 0, rows: [{ s: 3 }] },
    ],
  );
  await assert.rejects(db.exec("INSERT INTO t VALUES (3); SELECT b FROM t; DROP TABLE t"), { code: "UNKNOWN_COLUMN" });
  assert.equal(await scalar(db, "SELECT count(*) FROM t"), 3);
  assert.deepEqual(await db.exec(" -- nothing"), []);
});

test("a prepared statement runs many times, until it is closed", async (context) => {
  const db = await open(context);
  const double = await db.prepare("SELECT 2 * ? AS n");
  const answers = await Promise.all([1, 2.5, 2n ** 60n].map((n) => double.query([n])));
  assert.deepEqual(
    answers.map(({ rows }) => rows[0].n),
    [2, 5, 2n ** 61n],
  );
  assert.equal((await db.status()).statements, 1);
  await double.close();
  await assert.rejects(double.query([1]), { code: "CLOSED" });
  assert.equal((await db.status()).statements, 0);
  await assert.rejects(db.prepare("SELEC 1"), { code: "SYNTAX" });
});

test("calls take effect in the order made, without being awaited", async (context) => {
  const db = await open(context);
  db.send("CREATE TABLE t (n BIGINT)");
  const counts = [];
  for (let round = 0; round < 20; round++) {
    counts.push(scalar(db, "SELECT count(*) FROM t"));
    db.send("INSERT INTO t SELECT * FROM range(50000)");
  }
  assert.deepEqual(
    await Promise.all(counts),
    counts.map((_, round) => 50_000 * round),
  );
});

test("flush rejects with the first failure among the sends, once", async (context) => {
  const db = await open(context);
  db.send("CREATE TABLE t (n INT)");
  db.send("INSERT INTO missing VALUES (1)");
  db.send("INSERT INTO t VALUES (?)", [undefined]);
  db.send("INSERT INTO t VALUES (?)", [7]);
  await assert.rejects(db.flush(), { code: "UNKNOWN_TABLE" });
  await db.flush();
  assert.deepEqual(await arrays(db, "SELECT * FROM t"), [[7]]);
});

test("a stream gives all rows in order, from the snapshot at its start", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t AS SELECT i * 1000003 AS n FROM range(300000) r(i)");
  const stream = db.stream("SELECT n FROM t");
  await db.exec("DROP TABLE t");
  let [batches, seen] = [0, 0];
  for await (const batch of stream) {
    batches++;
    for (const n of batch.column("n")) assert.equal(n, seen++ * 1_000_003);
  }
  assert.equal(seen, 300_000);
  assert.ok(batches > 1);
});

test("a stream without rows gives its fields, and one that fails gives its error after its rows", async (context) => {
  const db = await open(context, { threads: 1 });
  const { value } = await db.stream("SELECT 1 AS a WHERE false").next();
  assert.deepEqual([value.fields, value.rows], [[{ name: "a", type: "INTEGER" }], []]);
  const failing = db.stream("SELECT (i * 1000)::INTEGER FROM range(3000000) r(i)");
  assert.equal((await failing.next()).done, false);
  await assert.rejects(collect(failing), { code: /CONVERSION|OVERFLOW/ });
});

test("close finishes earlier writes, fails the reads that are left, and refuses more", async () => {
  const db = await Database.open();
  const write = db.query("CREATE TABLE t AS SELECT * FROM range(1000000)");
  const reads = [db.query(ENDLESS), collect(db.stream(`${ENDLESS_ROWS} WHERE i % 2 = 2`))].map(failureOf);
  await db[Symbol.asyncDispose]();
  assert.equal((await write).affectedRows, 1_000_000);
  for (const read of reads) assert.equal((await read).code, "CLOSED");
  await assert.rejects(db.query("SELECT 1"), { code: "CLOSED" });
  await db.close();
});

test("close reports a send that failed and was never flushed", async () => {
  const db = await Database.open();
  db.send("INSERT INTO missing VALUES (1)");
  await assert.rejects(db.close(), { code: "UNKNOWN_TABLE" });
});

test("databases are separate", async (context) => {
  const [one, other] = await Promise.all([open(context), open(context)]);
  await one.exec("CREATE TABLE t (a INT)");
  await assert.rejects(other.query("SELECT * FROM t"), { code: "UNKNOWN_TABLE" });
});

test("info gives the threads, and why there are not more", async (context) => {
  const db = await open(context, { threads: 2 });
  const hasThreads = Number.parseInt(process.versions.node, 10) >= 22;
  assert.equal(db.info.threads, hasThreads ? 2 : 1);
  assert.match(db.info.reason, hasThreads ? /threads option/ : /Node 22/);
  assert.match(await scalar(db, "EXPLAIN ANALYZE SELECT 1"), new RegExp(`threads: ${db.info.threads}`));
});
