/** Cancellation, progress, cursors and many calls at once, with and without threads. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  collect,
  ENDLESS,
  ENDLESS_ROWS,
  failureOf,
  leftovers,
  NOTHING_LEFT,
  open,
  scalar,
  statusWhen,
} from "../support/database.mjs";
import { interleave } from "../support/interleave.mjs";

for (const threads of [1, 2]) {
  describe(`on ${threads} threads`, () => {
    test("a signal stops a running read or write, which leaves nothing", async (context) => {
      const db = await open(context, { threads });
      for (const sql of [ENDLESS, `${ENDLESS_ROWS} ORDER BY -i`, `CREATE TABLE t AS ${ENDLESS_ROWS}`]) {
        const controller = new AbortController();
        const options = { signal: controller.signal, onProgress: () => controller.abort("enough") };
        await assert.rejects(db.query(sql, [], options), { code: "CANCELLED", cause: "enough" });
        assert.deepEqual(await leftovers(db), NOTHING_LEFT);
      }
      await assert.rejects(db.query("CREATE TABLE t (a INT)", [], { signal: AbortSignal.abort() }), {
        code: "CANCELLED",
      });
      assert.equal((await db.query("SHOW TABLES")).rowCount, 0);
    });

    test("a write that is cancelled too late succeeds, so its outcome is always the truth", async (context) => {
      const db = await open(context, { threads });
      await db.exec("CREATE TABLE t (n BIGINT)");
      let expected = 0;
      for (const rows of [1, 10, 1e4, 1e5, 1e6, 1e7]) {
        const controller = new AbortController();
        const write = db.query("INSERT INTO t SELECT * FROM range(?)", [rows], { signal: controller.signal });
        controller.abort();
        const [{ value }] = await Promise.allSettled([write]);
        expected += value?.affectedRows ?? 0;
        assert.equal(await scalar(db, "SELECT count(*) FROM t"), expected);
      }
    });

    test("progress rises to 1", async (context) => {
      const db = await open(context, { threads });
      const seen = [];
      const onProgress = ({ fraction }) => seen.push(fraction ?? 0);
      // A query that ends quickly reports only its end.
      for (let rows = 1e7; seen.length < 3 && rows < 1e11; rows *= 2) {
        seen.length = 0;
        await db.query(`SELECT sum(i % 7) FROM range(${rows}) r(i)`, [], { onProgress });
      }
      assert.deepEqual(
        seen,
        seen.toSorted((one, other) => one - other),
      );
      assert.ok(seen[0] < 1 && seen.at(-1) === 1, String(seen));
    });

    test("an onProgress that throws fails its own call", async (context) => {
      const db = await open(context, { threads });
      await assert.rejects(db.query(ENDLESS, [], { onProgress: () => assert.fail("mine") }), { message: "mine" });
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);
    });

    test("quick calls overtake slow reads, which one signal then stops", async (context) => {
      const db = await open(context, { threads });
      const controller = new AbortController();
      const slow = Array.from({ length: 20 }, () => failureOf(db.query(ENDLESS, [], { signal: controller.signal })));
      await db.exec("CREATE TABLE t AS SELECT 42 AS n");
      assert.equal(await scalar(db, "SELECT n FROM t"), 42);
      controller.abort();
      for (const failure of slow) assert.equal((await failure).code, "CANCELLED");
    });

    test("a cursor is freed by break, by its signal, or by being left", async (context) => {
      const db = await open(context, { threads });
      for await (const _ of db.stream(ENDLESS_ROWS)) break;
      await db.stream(ENDLESS_ROWS).return();
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);

      const controller = new AbortController();
      const signalled = db.stream(ENDLESS_ROWS, [], { signal: controller.signal });
      await signalled.next();
      controller.abort();
      await assert.rejects(signalled.next(), { code: "CANCELLED" });

      const left = db.stream(ENDLESS_ROWS, [], { idleTimeoutMs: 20 });
      await statusWhen(db, ({ tasks }) => tasks === 0);
      await assert.rejects(collect(left), { code: "EXPIRED" });
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);
    });

    test("100,000 interleaved calls each get their own answer, and leave nothing", async (context) => {
      assert.deepEqual(await interleave(await open(context, { threads }), 100_000), NOTHING_LEFT);
    });
  });
}

test("calls made one after another keep their order, whatever their size, and let timers run", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE counter (id INT PRIMARY KEY, n INT); INSERT INTO counter VALUES (1, 0)");
  let hasRung = false;
  setTimeout(() => {
    hasRung = true;
  });
  for (let round = 1; round <= 5000; round++) {
    // Around the size at which a request or an answer stops fitting the mailbox.
    const text = "x".repeat(round % 7 === 0 ? 3900 + (round % 300) : 1);
    db.send("UPDATE counter SET n = n + 1 WHERE id = 1");
    if (round % 3 === 0) await Promise.resolve();
    const { rows } = await db.query("SELECT n, ?::VARCHAR AS text FROM counter WHERE id = 1", [text]);
    assert.deepEqual(rows, [{ n: round, text }]);
  }
  assert.ok(hasRung);
});
