/** What passes between a Node process and a page: a backup, and the commits of examples/replica. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Database } from "../../pkg/dist/index.js";
import { open, scalar } from "../support/database.mjs";
import { newPath, startProcess } from "../support/stored.mjs";
import { openSite, openTab } from "../support/tabs.mjs";

const site = await openSite();
after(() => site.close());

test("a backup goes from Node to a browser, and back from a following tab", async (context) => {
  const db = await open(context, { key: "shared" });
  await db.exec("CREATE TABLE t AS SELECT i FROM range(1000) r(i)");
  const bytes = await new Response(db.backup()).arrayBuffer();
  const page = await openTab(context, site);
  const [codes, back] = await page.evaluate(
    async (bytes) => {
      const options = { path: "moved", key: "shared" };
      const restore = () => t.Database.restore(new Uint8Array(bytes), options);
      const owner = await restore();
      const whileOpen = await t.failureOf(restore());
      const follower = await t.Database.open(options);
      await follower.query("DELETE FROM t WHERE i >= 10");
      const back = await new Response(follower.backup()).arrayBuffer();
      await Promise.all([follower.close(), owner.close()]);
      return [[whileOpen.code, (await t.failureOf(restore())).code], [...new Uint8Array(back)]];
    },
    [...new Uint8Array(bytes)],
  );
  assert.deepEqual(codes, ["LOCKED", "ALREADY_EXISTS"]);
  const restored = await Database.restore(new Uint8Array(back), { key: "shared" });
  assert.equal(await scalar(restored, "SELECT sum(i) FROM t").finally(() => restored.close()), 45);
});

test("the example's page follows its server through a kill of the server and a change of tab", async (context) => {
  const path = newPath();
  const start = (port) =>
    startProcess(context, `process.argv = [, , "${path}", ${port}]; await import("../../examples/replica/server.mjs")`);
  const server = start(0);
  const url = await server.nextLine();
  const pages = [await site.browser.newPage(), await site.browser.newPage()];
  const count = async (page) => Number(await page.textContent("#count"));
  const grows = async (page) => {
    const wanted = (await count(page)) + 3;
    await page.waitForFunction((wanted) => Number(document.querySelector("#count").textContent) >= wanted, wanted);
  };
  for (const page of pages) await page.goto(url).then(() => grows(page));
  await server.kill();
  await pages[0].getByText("Trying again").waitFor();
  await pages[0].close();
  const restarted = start(new URL(url).port);
  await restarted.nextLine();
  await grows(pages[1]);
  await restarted.kill();
  await pages[1].getByText("Trying again").waitFor();
  const written = await scalar(await open(context, { path }), "SELECT count(*) FROM readings");
  const followed = await count(pages[1]);
  assert.ok(followed <= written && followed >= 9, `${followed} of ${written}`);
});
