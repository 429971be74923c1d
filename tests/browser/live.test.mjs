/** Live results of a stored database in several tabs of Chromium. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { kill, openSite, openTab } from "../support/tabs.mjs";

const SCHEMA = `CREATE TABLE votes (choice TEXT); INSERT INTO votes VALUES ('tea');
  CREATE MATERIALIZED VIEW tally AS SELECT choice, count(*) AS n FROM votes GROUP BY choice`;

const site = await openSite();
after(() => site.close());

test("a subscription hears other tabs, and outlives the one that owns the database", async (context) => {
  const tabs = [];
  while (tabs.length < 3) tabs.push(await openTab(context, site, { path: "votes", migrations: [SCHEMA] }));
  const [owner, heir, watcher] = tabs;
  await watcher.evaluate(async () => {
    const { watch } = await import("/tests/support/live.mjs");
    globalThis.feed = await watch(db, "FROM tally ORDER BY choice", [], { rowMode: "array" });
  });
  const vote = (page, choice) =>
    page.evaluate(async (choice) => void (await db.query("INSERT INTO votes VALUES (?)", [choice])), choice);
  const next = () =>
    watcher.evaluate(async () => {
      const { rows, changes } = await feed.next();
      return [rows, changes.added, changes.removed].map((rows) => rows.join(" "));
    });

  assert.deepEqual(await next(), ["tea,1", "tea,1", ""]);
  await vote(heir, "milk");
  assert.deepEqual(await next(), ["milk,1 tea,1", "milk,1", ""]);
  await kill(owner);
  await heir.evaluate(async () => void (await db.query("SELECT 1")));
  await vote(heir, "tea");
  assert.deepEqual(await next(), ["milk,1 tea,2", "tea,2", "tea,1"]);
  await heir.evaluate(() => db.close());
  await watcher.evaluate(async () => void (await db.query("SELECT 1")));
  await vote(watcher, "milk");
  assert.deepEqual(await next(), ["milk,2 tea,2", "milk,2", "milk,1"]);
});

test("a subscription to a stream fails when the owner changes, and a view of it misses no row", async (context) => {
  const migrations = ["CREATE STREAM s (n INT); CREATE MATERIALIZED VIEW seen AS FROM s"];
  const open = () => openTab(context, site, { path: "stream", migrations });
  const [owner, other] = [await open(), await open()];
  await other.evaluate(async () => {
    globalThis.rows = db.subscribe("FROM s");
    await db.query("INSERT INTO s VALUES (1)");
    await rows.next();
    globalThis.ended = t.failureOf(rows.next());
    await db.live("SELECT sum(n) AS total FROM seen", [], ({ rows }) => Object.assign(globalThis, rows[0]));
  });
  await owner.evaluate(() => db.close());
  const outcome = await other.evaluate(async () => {
    const { code } = await ended;
    const again = db.subscribe("FROM s");
    await db.query("INSERT INTO s VALUES (2)");
    await t.until(() => total === 3);
    return [code, (await again.next()).value];
  });
  assert.deepEqual(outcome, ["UNAVAILABLE", { n: 2 }]);
});
