/** Files in Chromium, where CORS hides headers and redirects. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, serve } from "../support/browser.mjs";
import { serveFiles } from "../support/files.mjs";

const [browser, server] = [await launch(), await serve()];
const site = await serveFiles({ "/in/moved": { redirect: "/t" } }, { headers: { "Access-Control-Allow-Origin": "*" } });
after(() => Promise.all([browser.close(), server.close(), site.close()]));

const page = await browser.newPage();
await page.goto(server.url);
await page.evaluate(
  async (allowUrls) => {
    globalThis.t = { ...(await import("/pkg/dist/index.js")), ...(await import("/tests/support/database.mjs")) };
    globalThis.db = await t.Database.open({ threads: 2, allowUrls });
    await db.exec("CREATE TABLE rows AS SELECT i, md5(i::VARCHAR) AS text FROM range(30000) r(i)");
  },
  [`${site.url}/in/`, "/tests/"],
);

test("each format goes out as a stream, and in as a File that is loaded or registered", async () => {
  const matches = await page.evaluate(async () => {
    const counts = [];
    for (const options of [
      ...["csv", "json", "parquet", "arrow"].map((format) => ({ format })),
      { compression: "gzip" },
    ]) {
      const file = new File([await t.exported(db, "FROM rows", options)], "no extension");
      await Promise.all([db.load("loaded", file, { ifExists: "replace" }), db.register("file", file)]);
      counts.push(await t.scalar(db, "SELECT count(*) FROM rows NATURAL JOIN loaded NATURAL JOIN 'file'"));
    }
    return counts;
  });
  assert.deepEqual(matches, Array(5).fill(30000));
});

test("a file on another origin is read by ranges, although its size is hidden", async () => {
  const bytes = await page.evaluate(async () => [
    ...(await t.exported(db, "FROM rows LIMIT 2000", { format: "parquet" })),
  ]);
  site.files["/in/t"] = site.files["/t"] = Buffer.from(bytes);
  assert.equal(await page.evaluate((url) => t.scalar(db, `SELECT max(i) FROM '${url}/in/t'`), site.url), 1999);
  assert.ok(site.requests.every(({ method, headers }) => method === "GET" && headers.range));
});

test("SQL reaches only the allowed addresses, follows no redirect and writes no file", async () => {
  site.requests.length = 0;
  const statements = [
    `FROM '${site.url}/t'`,
    `FROM '${site.url}/in/moved'`,
    "FROM 'package.json'",
    "FROM 'tests/none.csv'",
    "COPY rows TO 'tests/a.csv'",
  ];
  const codes = await page.evaluate(
    (statements) => Promise.all(statements.map(async (sql) => (await t.failureOf(db.query(sql))).code)),
    statements,
  );
  assert.deepEqual(codes, ["FORBIDDEN", "FORBIDDEN", "FORBIDDEN", "IO", "UNSUPPORTED"]);
  assert.deepEqual(
    site.requests.map(({ url }) => url),
    ["/in/moved"],
  );
});
