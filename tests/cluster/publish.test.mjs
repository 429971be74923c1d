import assert from "node:assert/strict";
import { test } from "node:test";
import { arrays, failureOf, scalar, until } from "../support/database.mjs";
import { askTrino, queriesOf } from "./cluster.mjs";
import { answerOf, openLake, url } from "./lake.mjs";

/** About three statements' worth. */
const WIDE_ROWS = "SELECT range AS k, repeat('''é', 20) || range AS s FROM range(25000)";

const tablesOf = async (db) => (await arrays(db, "SHOW TABLES FROM lake")).flat();

test("every value comes back as it was published", async (context) => {
  const { db } = await openLake(context);
  await db.exec(`
    CREATE TABLE v AS SELECT true AS b, -9223372036854775807::BIGINT AS n, 1.1::FLOAT AS r, 5e-324 AS f, '-inf'::DOUBLE AS g,
      -12345678901234567890123456789012345.678 AS d, 'it''s "😀" \\ ' || chr(0) || chr(10) AS "a ""b""; c", '\\x00\\xFF'::BLOB AS bytes,
      DATE '0001-01-01' AS day, TIME '23:59:59.999999' AS t, TIMESTAMP '1969-12-31 23:59:59.999999' AS ts,
      TIMESTAMPTZ '2024-10-27 02:30:00.000001+01' AS tz, '00112233-4455-6677-8899-aabbccddeeff'::UUID AS u,
      [[1, NULL], [], NULL] AS l, [{'x y': DATE '2024-02-29', z: ['null', NULL]}, NULL] AS s, 'null' AS word;
    INSERT INTO v DEFAULT VALUES`);
  assert.equal((await db.query("CREATE TABLE lake.v AS FROM v")).affectedRows, 2);
  const pulled = await db.query("CREATE TABLE back AS FROM lake.v ORDER BY b");
  assert.equal(pulled.affectedRows, 2);
  assert.deepEqual(await answerOf(db, "FROM back"), await answerOf(db, "FROM v"));
  assert.deepEqual(
    await arrays(db, `SELECT "a ""b""; c" FROM lake.v WHERE b`),
    await arrays(db, `SELECT "a ""b""; c" FROM v WHERE b`),
  );

  await db.query(
    "CREATE TABLE lake.wider AS SELECT 1::TINYINT AS a, 18446744073709551615::UBIGINT AS b, '{}'::JSON AS c, NULL AS d",
  );
  const wider = await answerOf(db, "FROM lake.wider");
  assert.deepEqual(wider.types, ["INTEGER", "DECIMAL(20,0)", "VARCHAR", "INTEGER"]);
  assert.deepEqual(wider.rows, [["1", "18446744073709551615", "{}", null]]);
  assert.match(
    (await failureOf(db.query("CREATE TABLE lake.no AS SELECT now()::TIMESTAMP_NS AS ns"))).message,
    /"ns".*Cast/,
  );
});

test("the types that only Trino has are readable", async (context) => {
  const { db, schema } = await openLake(context);
  await askTrino(
    url,
    `CREATE TABLE iceberg.${schema}.m AS SELECT MAP(ARRAY[1, 2], ARRAY['a', NULL]) m, CAST(ROW(1, 'x') AS ROW(a int, b varchar)) r`,
  );
  assert.deepEqual((await db.query("SELECT m, r.b FROM lake.m WHERE r.a = 1")).rows, [
    {
      m: [
        { key: 1, value: "a" },
        { key: 2, value: null },
      ],
      b: "x",
    },
  ]);
});

test("DISTRIBUTED becomes Iceberg's partitioning", async (context) => {
  const { db, schema } = await openLake(context);
  await db.exec(
    "CREATE TABLE t AS SELECT range AS \"The Key\", 'w' || range % 2 AS s, DATE '2024-01-01' + range::INT AS day FROM range(60)",
  );
  const partitioning = async (clause) => {
    assert.equal((await db.query(`CREATE OR REPLACE TABLE lake.${schema}.t ${clause} AS FROM t`)).affectedRows, 60);
    const [[definition]] = (await askTrino(url, `SHOW CREATE TABLE iceberg.${schema}.t`)).rows;
    return [
      definition.match(/partitioning = ARRAY\[(.*)\]/)?.[1],
      await scalar(db, 'SELECT count(*) FROM lake."t$partitions"'),
    ];
  };
  assert.deepEqual(await partitioning('DISTRIBUTED BY HASH ("the key") BUCKETS 4'), [`'bucket("the key", 4)'`, 4]);
  assert.deepEqual(await partitioning("DISTRIBUTED BY (date_trunc('month', day), s)"), ["'month(day)','s'", 4]);
  assert.deepEqual(await partitioning("DISTRIBUTED BY left(s, 1)"), ["'truncate(s, 1)'", 1]);
  assert.deepEqual(await partitioning("DISTRIBUTED RANDOMLY"), [undefined, 1]);
  for (const [sql, message] of [
    ["CREATE TABLE lake.u DISTRIBUTED BY HASH (nope) AS FROM t", /no column "nope"/],
    ["CREATE TABLE lake.u DISTRIBUTED BY HASH (s) BUCKETS 0 AS FROM t", /from 1 to/],
    ["CREATE TABLE lake.u DISTRIBUTED BY upper(s) AS FROM t", /Iceberg distributes by/],
    ["CREATE TABLE u DISTRIBUTED RANDOMLY AS FROM t", /attached cluster/],
    ["CREATE TABLE lake.u (k INT PRIMARY KEY)", /a key/],
    ["DELETE FROM lake.t", /read, created, inserted into or dropped/],
  ]) {
    assert.match((await failureOf(db.query(sql))).message, message);
  }
  assert.deepEqual(await tablesOf(db), ["t"]);
});

test("rows are inserted by name or position, and stay on the cluster if they are there", async (context) => {
  const { db, schema } = await openLake(context);
  await db.exec("CREATE TABLE lake.t (k BIGINT NOT NULL, s VARCHAR) DISTRIBUTED BY HASH (k) BUCKETS 2");
  await db.query("INSERT INTO lake.t (s, k) VALUES (?, ?), ('two', '2')", ["'); DROP TABLE t; --", 1]);
  await db.query("INSERT INTO lake.t BY NAME SELECT 3 AS k");
  const doubled = await db.query("INSERT INTO lake.t SELECT k + 10, s FROM lake.t");
  assert.deepEqual([doubled.affectedRows, doubled.engine], [3, "remote"]);
  assert.doesNotMatch((await queriesOf(url, schema)).at(-1).sql, /parcel/);
  assert.deepEqual(await arrays(db, "FROM lake.t WHERE k % 10 <> 2 ORDER BY k"), [
    [1, "'); DROP TABLE t; --"],
    [3, null],
    [11, "'); DROP TABLE t; --"],
    [13, null],
  ]);
  await db.exec("DROP TABLE lake.t; DROP TABLE IF EXISTS lake.t");
  assert.equal((await failureOf(db.query("FROM lake.t"))).code, "UNKNOWN_TABLE");
});

test("a publish of many statements writes all rows or none", async (context) => {
  const { db, schema } = await openLake(context);
  await db.exec(`CREATE TABLE wide AS ${WIDE_ROWS}`);
  const published = await db.query("CREATE TABLE lake.wide DISTRIBUTED BY HASH (k) BUCKETS 4 AS FROM wide");
  assert.equal(published.affectedRows, 25000);
  const summary = (table) => arrays(db, `SELECT count(DISTINCT k), sum(length(s)), max(s) FROM ${table}`);
  assert.deepEqual(await summary("lake.wide"), await summary("wide"));

  const failsLate = "SELECT k, CASE WHEN k = 24999 THEN error('late') ELSE s END AS s FROM wide";
  assert.match((await failureOf(db.query(`CREATE TABLE lake.failed AS ${failsLate}`))).message, /late/);
  await db.query("CREATE TABLE lake.strict (k BIGINT NOT NULL, s VARCHAR)");
  assert.equal(
    (await failureOf(db.query("INSERT INTO lake.strict SELECT nullif(k, 24999), s FROM wide"))).code,
    "CONSTRAINT",
  );
  assert.equal(await scalar(db, "SELECT count(*) FROM lake.strict"), 0);

  const parcels = async () =>
    (await queriesOf(url, schema)).filter(({ sql }) => /^INSERT INTO .*staging\w+" VALUES/.test(sql)).length;
  const before = await parcels();
  assert.equal((await failureOf(db.query("CREATE TABLE lake.wide AS FROM wide"))).code, "ALREADY_EXISTS");
  assert.equal(await parcels(), before);

  const stop = new AbortController();
  const endless = failureOf(
    db.query("CREATE TABLE lake.endless AS FROM range(1000000000000)", [], { signal: stop.signal }),
  );
  await until(async () => (await parcels()) > before);
  stop.abort();
  assert.equal((await endless).code, "CANCELLED");
  assert.deepEqual(await tablesOf(db), ["strict", "wide"]);
});

test("a transaction reads the cluster, and cannot write to it", async (context) => {
  const { db } = await openLake(context);
  await db.exec("CREATE TABLE lake.t AS SELECT 1 AS k");
  await db.transaction(async (tx) => {
    await tx.query("CREATE TABLE copied AS FROM lake.t");
    for (const sql of ["INSERT INTO lake.t VALUES (2)", "CREATE TABLE lake.u AS FROM copied", "DROP TABLE lake.t"]) {
      assert.equal((await failureOf(tx.query(sql))).code, "TRANSACTION");
    }
  });
  assert.deepEqual(await arrays(db, "FROM lake.t UNION ALL FROM copied"), [[1], [1]]);
  assert.deepEqual(await tablesOf(db), ["t"]);
});
