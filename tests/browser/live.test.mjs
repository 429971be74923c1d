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
