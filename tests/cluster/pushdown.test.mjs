/** What is sent to the cluster, and that it means the same there. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { arrays, failureOf, scalar } from "../support/database.mjs";
import { queriesOf } from "./cluster.mjs";
import { answerOf, differenceOf, inSchema, mirror, openLake, planOf, url } from "./lake.mjs";

const AWKWARD = `
  CREATE TABLE t (id INT, k INT, n BIGINT, d DECIMAL(12,2), f DOUBLE, s VARCHAR, b BOOLEAN, day DATE, ts TIMESTAMP, tz TIMESTAMPTZ);
  INSERT INTO t VALUES
    (1, 1, 7, 2.50, 2.5, 'Straße', true, '2024-02-29', '2024-03-31 00:59:59.999999', '2024-03-31 00:59:59.999999Z'),
    (2, 1, -7, -2.50, -2.5, 'İstanbul', false, '1969-12-31', '1969-12-31 23:59:59.999999', '2024-03-31 01:00:00Z'),
    (3, 2, 9223372036854775807, 0.05, 'nan', 'a''b"c\\d', NULL, '2021-01-03', '2024-10-27 00:30:00', '2024-10-27 00:30:00Z'),
    (4, 2, 9223372036854775807, 0.00, 'inf', '', true, '2000-01-31', '2024-10-27 01:30:00.0005', '2024-10-27 01:30:00Z'),
    (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (6, NULL, 0, 9999999999.99, -0.0::DOUBLE, chr(160) || ' a%_/' || chr(10) || '😀 ' || chr(9), false, '1500-06-15', '1900-01-01', '1900-01-01 00:00:00Z'),
    (7, 3, 2, 1.05, 0.0, 'A/b/c', true, '2024-12-30', '2024-01-31 12:00:00', '2025-06-01 03:30:00Z'),
    (8, 3, 9007199254740993, -0.01, 'nan', 'ｚ', true, '2024-12-31', '2024-01-31 23:00:00', '1970-01-01 00:00:00Z')`;

const EXPRESSIONS = {
  division: `id / 2, n / 3, d / 3, id / 0, n // 2, -id // 2, n % 4, d % 0.4, f / 0, f % 2, -d, abs(d), floor(d), ceil(f),
    round(round(round(sqrt(abs(d)), 3) * 2, 2) / 3, 1)`,
  decimals: `d + 1, d - n % 5, d * 1.5, round(d, 1), round(d), round(f), round(d::DOUBLE, 1), d::BIGINT, d::DECIMAL(12,1),
    d::DOUBLE, n::HUGEINT * 1000, b::INT, n::VARCHAR, greatest(k, id, NULL), least(d, 1), coalesce(d, id), nullif(k, 1)`,
  "NaN and zero": `f > 1, f >= 1, f < 1, f <= 1, f = 0, f <> 0, f = f, f <> f, f < f + 1, f <= f + 1, d > f, d >= f, NOT f < 1,
    f = 'nan', f < 'nan', f >= 'nan', f IN (0, 2.5), f NOT IN (0, NULL), f IS DISTINCT FROM f + 0, isnan(f), isfinite(f)`,
  text: `upper(s), lower(s), length(s), s || '!', concat(s, id), trim(s), ltrim(s, 'A/'), rtrim(s), substring(s, 2, 3), substring(s, 9),
    left(s, 2), right(s, 2), replace(s, '/', ''), split_part(s, '/', 2), strpos(s, '😀'), contains(s, ''), starts_with(s, 'a''b'),
    ends_with(s, '\\d'), s LIKE '%\\%', s LIKE '%/__ %', s LIKE '%😀%', s ILIKE 'STRA%', s < '😀', s = chr(10) || '\\', s IN ('', 'a''b"c\\d')`,
  dates: `year(day), quarter(ts), month(tz), day(day), week(day), isoyear(day), dayofweek(day), isodow(ts), dayofyear(day), hour(day),
    hour(tz), minute(ts), second(ts), extract(dow FROM tz), epoch(ts), epoch_us(tz), day + 1, day - id, day - DATE '2000-01-01',
    day + INTERVAL 1 MONTH, ts - INTERVAL '1 year 2 days 3 seconds', ts::DATE, tz::DATE, tz::TIMESTAMP, day::TIMESTAMP,
    strftime(ts, '%Y-%m-%d at %H:%M:%S'), date_diff('day', day, DATE '2024-01-01'), day::VARCHAR, tz,
    monthname(day), dayname(ts), date_diff('day', ts, tz), day + 2920000`,
  buckets: `date_trunc('month', ts), date_trunc('week', ts), date_trunc('millisecond', ts), time_bucket(INTERVAL 7 MINUTE, ts),
    time_bucket(INTERVAL 5 MONTH, tz), timestamp_floor('7U', ts), timestamp_floor('3d', day), timestamp_floor('1M', day),
    timestamp_floor('1h', ts, TIMESTAMP '2000-01-01 00:00:00.000123'), timestamp_floor('2M', ts, TIMESTAMP '2000-01-15 10:00:00'),
    timestamp_floor('1d', tz, '02:30', 'Europe/Oslo'), timestamp_floor('1w', ts, '00:00', 'America/Asuncion'),
    timestamp_floor('1M', ts, '-01:00', 'Pacific/Auckland'), timestamp_floor('1h', tz, '00:00', 'Asia/Kathmandu')`,
};

const SENT_WHOLE = [
  "SELECT id FROM t WHERE NOT (f < 1) OR NOT (f <= 0) ORDER BY id",
  "SELECT id FROM t WHERE f > 1 AND f <> 2.5 ORDER BY id",
  "SELECT id FROM t ORDER BY f DESC, id LIMIT 6",
  "SELECT id FROM t ORDER BY f NULLS FIRST, id DESC",
  "SELECT id FROM t ORDER BY s DESC LIMIT 3 OFFSET 2",
  "SELECT id, NULL FROM t ORDER BY k, id LIMIT -3",
  "SELECT id + 1 FROM (FROM t ORDER BY d DESC, id LIMIT 5) WHERE id > 1",
  `SELECT k, count(*), count(DISTINCT f), sum(n), sum(id), sum(DISTINCT d), avg(d), avg(n), min(f), max(f), max(s), min(tz), bool_and(b),
     count_if(b), sum(d) FILTER (b), stddev(id), var_pop(id), arg_max(id, ts), first(id ORDER BY f DESC, id DESC), last(s ORDER BY day)
   FROM t GROUP BY k ORDER BY k`,
  "SELECT count(*), sum(n), avg(d), max(f), count_if(b), first(id ORDER BY ts) FROM t WHERE id > 100",
  "SELECT abs(f), count(*) FROM t GROUP BY f ORDER BY f",
  "SELECT 5 AS five, id % 2, sum(d) FROM t GROUP BY five, 2 HAVING count(*) > 1 ORDER BY five, 2",
  "SELECT k, b, sum(id) FROM t GROUP BY ROLLUP (k, b) ORDER BY ALL",
  `SELECT id, rank() OVER (ORDER BY f), row_number() OVER (PARTITION BY k ORDER BY id DESC), lag(s, 1, 'none') OVER w, ntile(3) OVER w,
     avg(d) OVER (w ROWS 2 PRECEDING), max(f) OVER w, last_value(k IGNORE NULLS) OVER w, sum(n) OVER (PARTITION BY b),
     count(*) OVER (ORDER BY d RANGE BETWEEN 1.05 PRECEDING AND 1 FOLLOWING), count(*) OVER (ORDER BY ts RANGE INTERVAL 11 HOUR PRECEDING)
   FROM t WINDOW w AS (ORDER BY id) ORDER BY id`,
  "SELECT id FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) = 1 ORDER BY id",
  "SELECT a.id, b.id FROM t a JOIN t b ON a.f = b.f ORDER BY ALL",
  "SELECT a.id, b.id FROM t a JOIN t b ON a.k IS NOT DISTINCT FROM b.k AND a.id < b.id ORDER BY ALL",
  "SELECT a.id, b.one FROM (FROM t WHERE id > 2) a FULL JOIN (SELECT 1 AS one, id FROM t WHERE b) b ON a.k = b.id ORDER BY ALL",
  "SELECT id, id IN (SELECT k FROM t), id NOT IN (SELECT k FROM t WHERE k > 1), (SELECT s FROM t u WHERE u.id = t.k) FROM t ORDER BY id",
  "SELECT id FROM t WHERE NOT EXISTS (FROM t u WHERE u.k = t.k AND u.id > t.id) ORDER BY id",
  "SELECT k FROM t UNION SELECT id FROM t WHERE b EXCEPT VALUES (1), (4) ORDER BY 1",
  "WITH c AS (SELECT k, sum(d) AS total FROM t GROUP BY k) SELECT k FROM c WHERE total = (SELECT max(total) FROM c)",
  "SELECT ts, k, sum(d), first(s), last(s) FROM t TIMESTAMP(ts) SAMPLE BY 1d ALIGN TO CALENDAR TIME ZONE 'Europe/Oslo' ORDER BY ALL",
  "SELECT ts, count() FROM t TIMESTAMP(ts) SAMPLE BY 45m ALIGN TO FIRST OBSERVATION",
  "SELECT t1, t2, (SELECT max(t3) FROM named u WHERE u.t1 < named.t2) FROM named ORDER BY t3",
  "SELECT id FROM t LATEST ON ts PARTITION BY k",
];

/** Each with the operators that stay here, from the top. */
const SENT_IN_PART = [
  [
    "SELECT id FROM t WHERE regexp_matches(s, '^\\w+$') AND id > 1 ORDER BY id",
    /^Sort Filter Remote$/,
    /WHERE .*"id" > 1/,
  ],
  ["SELECT id, f::INT, ts::VARCHAR FROM t WHERE id < 3 ORDER BY id DESC LIMIT 1", /Remote$/, /LIMIT 1/],
  ["SELECT id FROM t WHERE s LIKE '%/_😀%'", /^Filter Remote$/, /t1$/],
  ["SELECT k FROM t WHERE k = 2 LIMIT -1", /^Limit Remote$/, /WHERE/],
  ["SELECT k, median(d) FROM t WHERE b GROUP BY k ORDER BY k", /Aggregate Remote$/, /WHERE/],
  [
    "SELECT ts, sum(id) FROM t TIMESTAMP(ts) WHERE year(ts) = 2024 SAMPLE BY 1M FILL(LINEAR)",
    /Fill Remote$/,
    /GROUP BY/,
  ],
  ["SELECT a.id FROM t a JOIN t b ON a.k = b.k AND levenshtein(a.s, b.s) > 0 ORDER BY 1", /Filter Remote$/, /JOIN/],
];

test("pushing down", async (context) => {
  const { db, schema } = await openLake(context);
  await db.exec(AWKWARD);
  await db.exec("CREATE TABLE named AS SELECT id AS t1, k AS t2, -id AS t3 FROM t");
  for (const table of ["t", "named"]) await mirror(db, table);

  /** Checks the answer, and gives the plan. */
  async function compare(sql, params) {
    const local = await answerOf(db, sql, params);
    return inSchema(db, "there", async () => {
      assert.equal(differenceOf(await answerOf(db, sql, params), local, true), undefined);
      return planOf(db, sql, params);
    });
  }

  async function isSentWhole(sql, params) {
    const { plan, operators } = await compare(sql, params);
    assert.deepEqual(operators, ["Remote"], plan);
  }

  for (const [name, list] of Object.entries(EXPRESSIONS)) {
    await context.test(name, () => isSentWhole(`SELECT ${list} FROM t ORDER BY id`));
  }
  for (const sql of SENT_WHOLE) await context.test(sql.slice(0, 70), () => isSentWhole(sql));
  for (const [sql, local, sent] of SENT_IN_PART) {
    await context.test(sql.slice(0, 70), async () => {
      const plan = await compare(sql);
      assert.match(plan.operators.filter((name) => name !== "Project").join(" "), local, plan.plan);
      assert.match(plan.sent.join(), sent);
    });
  }

  await context.test("the session's zone is applied by Basalt's own rules", async () => {
    // Paraguay's rules changed after this Trino was released.
    for (const zone of ["Europe/Oslo", "America/Asuncion", "+05:45"]) {
      await db.query(`SET TimeZone = '${zone}'`);
      await isSentWhole(
        "SELECT tz, hour(tz), tz::DATE, tz::TIMESTAMP, tz + INTERVAL 1 HOUR, date_trunc('day', tz), date_trunc('hour', tz), " +
          "(ts + INTERVAL 90 MINUTE)::TIMESTAMPTZ, (day + 2000000 + id * 40)::TIMESTAMPTZ FROM t WHERE tz < '2024-10-27 03:00' OR id = 7 ORDER BY id",
      );
    }
    await compare("SELECT tz + INTERVAL 1 DAY FROM t ORDER BY id");
    await db.query("RESET TimeZone");
  });

  await context.test("parameters and the clock are those of each run", async () => {
    const statement = await db.prepare("SELECT count(*) AS n FROM lake.t WHERE id IN ? AND s <> ? AND ts < now()");
    assert.deepEqual((await statement.query([[1, 2, 3], "x') OR true --"])).rows, [{ n: 3 }]);
    assert.deepEqual((await statement.query([[1, 2, 3], "a'b\"c\\d"])).rows, [{ n: 2 }]);
    await isSentWhole("SELECT id FROM t WHERE day > $1 ORDER BY id LIMIT $2", [new Date("2000-01-01"), 2]);
  });

  await context.test("what fails here fails there", async () => {
    const codeOf = async (list) => (await failureOf(db.query(`SELECT ${list} FROM lake.t`))).code;
    assert.equal(await codeOf("n + 1"), "OVERFLOW");
    assert.equal(await codeOf("id // n"), "DIVISION_BY_ZERO");
    assert.equal(await codeOf("(SELECT id FROM lake.t u WHERE u.k = t.k)"), "CARDINALITY");
  });

  await context.test("a small local table's keys filter the remote one", async () => {
    await db.attach("tpch", { type: "trino", url, schema: "tiny", user: schema });
    const lastSent = async () => (await queriesOf(url, schema)).at(-1).sql;
    const joined = "SELECT count(*), sum(o_totalprice) FROM tpch.orders JOIN picked ON o_orderkey = id";
    const direct = (filter) => arrays(db, `SELECT count(*), sum(o_totalprice) FROM tpch.orders WHERE ${filter}`);

    await db.exec("CREATE TABLE picked AS FROM (VALUES (3), (1), (NULL), (1000000000000000000000)) v(id)");
    const { plan, sent } = await planOf(db, joined);
    assert.match(sent[0], /"o_orderkey" IN \(#1\)/, plan);
    const few = await db.query(joined, [], { rowMode: "array" });
    assert.equal(few.engine, "mixed");
    assert.match(await lastSent(), /"o_orderkey" IN \(BIGINT '1', BIGINT '3'\)/);
    assert.deepEqual(few.rows, await direct("o_orderkey IN (1, 3)"));

    await db.exec("CREATE OR REPLACE TABLE picked AS SELECT range * 7 AS id FROM range(2000)");
    const many = await arrays(db, joined);
    assert.match(await lastSent(), /BETWEEN .* IN \(SELECT/);
    assert.deepEqual(many, await direct("o_orderkey % 7 = 0 AND o_orderkey < 14000"));

    await db.exec("CREATE TABLE names AS FROM (VALUES ('CHINA'), ('it''s')) v(name)");
    const chain =
      "FROM tpch.orders JOIN tpch.customer ON o_custkey = c_custkey JOIN tpch.nation ON c_nationkey = n_nationkey";
    const mixed = `SELECT count(*) ${chain} JOIN names ON name = n_name`;
    const expected = await scalar(db, `SELECT count(*) ${chain} WHERE n_name = 'CHINA'`);
    assert.equal(await scalar(db, mixed), expected);
    assert.match((await queriesOf(url, schema)).map(({ sql }) => sql).join("\n"), /"n_name" IN \('CHINA', 'it''s'\)/);
    assert.equal(await scalar(db, "SELECT count(*) FROM tpch.nation WHERE n_name NOT IN (FROM names)"), 24);
    assert.equal(await scalar(db, "SELECT count(*) FROM tpch.nation LEFT JOIN names ON name = n_name"), 25);
  });

  await context.test("a mixed query fetches only what its local side needs", async () => {
    await db.exec(`
      CREATE TABLE orders AS FROM tpch.orders;
      CREATE VIEW there.orders AS FROM tpch.orders;
      CREATE TABLE kinds AS FROM (VALUES ('1-URGENT', 'now', 7), ('2-HIGH', 'now', 370), ('5-LOW', 'later', 32)) v(priority, kind, k)`);
    for (const sql of [
      "SELECT kind, avg(o_totalprice), sum(o_totalprice * 1.2), count(*) FROM orders JOIN kinds ON o_orderpriority = priority GROUP BY 1",
      "SELECT avg(o_custkey), count(*) FROM orders WHERE o_orderpriority IN (SELECT priority FROM kinds)",
      "SELECT k, (SELECT o_clerk FROM orders WHERE o_orderkey = k) FROM kinds",
      "SELECT k, o_orderkey FROM kinds ASOF LEFT JOIN orders ON k = o_custkey AND k * 100 >= o_orderkey",
      "SELECT k, o_orderkey FROM kinds LEFT JOIN orders ON k = o_custkey AND priority = o_orderpriority",
      "SELECT o_orderkey FROM orders JOIN kinds ON o_custkey::VARCHAR = k::VARCHAR",
      "(SELECT k FROM kinds UNION ALL SELECT NULL) INTERSECT SELECT nullif(o_orderkey, 1) FROM orders",
      "FROM (SELECT o_orderkey, kind FROM orders LEFT JOIN kinds ON k = o_custkey ORDER BY o_totalprice DESC LIMIT 3 OFFSET 1)",
      "FROM (SELECT -n FROM (SELECT o_orderkey AS n FROM orders UNION ALL SELECT k FROM kinds) ORDER BY 1 DESC LIMIT 9)",
      "SELECT n % 3, count(*), avg(n), max(n) FROM (SELECT o_orderkey AS n FROM orders UNION ALL SELECT k FROM kinds) GROUP BY 1",
      "SELECT o_orderkey FROM orders WHERE o_orderkey > (SELECT max(k) * 162 FROM kinds)",
    ]) {
      await compare(`${sql} ORDER BY ALL`);
      const { plan } = await inSchema(db, "there", () => planOf(db, `ANALYZE ${sql}`));
      assert.ok(Number(plan.match(/Remote query.*\(([\d,]+) rows?/)[1].replaceAll(",", "")) < 100, plan);
    }
  });

  await context.test("local values that no remote condition needs stay here", async () => {
    await db.exec("CREATE TABLE users AS SELECT 7 AS id, 6 AS least, 'secret' AS token");
    await compare("SELECT t.id, token FROM t, users WHERE users.id = 7 AND t.id > least ORDER BY 1");
    await compare("SELECT id, (SELECT token FROM users) FROM t ORDER BY 1");
    assert.doesNotMatch((await queriesOf(url, schema)).map(({ sql }) => sql).join(), /secret/);
  });

  await context.test("a cast is not tried on rows that a local table rules out", async () => {
    await compare(
      "SELECT sum(n::INT) FROM t WHERE k IS NOT NULL AND NOT EXISTS (FROM range(2, 4) r WHERE r.range = t.k)",
    );
  });
});
