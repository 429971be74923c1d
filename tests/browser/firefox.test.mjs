import assert from "node:assert/strict";
import { test } from "node:test";
import { evaluateInFirefox } from "../support/firefox.mjs";

async function useEverything() {
  const { Database } = await import("/pkg/dist/index.js");
  const db = await Database.open({ path: "smoke", threads: 2 });
  await db.load("trips", new File(["city;fare\nOslo;12,5\nLima;7\n"], "trips.csv"));
  const totals = [];
  await db.live("SELECT sum(fare) AS total FROM trips", [], ({ rows }) => totals.push(rows[0].total));
  await db.query("INSERT INTO trips SELECT 'Rome', 1 FROM range(1000000)");
  while (totals.length < 2) await new Promise((resolve) => setTimeout(resolve, 10));
  await db.load("copy", await db.export("FROM trips", { format: "parquet" }));
  const { threads } = db.info;
  await db.close();

  const reopened = await Database.open({ path: "smoke" });
  const { rows } = await reopened.query("SELECT city, count(*) AS n FROM copy GROUP BY city ORDER BY n DESC LIMIT 1");
  return { threads, totals, rows };
}

for (const isolated of [true, false]) {
  test(`Firefox loads, follows, exports and reopens, ${isolated ? "with" : "without"} isolation headers`, async () => {
    assert.deepEqual(await evaluateInFirefox(useEverything, null, { isolated }), {
      threads: isolated ? 2 : 1,
      totals: [19.5, 1_000_019.5],
      rows: [{ city: "Rome", n: 1_000_000 }],
    });
  });
}

test("a stored database is shared, handed over and reopened", async () => {
  const outcome = await evaluateInFirefox(async () => {
    const { Database } = await import("/pkg/dist/index.js");
    const { audit, enter, LEDGER } = await import("/tests/support/ledger.mjs");
    const open = () => Database.open({ path: "ledger", key: "open sesame", migrations: [LEDGER] });
    const [owner, follower] = [await open(), await open()];
    const closed = enter(follower, 0, 0).then(() => owner.close());
    for (let entry = 0; entry < 30; entry++) await enter(follower, 1, entry);
    await closed.then(() => follower.close());
    return audit(await open(), [["done"], Array(30).fill("done")]);
  });
  assert.deepEqual(outcome, []);
});
