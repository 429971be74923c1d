/** Live queries, in a worker and on the calling thread. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { sql } from "../../pkg/dist/index.js";
import { arrays, csv, failureOf, leftovers, NOTHING_LEFT, open, sleep } from "../support/database.mjs";
import { watch } from "../support/live.mjs";
import { newPath } from "../support/stored.mjs";

for (const worker of [true, false]) {
  describe(`worker: ${worker}`, () => {
    async function prepared(context, script, options) {
      const db = await open(context, { worker, ...options });
      await db.exec(script);
      return db;
    }

    test("a sum does not drift as a value comes and goes", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (id INT PRIMARY KEY, v DOUBLE)");
      await db.query("INSERT INTO t VALUES (1, 6), (2, 10)");
      const feed = await watch(db, "SELECT sum(v) AS total FROM t");
      const totals = [(await feed.next()).rows[0].total];
      for (const value of [null, 6, null]) {
        await db.query("UPDATE t SET v = ? WHERE id = 1", [value]);
        totals.push((await feed.next()).rows[0].total);
      }
      assert.deepEqual([totals, feed.subscription.incremental], [[16, 10, 16, 10], true]);
    });

    test("the first result follows the writes before it, awaited or not", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (id INT, k TEXT, v INT)");
      db.send("INSERT INTO t VALUES (1, 'n', 3), (2, 'n', 8)");
      db.send("DELETE FROM t WHERE id = 1 AND (SELECT count(*) FROM range(3000000) r(i) WHERE i % 7 = 0) > 0");
      const feed = await watch(db, sql`SELECT k, sum(v * ${2}) AS total FROM t GROUP BY k`);
      const { rows, changes } = await feed.next();
      assert.deepEqual([rows, changes], [[{ k: "n", total: 16 }], { added: rows, removed: [] }]);
    });

    test("a callback sees only commits that change its result", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)");
      const feed = await watch(db, "SELECT id, v FROM t WHERE v > ? ORDER BY v DESC", [0], { rowMode: "array" });
      await feed.next();
      await db.exec("INSERT INTO t VALUES (9, 0); BEGIN; INSERT INTO t VALUES (2, 2); ROLLBACK; UPDATE t SET v = v");
      await db.transaction(async (tx) => {
        await tx.query("INSERT INTO t VALUES (3, 3), (4, 4)");
        await sleep(10);
        await tx.exec("DELETE FROM t WHERE id = 4; UPDATE t SET v = 5 WHERE id = 1");
      });
      const { rows, changes } = await feed.next();
      assert.deepEqual([rows.join(" "), changes.added.join(" "), changes.removed], ["1,5 3,3", "1,5 3,3", [[1, 1]]]);
    });

    test("a slow callback gets merged changes", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (v INT)");
      const calls = [];
      let release;
      await db.live("SELECT count(*) AS n FROM t", [], ({ changes }) => {
        calls.push(changes);
        return new Promise((resolve) => (release = resolve));
      });
      for (let row = 0; row < 50; row++) await db.query("INSERT INTO t VALUES (1)");
      release();
      while (calls.length < 2) await sleep(1);
      assert.deepEqual(calls.slice(1), [{ added: [{ n: 50 }], removed: [{ n: 0 }] }]);
    });

    test("a large result is put together from kept and new batches", async (context) => {
      const db = await prepared(context, "CREATE TABLE t AS SELECT i, 'w' || i % 9 AS w FROM range(5000) r(i)");
      const query = "SELECT w, i / 8 AS f, [i] AS list FROM t ORDER BY w, i DESC";
      const feed = await watch(db, query, [], { rowMode: "array" });
      const first = await feed.next();
      const before = await arrays(db, query);
      for (const write of ["UPDATE t SET w = NULL WHERE i = 77", "DELETE FROM t WHERE w = 'w3'", "DELETE FROM t"]) {
        await db.query(write);
        const [result, fresh] = [await feed.next(), await db.query(query, [], { rowMode: "array" })];
        assert.deepEqual(
          [result.rows, result.rowCount, result.column(1)],
          [fresh.rows, fresh.rowCount, fresh.column(1)],
        );
      }
      assert.deepEqual(first.rows, before);
    });

    test("any other query is rerun, and EXPLAIN says why", async (context) => {
      const db = await prepared(context, "CREATE TABLE t AS FROM (VALUES (10), (20)) v(v)");
      await db.register("bonus.csv", csv("bonus\n100\n"));
      const ranked = "SELECT v, rank() OVER (ORDER BY v DESC) AS place FROM t";
      const feeds = [await watch(db, ranked), await watch(db, "SELECT sum(v + bonus) AS total FROM t, 'bonus.csv'")];
      await Promise.all(feeds.map((feed) => feed.next()));
      await db.query("INSERT INTO t VALUES (5)");
      assert.deepEqual((await feeds[0].next()).changes, { added: [{ v: 5, place: 3 }], removed: [] });
      assert.deepEqual((await feeds[1].next()).rows, [{ total: 335 }]);
      for (const { subscription } of feeds) assert.equal(subscription.incremental, false);
      assert.match((await db.query(`EXPLAIN ${ranked}`)).rows[0].plan, /rerun because it has a window function/);
      await assert.rejects(db.query("CREATE MATERIALIZED VIEW v AS FROM 'bonus.csv'"), { code: "UNSUPPORTED" });
    });

    test("a query that reads the clock refreshes by itself", async (context) => {
      const db = await prepared(context, "CREATE TABLE t AS SELECT now() AS born");
      const feed = await watch(db, "SELECT epoch_ms(now()) - epoch_ms(born) AS age FROM t", [], { refreshMs: 20 });
      const age = async () => (await feed.next()).rows[0].age;
      const ages = [await age(), await age(), await age()];
      assert.ok(ages[0] < ages[1] && ages[1] < ages[2], String(ages));
    });

    test("after a schema change a subscription is planned again, or ends through onError", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)");
      const feed = await watch(db, "FROM t");
      await feed.next();
      await db.query("ALTER TABLE t ADD COLUMN b TEXT DEFAULT 'x'");
      assert.deepEqual((await feed.next()).changes, { added: [{ a: 1, b: "x" }], removed: [{ a: 1 }] });
      await db.query("DROP TABLE t");
      assert.equal((await failureOf(feed.next())).code, "UNKNOWN_TABLE");
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);
    });

    test("a subscription that ends in any way leaves nothing behind", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (v TEXT)");
      const [controller, heard] = [new AbortController(), []];
      const onError = (error) => heard.push(error.code ?? error.message);
      const hear = (result) => result.rowCount > 0 && heard.push("a result");
      const subscription = await db.live("FROM t", [], hear, { onError });
      await db.live("FROM t", [], hear, { onError, signal: controller.signal });
      await db.live("SELECT v::INT FROM t", [], hear, { onError });
      await db.live("FROM t", [], (result) => assert.equal(result.rowCount, 0, "thrown"), { onError });
      db.send("INSERT INTO t VALUES ('x')");
      controller.abort();
      await subscription.unsubscribe();
      while (heard.length < 2) await sleep(1);
      await db.query("DROP TABLE t");
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);
      assert.match(heard.sort().join(), /^CONVERSION,ERR_ASSERTION$/);
      await db.live("SELECT 1", [], () => {}, { onError });
      await db.close();
      assert.equal(heard.length, 2);
    });

    test("a subscription that cannot start is refused", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (v INT)");
      const codeOf = async (...given) => (await failureOf(db.live(...given))).code;
      assert.equal(await codeOf("SELECT nothing FROM t", [], () => {}), "UNKNOWN_COLUMN");
      assert.equal(await codeOf("INSERT INTO t VALUES (1)", [], () => {}), "INVALID_QUERY");
      assert.equal(await codeOf("SELECT ?", [], () => {}), "INVALID_ARGUMENT");
      assert.equal(await codeOf("FROM t", []), "INVALID_ARGUMENT");
      assert.equal(await codeOf("FROM t", [], () => {}, { refreshMs: 0 }), "INVALID_ARGUMENT");
      assert.deepEqual([await arrays(db, "FROM t"), await leftovers(db)], [[], NOTHING_LEFT]);
    });

    test("state that outgrows the budget ends the subscription, and the database goes on", async (context) => {
      const db = await prepared(context, "CREATE TABLE t (i BIGINT)", { memoryLimit: 8e6 });
      const feed = await watch(db, "SELECT count(DISTINCT i) FROM t");
      await feed.next();
      await db.query("INSERT INTO t FROM range(400000)");
      assert.equal((await failureOf(feed.next())).code, "OUT_OF_MEMORY");
      assert.deepEqual(await arrays(db, "SELECT count(*) FROM t"), [[400000]]);
    });
  });
}

test("views survive a reopen, and a replica's subscribers hear their changes", async (context) => {
  const path = newPath();
  const first = await open(context, { path });
  await first.exec(`CREATE TABLE t AS SELECT i, i % 3 AS k FROM range(100000) r(i);
    CREATE MATERIALIZED VIEW highest AS SELECT k, max(i) AS i FROM t GROUP BY k;
    CREATE MATERIALIZED VIEW late AS FROM t WHERE i > 99997;
    CREATE MATERIALIZED VIEW middle AS SELECT median(i) AS i FROM highest;
    CHECKPOINT; DELETE FROM t WHERE i = 99999`);
  await first.close();

  const [db, replica, controller] = [await open(context, { path }), await open(context), new AbortController()];
  const query = "SELECT (SELECT sum(i) FROM highest), (SELECT sum(i) FROM late), (FROM middle)";
  assert.deepEqual(await arrays(db, query), [[99996 + 99997 + 99998, 99998, 99997]]);
  const following = replica.follow(db.changes({ signal: controller.signal })).catch(() => {});
  while ((await replica.position()) !== (await db.position())) await sleep(5);
  const [own, far] = [await watch(db, "SELECT sum(i) AS i FROM t"), await watch(replica, "FROM highest WHERE k = 2")];
  await Promise.all([own.next(), far.next()]);
  await db.query("UPDATE t SET i = 5 WHERE i = 99998");
  assert.deepEqual((await own.next()).rows, [{ i: (99997 * 99998) / 2 + 5 }]);
  assert.deepEqual((await far.next()).rows, [{ k: 2, i: 99995 }]);
  for (const copy of [db, replica]) assert.deepEqual(await arrays(copy, query), [[99995 + 99996 + 99997, null, 99996]]);
  controller.abort();
  await following;
});
