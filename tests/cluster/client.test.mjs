/** Streams, progress and cancelling on a real cluster: from Node, and from Chromium through the notebook's proxy. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { launch } from "../support/browser.mjs";
import { PATIENCE_MILLISECONDS, sleep, until } from "../support/database.mjs";
import { serveNotebook } from "../support/trino.mjs";
import { askTrino, queriesOf } from "./cluster.mjs";
import * as scenarios from "./scenarios.mjs";

const TRINO = process.env.BASALT_TRINO_URL;
let browser;

before(async () => {
  browser = await launch();
});
after(() => browser?.close());

/** A page of the notebook's origin, which can also import the repository's files. */
async function openPage(context) {
  const notebook = await serveNotebook(context, TRINO);
  const visitor = await browser.newContext({ serviceWorkers: "block" });
  context.after(() => visitor.close());
  visitor.setDefaultTimeout(PATIENCE_MILLISECONDS);
  const fetched = [];
  await visitor.route("**/assets/*", (route) => route.abort());
  await visitor.route("**/repository/**", (route) => {
    const name = route.request().url().split("/repository/")[1];
    fetched.push(name);
    const path = fileURLToPath(new URL(`../../${name}`, import.meta.url));
    return route.fulfill({ path, headers: { "Cross-Origin-Embedder-Policy": "require-corp" } });
  });
  const page = await visitor.newPage();
  await page.goto(notebook);
  return { page, fetched };
}

const HOSTS = {
  Node: async () => ({ url: TRINO, run: async (step, argument) => Reflect.get(scenarios, step)(argument) }),
  async Chromium(context) {
    const { page } = await openPage(context);
    const inPage = async ([step, argument]) =>
      (await import("/repository/tests/cluster/scenarios.mjs"))[step](argument);
    return { url: "/trino", run: (step, argument) => page.evaluate(inPage, [step, argument]) };
  },
};

for (const [host, start] of Object.entries(HOSTS)) {
  /** Each test has a user of its own, by which its queries are found on the cluster. */
  const scenario = (name, body) =>
    test(name, async (context) => {
      const [{ url, run }, user] = [await start(context), randomUUID()];
      const scan = async () => (await queriesOf(TRINO, user)).findLast(({ sql }) => sql.includes("l_quantity"));
      const reaches = (state) => until(async () => (await scan())?.state === state || sleep(200));
      await run("attach", { url, user });
      await body(run, { scan, reaches }).finally(() => run("close"));
    });

  describe(host, () => {
    scenario("a result of many pages is whole, and progress ends at 1", async (run) => {
      const [[rows, sum]] = (await askTrino(TRINO, "SELECT count(*), sum(l_orderkey) FROM tpch.tiny.lineitem")).rows;
      const { batches, ...totals } = await run("streamAll", "SELECT l_orderkey, l_comment FROM tpch.tiny.lineitem");
      assert.deepEqual(totals, { rows, sum });
      assert.ok(batches > 1);
      const { fractions, ...result } = await run("query", "SELECT sum(l_orderkey) FROM tpch.tiny.lineitem");
      assert.deepEqual(result, { rows: [[sum]], engine: "remote" });
      assert.equal(fractions.at(-1), 1);
      const { name, code } = await run("failure", "FROM tpch.tiny.nothing");
      assert.deepEqual([name, code], ["BasaltError", "UNKNOWN_TABLE"]);
    });

    scenario(
      "a stream that is not read stops fetching, and leaving it ends the query",
      async (run, { scan, reaches }) => {
        assert.ok((await run("readOneBatch", "SELECT l_quantity, l_comment FROM tpch.sf10000.lineitem")) > 0);
        // Trino answers each request within a second, so a client that went on would never be still for two.
        await until(async () => (await run("requests")) === (await sleep(2000).then(() => run("requests"))));
        assert.equal((await scan()).state, "RUNNING");
        await run("leaveStream");
        await reaches("FAILED");
        assert.equal((await scan()).error, "USER_CANCELED");
      },
    );

    scenario("cancelling ends the query on the cluster", async (run, { scan, reaches }) => {
      await run("startEndless");
      await reaches("RUNNING");
      await until(() => run("hasProgress"));
      assert.deepEqual((await run("query", "SELECT 1")).rows, [[1]]);
      assert.equal(await run("cancel"), "CANCELLED");
      await reaches("FAILED");
      assert.equal((await scan()).error, "USER_CANCELED");
    });

    scenario("closing the database ends the query on the cluster", async (run, { reaches }) => {
      await run("startEndless");
      await reaches("RUNNING");
      assert.equal(await run("close"), "CLOSED");
      await reaches("FAILED");
    });
  });
}

test("a page fetches the client at the first attach, and is told when it needs a proxy", async (context) => {
  const { page, fetched } = await openPage(context);
  await page.evaluate(async () => {
    globalThis.db = await (await import("/repository/pkg/dist/index.js")).Database.open();
    await db.query("CREATE TABLE local AS SELECT 7 AS n");
  });
  assert.ok(fetched.includes("pkg/dist/index.js") && !fetched.includes("pkg/dist/trino.js"));
  const failure = await page.evaluate((url) => db.attach("tpch", { type: "trino", url }).catch(String), TRINO);
  assert.match(failure, /cannot be reached.*needs a proxy/);
  assert.ok(fetched.includes("pkg/dist/trino.js"));
  assert.deepEqual(await page.evaluate(async () => (await db.query("FROM local")).rows), [{ n: 7 }]);
});

test("an attachment is one tab's own, and outlasts the tab that owned the database", async (context) => {
  const { page: owner } = await openPage(context);
  const follower = await owner.context().newPage();
  await follower.goto(owner.url());
  for (const page of [owner, follower]) {
    await page.evaluate(async () => {
      globalThis.db = await (await import("/repository/pkg/dist/index.js")).Database.open({ path: "shared" });
      globalThis.regions = () =>
        db.query("FROM tpch.tiny.region").then(
          ({ rowCount }) => rowCount,
          ({ code }) => code,
        );
    });
  }
  await follower.evaluate(() => db.attach("tpch", { type: "trino", url: "/trino" }));
  assert.equal(await follower.evaluate(() => regions()), 5);
  assert.equal(await owner.evaluate(() => regions()), "UNKNOWN_TABLE");
  await owner.close();
  await until(() => follower.evaluate(() => db.info.isOwner));
  assert.equal(await follower.evaluate(() => regions()), 5);
});
