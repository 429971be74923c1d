/** Which paths and URLs SQL can reach, and what reading a URL costs. */

import assert from "node:assert/strict";
import { readdir, readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { arrays, exported, leftovers, NOTHING_LEFT, open, scalar } from "../support/database.mjs";
import { folderWith, serveFiles } from "../support/files.mjs";

const FORBIDDEN = { code: "FORBIDDEN" };

async function serve(context, files, habits) {
  const site = await serveFiles(files, habits);
  context.after(() => site.close());
  return site;
}

/** Ten row groups, in which `a` is about a tenth of the bytes. */
function parquet(db, offset = 0) {
  const query = `SELECT i + ${offset} AS a, md5(i::VARCHAR) AS b, md5((-i)::VARCHAR) AS c FROM range(50000) r(i)`;
  return exported(db, query, { format: "parquet", rowGroupSize: 5000, compression: "none" });
}

test("by default SQL reaches no path and no URL", async (context) => {
  const [db, root] = [await open(context), await folderWith(context, { "a.csv": "a\n1\n" })];
  const site = await serve(context, { "/a.csv": Buffer.from("a\n1\n") });
  for (const name of [
    `${root}/a.csv`,
    `${root}/*.csv`,
    `${root}/none.csv`,
    `file://${root}/a.csv`,
    `${site.url}/a.csv`,
  ]) {
    await assert.rejects(db.query("FROM read_csv(?)", [name]), FORBIDDEN, name);
  }
  await assert.rejects(db.query(`COPY (SELECT 1) TO '${root}/b.csv'`), FORBIDDEN);
  assert.deepEqual([await readdir(root), site.requests], [["a.csv"], []]);
});

test("allowPaths holds against .., links and names that only start alike", async (context) => {
  const root = await folderWith(context, { "in/a.csv": "a\n1\n", "inner/b.csv": "a\n2\n", "b.csv": "a\n3\n" });
  const links = { "in/file.csv": "b.csv", "in/folder": "inner", "in/dangling.csv": "new.csv", alias: "in" };
  for (const [link, target] of Object.entries(links)) await symlink(join(root, target), join(root, link));
  const db = await open(context, { allowPaths: [join(root, "alias")] });
  for (const name of ["in/a.csv", "alias/a.csv", "inner/../in/a.csv", "in/a*"])
    assert.equal(await scalar(db, `FROM '${root}/${name}'`), 1);
  for (const name of ["in/../b.csv", "inner/b.csv", "in/file.csv", "in/folder/b.csv", "in/folder/new.csv"]) {
    await assert.rejects(db.query(`FROM '${root}/${name}'`), FORBIDDEN, name);
    await assert.rejects(db.query(`COPY (SELECT 1) TO '${root}/${name}'`), FORBIDDEN, name);
  }
  for (const name of ["in/f*.csv", "in/../*.csv", "*/b.csv"])
    await assert.rejects(db.query(`FROM '${root}/${name}'`), FORBIDDEN, name);
  await db.query(`COPY (SELECT 1) TO '${root}/in/dangling.csv'`);
  assert.deepEqual(await readdir(root), ["alias", "b.csv", "in", "inner"]);
  assert.equal(await readFile(join(root, "b.csv"), "utf8"), "a\n3\n");
});

test("allowUrls holds against .., redirects and names that only start alike", async (context) => {
  const content = Buffer.from("a\n1\n");
  const other = await serve(context, { "/in/a.csv": content });
  const site = await serve(context, {
    ...{ "/in/a.csv": content, "/inner/a.csv": content },
    ...{
      "/in/moved": { redirect: "a.csv" },
      "/in/out": { redirect: "/inner/a.csv" },
      "/in/loop": { redirect: "loop" },
    },
    "/in/away": { redirect: `${other.url}/in/a.csv` },
  });
  const db = await open(context, { allowUrls: [`${site.url}/in`] });
  for (const name of ["in/a.csv?x=1", "in/moved"]) assert.equal(await scalar(db, `FROM '${site.url}/${name}'`), 1);
  for (const name of [
    "inner/a.csv",
    "in/../inner/a.csv",
    "in/%2e%2e/inner/a.csv",
    "in/..%2finner/a.csv",
    "in/out",
    "in/away",
  ]) {
    await assert.rejects(db.query(`FROM '${site.url}/${name}'`), FORBIDDEN, name);
  }
  await assert.rejects(db.query(`FROM '${other.url}/in/a.csv'`), FORBIDDEN);
  await assert.rejects(db.query(`FROM '${site.url}/in/loop'`), { code: "IO" });
  assert.deepEqual([other.requests, site.requests.filter(({ url }) => url.includes("inner"))], [[], []]);
  await assert.rejects(
    db.query(`FROM '${site.url}/in/none?signature=secret'`),
    ({ message }) => /404/.test(message) && !/secret/.test(message),
  );
});

test("a query fetches only its columns and row groups, and a repeat only checks the version", async (context) => {
  const db = await open(context, { threads: 2 });
  const file = await parquet(db);
  const site = await serve(context, { "/t": file });
  const cost = async (query, wanted) => {
    site.sent = 0;
    assert.equal(await scalar(db, query), wanted);
    return site.sent / file.length;
  };
  await db.register("t", new URL("/t", site.url), { headers: { Authorization: "Bearer 1" } });
  assert.ok((await cost("SELECT count(b) FROM 't' WHERE a BETWEEN 6000 AND 6999", 1000)) < 0.1);
  assert.ok((await cost("SELECT max(a) FROM 't'", 49999)) < 0.15);
  assert.equal((await cost("SELECT max(a) FROM 't'", 49999)) * file.length, 1024);
  assert.ok(site.requests.every(({ headers }) => headers.authorization === "Bearer 1"));
  assert.match(await scalar(db, "EXPLAIN ANALYZE SELECT b FROM 't' WHERE a IN (1, 49999)"), /read 2 of 10 row groups/);

  await db.register("t", `${site.url}/t`, { cacheBytes: file.length >> 3 });
  for (const _ of [1, 2]) assert.ok((await cost("SELECT count(DISTINCT b) FROM 't'", 50000)) > 0.3);
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("a file that changes is read anew, and one that changes during a query fails it", async (context) => {
  const db = await open(context);
  const versions = [await parquet(db), await parquet(db, 1)];
  const site = await serve(context, {});
  await db.register("t", new URL("/t", site.url));
  const habits = [
    (n) => ({ ETag: `"${n}"` }),
    (n) => ({ "Last-Modified": new Date(n * 1e9).toUTCString() }),
    () => ({}),
  ];
  for (const headers of habits) {
    for (const version of [0, 1]) {
      [site.files["/t"], site.headers] = [versions[version], headers(version)];
      assert.equal(await scalar(db, "SELECT sum(a) - 1249975000 FROM 't'"), version * 50000);
    }
  }
  site.onRequest = () => Object.assign(site.headers, { ETag: `"${site.requests.length}"` });
  await assert.rejects(db.query("FROM 't'"), { code: "IO", message: /changed/ });
});

test("a server without ranges, an empty file and a custom fetch all work", async (context) => {
  const db = await open(context);
  const site = await serve(context, { "/t": await parquet(db), "/empty": Buffer.alloc(0) });
  const sign = (url, init) => fetch(`${url}?signed`, init);
  await db.register("empty", new URL("/empty", site.url), { fetch: sign });
  assert.deepEqual(await arrays(db, "FROM read_csv('empty', names = ['a'])"), []);
  site.takesRanges = false;
  await db.register("t", new URL("/t", site.url), { fetch: sign });
  assert.equal(await scalar(db, "SELECT count(c) FROM 't'"), 50000);
  assert.equal((await db.load("t", `${site.url}/t`, { fetch: sign })).rows, 50000);
  assert.deepEqual(site.requests.map(({ url }) => url).slice(2), ["/t?signed", "/t?signed"]);
});

test("a query that waits for bytes holds nothing up, and cancelling it stops the request", async (context) => {
  const [db, controller] = [await open(context), new AbortController()];
  const asked = new Promise((resolve) => {
    const silent = (_url, { signal }) => new Promise(() => resolve(signal));
    db.register("t", "http://127.0.0.1/t", { fetch: silent });
  });
  const waiting = db.query("FROM 't'", [], { signal: controller.signal });
  const request = await asked;
  assert.equal(await scalar(db, "SELECT 1"), 1);
  controller.abort();
  await assert.rejects(waiting, { code: "CANCELLED" });
  assert.ok(request.aborted);
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});
