/** A database in a directory: reopening, its lock, keys, migrations, traps and a full disk. */

import assert from "node:assert/strict";
import { cpSync, existsSync, statSync } from "node:fs";
import { cp, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Database } from "../../pkg/dist/index.js";
import { arrays, ENDLESS, failureOf, open, scalar, until } from "../support/database.mjs";
import { newPath, startProcess } from "../support/stored.mjs";

const KEY = new Uint8Array(32).fill(7);
const NOTES = "CREATE TABLE notes (id INT PRIMARY KEY, body TEXT); INSERT INTO notes VALUES (1, 'first')";

async function create(options, script = NOTES) {
  const db = await Database.open(options);
  await db.exec(script);
  await db.close();
}

for (const worker of [true, false]) {
  test(`commits are there after reopening, with worker: ${worker}`, async (context) => {
    const path = join(newPath(), "nested");
    const db = await Database.open({ path, worker });
    assert.deepEqual([db.info.path, db.info.isOwner, db.info.persisted], [path, true, true]);
    await db.exec(`${NOTES}; CREATE TEMP TABLE scratch (a INT)`);
    await db.load("wide", { n: Int32Array.from({ length: 100_000 }, (_, at) => at) });
    db.send("INSERT INTO notes VALUES (2, 'sent')");
    db.send("BEGIN");
    db.send("INSERT INTO notes VALUES (3, 'never committed')");
    await db.close();
    assert.deepEqual((await readdir(path)).sort(), ["basalt.data", "basalt.log"]);
    const again = await open(context, { path: pathToFileURL(path), worker });
    assert.deepEqual(await arrays(again, "SELECT body FROM notes ORDER BY id"), [["first"], ["sent"]]);
    assert.equal(await scalar(again, "SELECT sum(n) FROM wide"), 4_999_950_000);
    await assert.rejects(again.query("FROM scratch"), { code: "UNKNOWN_TABLE" });
  });
}

test("a path that cannot hold a database is an error, never a database in memory", async () => {
  const path = newPath();
  await writeFile(path, "a file");
  await assert.rejects(Database.open({ path }), { code: "IO" });
  await assert.rejects(Database.open({ path: "" }), { code: "INVALID_ARGUMENT" });
});

test("a second opener is refused, and a dead one's lock does not block", async (context) => {
  const path = newPath();
  const script = `const db = await Database.open({ path: "${path}" }); await db.exec("${NOTES}"); console.log("open");`;
  const child = startProcess(context, `${script} process.stdin.resume();`);
  await child.nextLine();
  await assert.rejects(Database.open({ path }), { code: "LOCKED", message: new RegExp(`process ${child.pid}\\b`) });
  await assert.rejects(Database.delete(path), { code: "LOCKED" });
  const copy = newPath();
  await cp(path, copy, { recursive: true });
  assert.equal(await scalar(await open(context, { path: copy }), "SELECT body FROM notes"), "first");
  await child.kill();
  const attempts = await Promise.allSettled([1, 2, 3].map(() => open(context, { path })));
  assert.deepEqual(attempts.map(({ reason }) => reason?.code ?? "open").sort(), ["LOCKED", "LOCKED", "open"]);
  assert.equal(await scalar(attempts.find(({ value }) => value).value, "SELECT body FROM notes"), "first");
});

test("the lock of a process that cannot be looked up holds while it is renewed", async (context) => {
  const path = newPath();
  await create({ path });
  const renew = () => writeFile(join(path, "lock.1.1.elsewhere.1.0"), "");
  await renew();
  const timer = setInterval(renew, 50);
  context.after(() => clearInterval(timer));
  await assert.rejects(Database.open({ path }), { code: "LOCKED", message: /another machine or container/ });
});

test("an idle stored database lets Node exit, and can then be deleted", async (context) => {
  const path = newPath();
  const child = startProcess(context, `await (await Database.open({ path: "${path}" })).exec("${NOTES}")`);
  assert.deepEqual(await child.closed, [0, null]);
  assert.deepEqual([await Database.delete(path), await Database.delete(path), existsSync(path)], [true, false, false]);
});

test("a key hides the data, must be right, and can be changed", async (context) => {
  const path = newPath();
  await create({ path, key: "caf\u00e9" });
  for (const name of await readdir(path))
    assert.doesNotMatch(await readFile(join(path, name), "latin1"), /notes|first/);
  for (const key of [undefined, "tea", KEY]) await assert.rejects(Database.open({ path, key }), { code: "WRONG_KEY" });
  const db = await Database.open({ path, key: "cafe\u0301" });
  await db.changeKey(KEY);
  await db.close();
  await assert.rejects(Database.open({ path, key: "caf\u00e9" }), { code: "WRONG_KEY" });
  assert.equal(await scalar(await open(context, { path, key: KEY }), "SELECT body FROM notes"), "first");
  const { code, message } = await failureOf(Database.open({ path, key: 123456 }));
  assert.deepEqual([code, message.includes("123456")], ["INVALID_ARGUMENT", false]);
});

test("a database that had filled its memory opens under the same limit after a crash", async (context) => {
  const [path, copy, options] = [newPath(), newPath(), { memoryLimit: 8 << 20, worker: false }];
  const db = await open(context, { path, ...options });
  await db.exec("CREATE TABLE wide (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT)");
  while ((await db.status()).memoryUsed < 7 << 20) {
    await db.exec("INSERT INTO wide (body) SELECT repeat('x', 200) FROM range(300)");
  }
  cpSync(path, copy, { recursive: true });
  const count = "SELECT count(*) FROM wide";
  assert.equal(await scalar(await open(context, { path: copy, ...options }), count), await scalar(db, count));
});

test("the room that a change of key needs is given back", async (context) => {
  const path = newPath();
  const size = () => statSync(join(path, "basalt.data")).size;
  const db = await open(context, { path, worker: false });
  await db.exec("CREATE TABLE wide AS SELECT 'row ' || i AS body FROM range(200000) r(i); CHECKPOINT");
  const before = size();
  await db.changeKey(KEY);
  assert.ok(size() < 1.8 * before, `${before} bytes became ${size()}`);
  await db.exec("DROP TABLE wide; CHECKPOINT");
  assert.ok(size() < before / 4, `${size()} bytes are left`);
});

test("each migration is applied once, whole or not at all", async (context) => {
  const path = newPath();
  const second = "INSERT INTO notes VALUES (2, 'second')";
  await create({ path, migrations: [NOTES] }, "");
  const failing = Database.open({ path, migrations: [NOTES, second, "DELETE FROM notes; SELECT nothing"] });
  await assert.rejects(failing, { code: "UNKNOWN_COLUMN", message: /^Migration 3 failed/ });
  await assert.rejects(Database.open({ path, migrations: [NOTES] }), { code: "VERSION_MISMATCH" });
  const db = await open(context, { path, migrations: [NOTES, second, "ALTER TABLE notes ADD done BOOLEAN"] });
  assert.deepEqual(await arrays(db, "SELECT count(*), count(done) FROM notes"), [[2, 0]]);
  assert.equal(await scalar(await open(context, { migrations: [NOTES, second] }), "SELECT count(*) FROM notes"), 2);
});

test("a migration cannot end its own transaction", async (context) => {
  const path = newPath();
  for (const control of ["COMMIT", "/* half way */ end", "ROLLBACK", "BEGIN"]) {
    const migrations = [`${NOTES}; ${control}; DELETE FROM notes`];
    const opening = Database.open({ path, migrations, worker: false });
    await assert.rejects(opening, { code: "TRANSACTION", message: /^Migration 1 failed: Remove/ });
  }
  const undone = `${NOTES}; SAVEPOINT kept; DELETE FROM notes; ROLLBACK TO kept; SELECT 'a; COMMIT'`;
  assert.equal(await scalar(await open(context, { path, migrations: [undone] }), "SELECT count(*) FROM notes"), 1);
});

test("when its worker dies, a database reopens with its commits, settings and prepared statements", async (context) => {
  const workers = [];
  const record = (worker) => workers.push(worker);
  process.on("worker", record);
  context.after(() => process.off("worker", record));
  const db = await open(context, { path: newPath(), key: KEY, threads: 1 });
  await db.exec(`${NOTES}; SET integer_division = true; CREATE SCHEMA later; USE later`);
  await db.changeKey("changed since opening");
  const prepared = await db.prepare("SELECT count(*) / 2 AS half FROM notes");
  const running = failureOf(db.query(ENDLESS));
  const transaction = db.transaction(async (tx) => {
    await tx.query("INSERT INTO notes VALUES (2, 'rolled back')");
    await workers.at(-1).terminate();
    await tx.query("INSERT INTO notes VALUES (3, 'too late')");
  });
  await assert.rejects(transaction, { code: "TRANSACTION", message: /rolled back/ });
  assert.deepEqual([(await running).code, (await running).cause.code], ["OUTCOME_UNKNOWN", "WORKER_DIED"]);
  assert.deepEqual((await prepared.query()).rows, [{ half: 0 }]);

  await db.exec("BEGIN; DELETE FROM notes");
  await workers.at(-1).terminate();
  await assert.rejects(db.query("INSERT INTO notes VALUES (4, 'not by itself')"), { code: "TRANSACTION" });
  await db.query("ROLLBACK");
  assert.equal(await scalar(db, "SELECT current_schema()"), "later");
  assert.deepEqual(await arrays(db, "SELECT id FROM notes"), [[1]]);
});

test("a commit that the disk has no room for fails alone", async (context) => {
  const path = newPath();
  const script = `
    process.on("SIGXFSZ", () => {});
    const db = await Database.open({ path: "${path}" });
    await db.exec("${NOTES}");
    const large = "INSERT INTO notes SELECT i + 10, md5(i::TEXT) || md5((-i)::TEXT) FROM range(200000) r(i)";
    console.log(await db.query(large).catch((error) => error.code));
    await db.query("INSERT INTO notes VALUES (2, 'small')");`;
  const child = startProcess(context, script, "-f 8192");
  assert.equal(await child.nextLine(), "STORAGE_FULL");
  assert.deepEqual(await child.closed, [0, null]);
  assert.deepEqual(await arrays(await open(context, { path }), "SELECT id FROM notes ORDER BY id"), [[1], [2]]);
});

test("commits that share a flush keep their order with the reads between them", async (context) => {
  const db = await open(context, { path: newPath() });
  await db.exec("CREATE TABLE t (n INT PRIMARY KEY)");
  const counts = Array.from({ length: 30 }, (_, round) => {
    for (const n of [0, 1, 2]) db.send("INSERT INTO t VALUES (?)", [4 * round + n]);
    const script = `INSERT INTO t VALUES (${4 * round + 3}); SELECT count(*) AS n FROM t`;
    return db.exec(script).then(([, { rows }]) => rows[0].n);
  });
  assert.deepEqual(
    await Promise.all(counts),
    counts.map((_, round) => 4 * round + 4),
  );
});

test("files and a backup that the native build wrote open here", async (context) => {
  const [sample, path] = [new URL("../formats/1/", import.meta.url), newPath()];
  await cp(sample, path, { recursive: true });
  const fresh = await open(context);
  await fresh.exec(await readFile(new URL("script.sql", sample), "utf8"));
  const restored = await Database.restore(await readFile(new URL("encrypted.backup", sample)), {
    key: "correct horse",
  });
  context.after(() => restored.close());
  for (const db of [await open(context, { path }), restored]) {
    for (const sql of ["FROM kinds", "FROM shop.people WHERE name > 'person 3' ORDER BY id", "FROM clicks"]) {
      assert.deepEqual(await arrays(db, sql), await arrays(fresh, sql));
    }
  }
});

test("damage to the last commit before a crash is told from a torn write", async (context) => {
  const path = newPath();
  const db = await open(context, { path, worker: false });
  await db.exec(`${NOTES}; INSERT INTO notes VALUES (2, 'the last')`);
  let failure;
  // The mark that tells them apart is written once the database has been idle for a moment.
  await until(async () => {
    const copy = newPath();
    await cp(path, copy, { recursive: true, filter: (file) => !file.includes("lock.") });
    const log = await readFile(join(copy, "basalt.log"));
    log[log.indexOf("the last")] ^= 1;
    await writeFile(join(copy, "basalt.log"), log);
    failure = await Database.open({ path: copy }).then(
      (opened) => opened.close(),
      (error) => error,
    );
    return failure;
  });
  assert.match(`${failure.code} ${failure.message}`, /^CORRUPT.*basalt\.log/);
});
