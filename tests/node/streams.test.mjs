import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { arrays, failureOf, leftovers, NOTHING_LEFT, open, scalar } from "../support/database.mjs";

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

for (const sql of ["SELECT sum(amount)", "SELECT median(amount) * 2"]) {
  test(`a live query covers the rows of streams since it began: ${sql}`, async (context) => {
    const db = await open(context);
    await db.exec(STREAMS.replace("300 ms", "1 hour"));
    await db.load("clicks", [{ ad: 9, ts: at(0) }]);
    const { promise, resolve, reject } = deferred();
    const query = `${sql} AS total FROM clicks c JOIN buys b ON ${BOUND} WHERE amount > ?`;
    const live = await db.live(query, [1], ({ rows }) => rows[0].total === 50 && resolve(), { onError: reject });
    await db.load("clicks", [{ ad: 1, ts: at(0) }]);
    await db.query("INSERT INTO buys VALUES (1, 20, $1), (9, 7, $1), (1, 1, $1)", [at(1)]);
    await db.exec("CREATE TABLE unrelated (n INT)");
    await db.query("INSERT INTO buys VALUES (1, 30, ?)", [at(2)]);
    await promise;
    await live.unsubscribe();
    await db.exec("DROP STREAM clicks, buys");
    assert.deepEqual(await leftovers(db), NOTHING_LEFT);
  });
}

function deferred() {
  const settlers = {};
  return { promise: new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject })), ...settlers };
}

test("rows from before a reopen meet those from after it, once", async (context) => {
  const path = await mkdtemp(join(tmpdir(), "basalt-streams-"));
  context.after(() => rm(path, { recursive: true }));
  const session = async (script) => {
    const db = await open(context, { path });
    await db.exec(script);
    const found = [];
    for (const sql of ["FROM paid ORDER BY ALL", "FROM total", "SELECT sum(late_rows) FROM system.streams"]) {
      found.push((await arrays(db, sql)).join(" "));
    }
    await db.close();
    return found;
  };
  const [click, buy] = ["clicks", "buys"].map((name) => (row, minute) => {
    return `INSERT INTO ${name} VALUES (${row}, '2026-01-01 12:${minute}');`;
  });
  const first = await session(`${STREAMS.replace("300 ms", "1 hour")};
    CREATE MATERIALIZED VIEW paid AS SELECT c.ad, amount FROM clicks c LEFT JOIN buys b ON ${BOUND};
    CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(amount) FROM buys;
    ${click(1, 10)} ${click(2, 11)} ${click(3, 12)} ${buy("1, 5", 15)} ${buy("2, 1", 14)}`);
  assert.deepEqual(first, ["1,5", "1,5", "1"]);
  assert.deepEqual(await session(`${buy("3, 1", 13)} ${buy("2, 6", 16)}`), ["1,5 2,6", "2,11", "2"]);
  assert.deepEqual(await session(buy("4, 7", 59)), ["1,5 2,6 3,", "3,18", "2"]);
});
