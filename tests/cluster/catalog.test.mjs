import assert from "node:assert/strict";
import { test } from "node:test";
import { arrays, failureOf, open, scalar, until } from "../support/database.mjs";
import { askTrino, queriesOf } from "./cluster.mjs";
import { openLake, planOf, url } from "./lake.mjs";

test("schemas, tables, columns and statistics are in the catalog", async (context) => {
  const db = await open(context, { allowUrls: [url] });
  await db.exec(`CREATE TABLE own (a INT); ATTACH '${url}' AS "Big" (TYPE trino, CATALOG 'tpch', USER 'catalog')`);
  const names = async (sql) => (await arrays(db, sql)).map((row) => row.join("."));
  assert.deepEqual(await names("SHOW DATABASES"), ["memory", "big"]);
  assert.deepEqual(await names("SHOW SCHEMAS FROM big LIKE 't%'"), ["big.tiny.false"]);
  assert.deepEqual(await names("SHOW TABLES FROM big.tiny LIKE 'p%'"), ["part", "partsupp"]);
  assert.deepEqual(
    await names(
      "SELECT database, name, column_names[1] FROM (SHOW ALL TABLES) WHERE schema IN ('main', 'tiny') LIMIT 2",
    ),
    ["memory.own.a", "big.customer.c_custkey"],
  );
  const listed =
    "SELECT table_catalog, table_name, data_type FROM information_schema.columns WHERE table_schema IN ('main', 'sf10')";
  assert.deepEqual(await names(`${listed} AND column_name IN ('a', 'o_totalprice')`), [
    "memory.own.INTEGER",
    "big.orders.DECIMAL(12,2)",
  ]);

  const described = (await db.query("DESCRIBE big.tiny.nation")).rows[2];
  assert.deepEqual([described.column_name, described.column_type], ["n_regionkey", "BIGINT"]);
  assert.equal(described.extra, "25 rows, about 5 distinct, 0% NULL, from 0 to 4");
  assert.equal(await scalar(db, "SELECT max(row_count) FROM (SHOW STATS FOR big.sf1.orders)"), 1_500_000);
  assert.match(
    (await planOf(db, "SELECT o_orderstatus, count(*) FROM big.sf1.orders GROUP BY 1")).plan,
    /^Remote query on big.*\(~3 rows\)/,
  );
  assert.equal(await scalar(db, "SELECT n_name FROM BIG.Tiny.Nation WHERE nation.n_nationkey = 0"), "ALGERIA");

  assert.match((await failureOf(db.query("FROM big.nation"))).message, /Write big\.schema\.nation/);
  assert.equal((await failureOf(db.query("SELECT n_nmae FROM big.tiny.nation"))).code, "UNKNOWN_COLUMN");
  assert.match((await failureOf(db.query("CREATE MATERIALIZED VIEW v AS FROM big.tiny.nation"))).message, /outlasts/);
  assert.equal((await failureOf(db.query("CREATE SCHEMA big"))).code, "ALREADY_EXISTS");
  await db.query("DETACH big");
  assert.match((await failureOf(db.query("FROM big.tiny.nation"))).message, /"big" does not exist/);
});

test("the local catalog is read without the cluster", async (context) => {
  const { db, schema } = await openLake(context);
  const before = (await queriesOf(url, schema)).length;
  for (const table of ["tables", "columns"])
    await db.query(`FROM information_schema.${table} WHERE table_catalog IN ('memory', 'temp')`);
  await db.query("FROM information_schema.schemata WHERE catalog_name = ?", ["memory"]);
  await db.query("SHOW TABLES");
  assert.equal((await queriesOf(url, schema)).length, before);
});

test("others' changes to a table show at once, and in a live query", async (context) => {
  const { db, schema } = await openLake(context);
  await db.query("CREATE TABLE lake.t AS SELECT 1 AS a");
  assert.deepEqual((await db.query("FROM lake.t")).rows, [{ a: 1 }]);
  let latest;
  const live = await db.live("SELECT count(*) AS n FROM lake.t", [], ({ rows }) => (latest = rows[0].n), {
    refreshMs: 200,
  });
  assert.deepEqual([latest, live.incremental], [1, false]);
  await askTrino(url, `ALTER TABLE iceberg.${schema}.t ADD COLUMN b varchar`);
  assert.deepEqual((await db.query("FROM lake.t")).rows, [{ a: 1, b: null }]);
  await askTrino(url, `INSERT INTO iceberg.${schema}.t VALUES (2, 'b')`);
  await until(() => latest === 2);
  live.unsubscribe();
});
