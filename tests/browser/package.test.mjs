/** The built package in Chromium, straight from a static server, under a strict content security policy. */

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { launch, serve } from "../support/browser.mjs";
import { NOTHING_LEFT } from "../support/database.mjs";

const STRICT = { "Content-Security-Policy": "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };

const browser = await launch();
after(() => browser.close());

/** A page whose global `t` has the package and the test helpers. */
async function openPage(context, isolated) {
  const server = await serve({ isolated, headers: STRICT });
  const page = await browser.newPage();
  context.after(() => Promise.all([page.close(), server.close()]));
  await page.goto(server.url);
  await page.evaluate(async () => {
    const helpers = ["database", "interleave", "nesting"].map((name) => `/tests/support/${name}.mjs`);
    globalThis.t = Object.assign(
      {},
      ...(await Promise.all(["/pkg/dist/index.js", ...helpers].map((url) => import(url)))),
    );
  });
  return page;
}

async function openDatabase(context, isolated, options = { threads: 2 }) {
  const page = await openPage(context, isolated);
  await page.evaluate(async (options) => {
    globalThis.db = await t.Database.open(options);
  }, options);
  return page;
}

for (const isolated of [true, false]) {
  describe(isolated ? "with isolation headers" : "without isolation headers", () => {
    test("a transaction and a column copy work on the page's own thread", async (context) => {
      const page = await openDatabase(context, isolated, { worker: false });
      const answer = await page.evaluate(async () => {
        await db.exec("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT i, 1 FROM range(200000) r(i)");
        await db.transaction((tx) => tx.load("t", [{ id: 7, n: 5 }], { onConflict: "replace" }));
        const results = [await db.query("SELECT n FROM t WHERE id = 7"), await db.query("SELECT sum(n) AS n FROM t")];
        return results.flatMap(({ engine, rows }) => [engine, rows[0].n]);
      });
      assert.deepEqual(answer, ["row", 5, "column", 200_004]);
    });

    test("a file is loaded and queried on the threads that the page allows", async (context) => {
      const page = await openDatabase(context, isolated);
      const { info, rows, plan } = await page.evaluate(async () => {
        const lines = "Tromsø,12.50,2024-02-29\n🌋,0.25,1969-12-31\n".repeat(500_000);
        await db.load("trips", new File(["city,fare,day\n", lines], "trips.csv"));
        const sql = "SELECT city, sum(fare), max(day) FROM trips GROUP BY city ORDER BY city";
        return { info: db.info, rows: await t.arrays(db, sql), plan: await t.scalar(db, `EXPLAIN ANALYZE ${sql}`) };
      });
      assert.deepEqual(rows, [
        ["Tromsø", 6_250_000, new Date("2024-02-29")],
        ["🌋", 125_000, new Date("1969-12-31")],
      ]);
      assert.equal(info.threads, isolated ? 2 : 1);
      assert.match(info.reason, isolated ? /threads option/ : /Cross-Origin-Embedder-Policy/);
      assert.match(plan, new RegExp(`threads: ${info.threads}`));
    });

    test("a query reports progress and is cancelled", async (context) => {
      const page = await openDatabase(context, isolated);
      const outcome = await page.evaluate(async () => {
        const controller = new AbortController();
        const onProgress = ({ fraction }) => fraction > 0 && controller.abort();
        const { code } = await t.failureOf(db.query(t.ENDLESS, [], { signal: controller.signal, onProgress }));
        return [code, await t.leftovers(db)];
      });
      assert.deepEqual(outcome, ["CANCELLED", NOTHING_LEFT]);
    });

    test("interleaved calls each get their own answer, and leave nothing", async (context) => {
      const page = await openDatabase(context, isolated);
      const calls = isolated ? 100_000 : 10_000;
      assert.deepEqual(await page.evaluate((calls) => t.interleave(db, calls), calls), NOTHING_LEFT);
    });
  });
}

test("nesting of any depth fits in a worker's small stack, or is refused", async (context) => {
  const page = await openDatabase(context, true);
  assert.deepEqual(await page.evaluate(() => t.nestingFaults(db)), []);
});

test("threads start by themselves once there is work for them", async (context) => {
  const page = await openDatabase(context, true, {});
  assert.equal(page.workers().length, 1);
  const [threads, cores] = await page.evaluate(async () => {
    const sql = "EXPLAIN ANALYZE SELECT sum(i % 7) FROM range(10000000) r(i)";
    while (!(await t.scalar(db, sql)).endsWith(`threads: ${db.info.threads}`));
    return [db.info.threads, navigator.hardwareConcurrency];
  });
  assert.equal(threads, cores);
});

const DEATHS = {
  throws: () => void setTimeout(() => Array(-1)),
  "ends without a word": () => void setTimeout(() => close()),
};

for (const [how, die] of Object.entries(DEATHS)) {
  test(`if the worker ${how}, every pending call rejects`, async (context) => {
    const page = await openDatabase(context, true, { threads: 1 });
    await page.evaluate(async () => {
      const calls = [db.query(t.ENDLESS), db.load("t", new ReadableStream()), db.exec(t.ENDLESS)];
      globalThis.failures = Promise.all(calls.map(async (call) => (await t.failureOf(call)).code));
      await db.status();
    });
    await page.workers()[0].evaluate(die);
    assert.deepEqual(await page.evaluate(() => failures), Array(3).fill("WORKER_DIED"));
  });
}

test("a missing file is named, with its fix", async (context) => {
  const page = await openPage(context, false);
  const failureToOpen = () => page.evaluate(async () => (await t.failureOf(t.Database.open())).message);
  await page.route("**/basalt.wasm", (route) => route.fulfill({ contentType: "text/html", body: "<p>" }), { times: 1 });
  assert.match(await failureToOpen(), /basalt\.wasm.*a web page.*optimizeDeps/);
  await page.route("**/worker.js", (route) => route.fulfill({ status: 404 }));
  assert.match(await failureToOpen(), /worker\.js did not load/);
});
