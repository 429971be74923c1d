/** How a database lives and dies with its workers and its process. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { collect, ENDLESS, ENDLESS_ROWS, failureOf, open, scalar, sleep } from "../support/database.mjs";

/** What a script prints. It must exit by itself, though it never closes its database. */
async function outputOf(script) {
  const source = `import { Database } from "basaltdb"; const db = await Database.open({ threads: 2 }); ${script}`;
  const options = { cwd: new URL(".", import.meta.url), timeout: 60_000 };
  return (
    await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", source], options)
  ).stdout.trim();
}

test("an idle database lets Node exit, even with a cursor open", async () => {
  assert.equal(await outputOf(`console.log((await db.stream("${ENDLESS_ROWS}").next()).value.rows[0].i)`), "0");
});

test("a subscription keeps Node alive only while an update is on its way", async () => {
  const script = `await db.query("CREATE TABLE t (i BIGINT)");
    await db.live("SELECT count(DISTINCT i) AS n FROM t", [], ({ rows }) => console.log(rows[0].n));
    await db.query("INSERT INTO t FROM range(300000)")`;
  assert.equal(await outputOf(script), "0\n300000");
});

test("a call in progress keeps Node alive", async () => {
  const script = `db.query("SELECT count(*) AS n FROM range(70000000) r(i) WHERE i % 7 = 0")
    .then(({ rows }) => console.log(rows[0].n))`;
  assert.equal(await outputOf(script), "10000000");
});

for (const [role, pick] of Object.entries({ first: 0, last: -1 })) {
  test(`if the ${role} worker dies, every pending call rejects and a new database works`, async (context) => {
    const workers = [];
    const record = (worker) => workers.push(worker);
    process.on("worker", record);
    context.after(() => process.off("worker", record));
    const db = await open(context, { threads: 2 });
    const cursor = db.stream(ENDLESS_ROWS);
    await cursor.next();
    const pending = [db.query(ENDLESS), db.load("t", new ReadableStream()), db.query(`CREATE TABLE u AS ${ENDLESS}`)];
    db.send("SELECT 1");
    const failures = [...pending, db.prepare("SELECT 1").then((waiting) => waiting.query()), db.flush()].map(failureOf);
    await sleep(20);
    await workers.at(pick).terminate();
    for (const failure of failures) assert.equal((await failure).code, "WORKER_DIED");
    await assert.rejects(collect(cursor), { code: "WORKER_DIED" });
    await assert.rejects(db.query("SELECT 1"), { code: "WORKER_DIED", message: /open a new database/ });
    assert.equal(await scalar(await open(context), "SELECT 1"), 1);
  });
}
