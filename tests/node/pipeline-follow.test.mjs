import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFile, copyFile, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Database } from "../../pkg/dist/index.js";
import { arrays, failureOf, open, sleep, stations, until } from "../support/database.mjs";

async function logPath(context) {
  const folder = await mkdtemp(join(tmpdir(), "basalt-follow-"));
  context.after(() => rm(folder, { recursive: true }));
  return join(folder, "app.log");
}

const follow = (db, path, input, options) =>
  db.pipeline({ input: { path, follow: true, pollMs: 5, ...input }, output: { table: "t" }, flushMs: 0, ...options });
const contents = async (db) => (await arrays(db, "FROM t")).join(" ");

test("a followed file may be yet to come, half written, rotated or truncated", async (context) => {
  const [db, path] = [await open(context), await logPath(context)];
  const pipeline = follow(db, path);
  await pipeline.ready;
  const reaches = (wanted) => until(async () => (await contents(db)) === wanted);
  await appendFile(path, "one\ntw");
  await reaches("one");
  await appendFile(path, "o\n");
  await rename(path, `${path}.1`);
  await writeFile(path, "");
  await sleep(30);
  await appendFile(`${path}.1`, "late\n");
  await appendFile(path, "three\n");
  await reaches("one two late three");
  await writeFile(path, "four and longer\n");
  await reaches("one two late three four and longer");
  await appendFile(path, "five\nhalf");
  assert.deepEqual((await pipeline.stop()).committed, [{ input: "input", lines: 2, bytes: 21 }]);
  assert.equal(await contents(db), "one two late three four and longer five");
});

test("a stored database goes on where it was, through rotations that it did not see", async (context) => {
  const path = await logPath(context);
  const session = async () => {
    const db = await Database.open({ path: `${path}-database` });
    await follow(db, path, { format: "csv" }).stop();
    return contents(db).finally(() => db.close());
  };
  await writeFile(path, "n,word\n1,a\n2,");
  assert.equal(await session(), "1,a");
  await appendFile(path, "b\n");
  await rename(path, `${path}.2`);
  await sleep(20);
  await writeFile(`${path}.1`, "word,n\nc,3\n");
  await writeFile(path, "n,word\n4,d\n");
  assert.equal(await session(), "1,a 2,b 3,c 4,d");
  assert.equal(await session(), "1,a 2,b 3,c 4,d");
});

test("lines that multiline holds are read again after an abort", async (context) => {
  const [db, path, controller] = [await open(context), await logPath(context), new AbortController()];
  const filters = [{ multiline: { pattern: "^ ", timeoutMs: 60_000 } }];
  await writeFile(path, "a\nb\n 1\n");
  const first = follow(db, path, {}, { filters, signal: controller.signal });
  await until(() => stations(first).output?.out === 1);
  controller.abort();
  assert.equal((await failureOf(first.done)).committed[0].bytes, 2);
  await appendFile(path, " 2\n");
  await follow(db, path, {}, { filters }).stop();
  assert.equal(await contents(db), "a b\n 1\n 2");
});

test("following may start at the end, and a missing file or folder is an error", async (context) => {
  const [db, path] = [await open(context), await logPath(context)];
  for (const input of [path, { path: join(path, "below"), follow: true }]) {
    assert.match((await failureOf(db.pipeline({ input, output() {} }).done)).message, /ENOENT/);
  }
  await writeFile(path, "old\nne");
  await follow(db, path, { from: "end" }).stop();
  await appendFile(path, "w\n");
  await follow(db, path, { from: "end" }).stop();
  assert.equal(await contents(db), "new");
});

test("following from the end of an empty or missing file misses nothing between runs", async (context) => {
  for (const exists of [true, false]) {
    const [db, path] = [await open(context), await logPath(context)];
    if (exists) await writeFile(path, "");
    await follow(db, path, { from: "end" }).stop();
    await appendFile(path, "one\ntwo\n");
    await follow(db, path, { from: "end" }).stop();
    assert.equal(await contents(db), "one two");
  }
});

test("a file that was copied and truncated between runs is finished from its copy", async (context) => {
  const [db, path] = [await open(context), await logPath(context)];
  await writeFile(`${path}.2`, "older\n");
  await writeFile(path, "one\n");
  await follow(db, path).stop();
  await appendFile(path, "two\n");
  await copyFile(path, `${path}.1`);
  await writeFile(path, "three\n");
  await follow(db, path).stop();
  await follow(db, path).stop();
  assert.equal(await contents(db), "one two three");
});

test("the example ends in a chart", async () => {
  const example = fileURLToPath(new URL("../../examples/live-log-chart.mjs", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [example, "1"]);
  assert.match(stdout, /\d\d:\d\d:\d\d +\d+ requests +\d+ errors █/);
});
