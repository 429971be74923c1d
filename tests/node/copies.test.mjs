/** Backups and replicas, through the package. */

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { Database } from "../../pkg/dist/index.js";
import { arrays, leftovers, open, scalar, sleep } from "../support/database.mjs";
import { newPath } from "../support/stored.mjs";

const TABLE = "CREATE TABLE t AS SELECT i, md5(i::TEXT) AS secret FROM range(50000) r(i)";
const count = (db) => scalar(db, "SELECT count(*) FROM t");
const bytesOf = async (stream) => new Uint8Array(await new Response(stream).arrayBuffer());

async function countIn(opening) {
  const db = await opening;
  return count(db).finally(() => db.close());
}

async function caughtUp(replica, primary) {
  while ((await replica.position()) !== (await primary.position())) await sleep(5);
}

test("a backup holds what came before its call, whatever is written while it is read", async (context) => {
  const db = await open(context, { path: newPath() });
  db.send(TABLE);
  const backup = db.backup();
  await db.query("DELETE FROM t WHERE i > 0");
  const file = newPath();
  await writeFile(file, backup);
  assert.deepEqual([await countIn(Database.restore(file)), await count(db)], [50_000, 1]);
  await db.backup().cancel();
  assert.equal((await leftovers(db, (await db.status()).memoryUsed)).tasks, 0);
});

test("a restore verifies the backup, and overwrites only when told to", async (context) => {
  const source = await open(context, { key: "of the backup" });
  await source.exec(TABLE);
  const bytes = await bytesOf(source.backup());
  const path = newPath();
  await countIn(Database.open({ path, migrations: ["CREATE TABLE t AS SELECT 1 AS i"] }));
  const options = { path, backupKey: "of the backup", overwrite: true };
  const flipped = bytes.with(bytes.length >> 1, bytes[bytes.length >> 1] ^ 1);
  await assert.rejects(Database.restore(bytes, { ...options, overwrite: false }), { code: "ALREADY_EXISTS" });
  await assert.rejects(Database.restore(bytes, { ...options, backupKey: "another" }), { code: "WRONG_KEY" });
  for (const damaged of [flipped, bytes.subarray(0, -1), new Uint8Array()]) {
    await assert.rejects(Database.restore(damaged, options), { code: "CORRUPT" });
  }
  await assert.rejects(Database.restore(newPath(), options), { code: "IO" });
  assert.equal(await countIn(Database.open({ path })), 1);
  assert.equal(await countIn(Database.restore(bytes, { ...options, key: "new" })), 50_000);
  assert.equal(await countIn(Database.open({ path, key: "new" })), 50_000);
});

test("a restore that its migrations refuse leaves the path as it was", async (context) => {
  const [migrations, path] = [[TABLE, "DELETE FROM t WHERE i >= 10"], newPath()];
  const bytes = await bytesOf((await open(context, { migrations, key: "secret" })).backup());
  const restore = (migrations, overwrite) => Database.restore(bytes, { path, key: "secret", migrations, overwrite });
  await assert.rejects(restore([TABLE]), { code: "VERSION_MISMATCH" });
  await countIn(Database.open({ path, migrations: ["CREATE TABLE t AS SELECT 1 AS i"] }));
  await assert.rejects(restore([TABLE], true), { code: "VERSION_MISMATCH" });
  await assert.rejects(restore([...migrations, "DROP TABLE missing"], true), /Migration 3 failed/);
  await assert.rejects(restore(migrations), { code: "ALREADY_EXISTS" });
  assert.equal(await countIn(Database.open({ path })), 1);

  migrations.push("INSERT INTO t (i) VALUES (-1)");
  assert.equal(await countIn(restore(migrations, true)), 11);
  assert.equal(await countIn(Database.open({ path, key: "secret", migrations })), 11);
});

test("a replica follows each commit, refuses writes, and resumes after reopening", async (context) => {
  const [primary, path] = [await open(context), newPath()];
  await primary.exec(TABLE);
  const first = await Database.open({ path });
  const stop = new AbortController();
  const following = first.follow(primary.changes({ after: await first.position() }), { signal: stop.signal });
  await caughtUp(first, primary);
  await primary.query("DELETE FROM t WHERE i >= 2");
  await caughtUp(first, primary);
  assert.equal(await count(first), 2);
  await assert.rejects(first.query("DELETE FROM t"), { code: "READ_ONLY" });
  stop.abort();
  await assert.rejects(following, { code: "CANCELLED" });
  await first.close();

  await primary.query("INSERT INTO t VALUES (7, 'while it was away')");
  const replica = await open(context, { path });
  const resumed = replica.follow(primary.changes({ after: await replica.position() }));
  await caughtUp(replica, primary);
  assert.deepEqual(await arrays(replica, "SELECT i FROM t ORDER BY i"), [[0], [1], [7]]);
  await Promise.all([primary.close(), assert.rejects(resumed, { code: "CLOSED" })]);
  await replica.promote();
  assert.equal((await replica.query("DELETE FROM t")).affectedRows, 3);
});

test("a gap and a foreign history are refused", async (context) => {
  const [primary, stranger, replica] = await Promise.all([1, 2, 3].map(() => open(context)));
  await Promise.all([primary.exec(TABLE), stranger.exec("CREATE TABLE t (i INT)")]);
  const stop = new AbortController();
  const following = replica.follow(primary.changes(), { signal: stop.signal });
  await caughtUp(replica, primary);
  stop.abort();
  await assert.rejects(following, { code: "CANCELLED" });
  await primary.query("DELETE FROM t WHERE i = 0");
  const late = primary.changes({ after: await primary.position() });
  await primary.query("DELETE FROM t WHERE i = 1");
  await assert.rejects(replica.follow(late), { code: "REPLICATION_GAP" });
  await assert.rejects(replica.follow(stranger.changes()), { code: "FOREIGN_HISTORY" });
  await assert.rejects(bytesOf(stranger.changes({ after: await replica.position() })), { code: "FOREIGN_HISTORY" });
  assert.equal(await count(replica), 50_000);
});

test("small commits that are waiting travel together, so that a replica flushes them together", async (context) => {
  const primary = await open(context, { path: newPath() });
  await primary.query("CREATE TABLE t (i INT PRIMARY KEY)");
  const replica = await Database.restore(primary.backup());
  context.after(() => replica.close());
  for (let i = 0; i < 500; i++) primary.send("INSERT INTO t VALUES (?)", [i]);
  await primary.flush();
  let chunks = 0;
  const counter = new TransformStream({ transform: (chunk, out) => void chunks++ ?? out.enqueue(chunk) });
  replica.follow(primary.changes({ after: await replica.position() }).pipeThrough(counter)).catch(() => {});
  await caughtUp(replica, primary);
  assert.equal(await count(replica), 500);
  assert.ok(chunks < 50, `${chunks} chunks`);
});
