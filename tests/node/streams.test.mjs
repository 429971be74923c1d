import assert from "node:assert/strict";
import { test } from "node:test";
import { failureOf, leftovers, NOTHING_LEFT, open, scalar } from "../support/database.mjs";

const STREAMS = `
  CREATE STREAM clicks (ad INT, ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND);
  CREATE STREAM buys (ad INT, amount INT, ts TIMESTAMP, WATERMARK FOR ts AS ts) WITH (idle_timeout = '300 ms')`;
const BOUND = "c.ad = b.ad AND b.ts BETWEEN c.ts AND c.ts + INTERVAL '10' MINUTE";
const at = (minute) => new Date(Date.UTC(2026, 0, 1, 12, minute));

for (const worker of [true, false]) {
  test(`a subscription gives committed matches once, and break frees it (worker: ${worker})`, async (context) => {
    const db = await open(context, { worker });
    await db.exec(STREAMS.replace("300 ms", "1 hour"));
    const matches = db.subscribe(`SELECT c.ad, amount FROM clicks c JOIN buys b ON ${BOUND} WHERE amount > ?`, [10]);
    await db.load(
      "clicks",
      [1, 2].map((ad) => ({ ad, ts: at(0) })),
    );
    const buy = (session, ad, amount) => session.query("INSERT INTO buys VALUES (?, ?, ?)", [ad, amount, at(5)]);
    await failureOf(db.transaction((tx) => buy(tx, 1, 99).then(() => Promise.reject(new Error("undone")))));
    await Promise.all([buy(db, 1, 5), buy(db, 1, 20), buy(db, 2, 30)]);
    const seen = [];
    for await (const row of matches) if (seen.push(row) === 2) break;
    assert.deepEqual(seen.map(({ ad, amount }) => `${ad} ${amount}`).sort(), ["1 20", "2 30"]);
    await db.exec("DROP STREAM clicks, buys");
    assert.deepEqual(await leftovers(db), NOTHING_LEFT);
  });
}

test("a subscription that is read late gives all its rows, in batches", async (context) => {
  const db = await open(context);
  await db.exec("CREATE STREAM s (n INT)");
  const batches = db.subscribe("FROM s").batches();
  for (let write = 0; write < 20; write++) await db.query("INSERT INTO s FROM range(10000)");
  let [count, sum] = [0, 0];
  for await (const batch of batches) {
    for (const n of batch.column("n")) [count, sum] = [count + 1, sum + n];
    if (count === 200_000) break;
  }
  assert.equal(sum, 20 * 49_995_000);
});

test("a click without a buy comes out once the buys fall idle, with no further write", async (context) => {
  const db = await open(context);
  await db.exec(STREAMS);
  const rows = db.subscribe(`SELECT c.ad, amount FROM clicks c LEFT JOIN buys b ON ${BOUND}`);
  await db.load(
    "clicks",
    [0, 30].map((minute) => ({ ad: minute, ts: at(minute) })),
  );
  assert.deepEqual((await rows.next()).value, { ad: 0, amount: null });
  const waiting = rows.next();
  await rows.return();
  assert.equal((await waiting).done, true);
});

test("a subscription fails with its cause", async (context) => {
  const db = await open(context);
  await db.exec("CREATE STREAM s (n INT); CREATE TABLE t (n INT)");
  for (const sql of ["FROM t", "SELECT count(*) FROM s", "INSERT INTO s VALUES (1)"]) {
    assert.equal((await failureOf(db.subscribe(sql).next())).code, "INVALID_QUERY");
  }
  assert.equal(await scalar(db, "SELECT rows FROM system.streams"), 0);
  const controller = new AbortController();
  const aborted = failureOf(db.subscribe("FROM s", [], { signal: controller.signal }).next());
  controller.abort();
  assert.equal((await aborted).code, "CANCELLED");
  const closed = failureOf(db.subscribe("FROM s").next());
  await db.close();
  assert.equal((await closed).code, "CLOSED");
});
