/** Pipelines in Chromium, with its own WebSocket, EventSource and gzip. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, serve } from "../support/browser.mjs";
import { sendEvents, serveFeeds } from "../support/feeds.mjs";

const browser = await launch();
after(() => browser.close());

async function openPage(context) {
  const [server, page] = [await serve(), await browser.newPage()];
  context.after(() => Promise.all([page.close(), server.close()]));
  await page.goto(server.url);
  await page.evaluate(async () => {
    globalThis.t = await import("/tests/support/database.mjs");
    globalThis.db = await (await import("/pkg/dist/index.js")).Database.open({ threads: 2 });
  });
  return page;
}

test("a WebSocket, events and a compressed file feed one table, and gaps are counted", async (context) => {
  const connected = (socket, number) => {
    socket.send(`{\n  "n": ${10 * number}\n}`);
    if (number === 1) socket.drop();
  };
  const [page, address] = [await openPage(context), await serveFeeds(context, { connected, handle: sendEvents })];
  const outcome = await page.evaluate(async (address) => {
    const source = new Blob(['{"n":100}\n']).stream().pipeThrough(new CompressionStream("gzip"));
    const inputs = [{ websocket: `ws://${address}/` }, { events: `http://${address}/` }, { source }];
    const pipeline = db.pipeline({
      input: inputs.map((input) => ({ ...input, format: "jsonl" })),
      output: { table: "t" },
    });
    await t.until(() => t.stations(pipeline).output?.out === 7);
    await pipeline.stop();
    return [
      await t.scalar(db, "SELECT list(n ORDER BY n) FROM t"),
      pipeline
        .metrics()
        .slice(0, 3)
        .map(({ gaps }) => gaps),
    ];
  }, address);
  assert.deepEqual(outcome, [
    [1, 2, 3, 4, 10, 20, 100],
    [1, 1, 0],
  ]);
});

test("a WebSocket that outruns a stalled output fails the pipeline", async (context) => {
  const connected = (socket) => {
    for (let count = 0; count < 3000; count++) socket.send("x".repeat(10_000));
  };
  const [page, address] = [await openPage(context), await serveFeeds(context, { connected })];
  const code = await page.evaluate(async (address) => {
    const { done } = db.pipeline({ input: { websocket: `ws://${address}/` }, output: () => new Promise(() => {}) });
    return (await t.failureOf(done)).code;
  }, address);
  assert.equal(code, "LIMIT_EXCEEDED");
});
