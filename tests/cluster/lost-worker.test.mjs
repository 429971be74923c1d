/** This leaves the cluster with one worker, so run.mjs runs it last. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { open, scalar } from "../support/database.mjs";

const ORDERS = 1_500_000;

test("a worker that is killed mid-query gives the right answer or a clear error", async (context) => {
  const worker = Number(process.env.BASALT_TRINO_WORKER);
  assert.ok(worker > 0, "This test kills a worker, so it needs the cluster of tests/cluster/run.mjs.");
  const db = await open(context);
  await db.attach("tpch", { type: "trino", url: process.env.BASALT_TRINO_URL });
  await db.query("CREATE TABLE local AS SELECT 7 AS n");

  // The rows are far more than Trino buffers, so both workers are still at work when the first of them arrive.
  let rows = 0;
  try {
    for await (const batch of db.stream("FROM tpch.sf1.orders")) {
      if (rows === 0) process.kill(worker, "SIGKILL");
      rows += batch.rowCount;
    }
    assert.equal(rows, ORDERS);
  } catch (error) {
    if (error.code !== "REMOTE") throw error;
    assert.match(error.message, /^Trino at \S+ failed query \w+: .+/);
    context.diagnostic(`After ${rows} rows: ${error.message}`);
  }
  assert.ok(rows > 0);
  assert.equal(await scalar(db, "FROM local"), 7);
});
