import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { Database } from "../../pkg/dist/index.js";
import { launch, serve } from "../support/browser.mjs";
import { PATIENCE_MILLISECONDS } from "../support/database.mjs";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const ENDLESS_QUERY = "SELECT max(a.range % (b.range + 1)) FROM range(10000000) a, range(10000000) b";

let browser;
let site;
let staticServer;

before(async () => {
  site = await mkdtemp(join(tmpdir(), "basalt-notebook-"));
  await cp(inRepository("www/dist"), join(site, "some/path"), { recursive: true });
  staticServer = await serve({ root: site, isolated: false });
  browser = await launch();
});

after(async () => {
  await browser?.close();
  await staticServer?.close();
  await rm(site, { recursive: true });
});

/** A first visit, by default under a sub-path of a server that sends no isolation headers. */
async function visit(context, { url = `${staticServer.url}some/path/index.html`, ...options } = {}) {
  const visitor = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  visitor.setDefaultTimeout(PATIENCE_MILLISECONDS);
  const page = await visitor.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  context.after(async () => {
    await visitor.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  await page.getByRole("heading", { name: "A tour of Basalt" }).waitFor();
  return page;
}

async function fromMenu(page, name) {
  await page.getByRole("button", { name: "File", exact: true }).click();
  await page.getByRole("button", { name }).click();
}

async function openNotebook(context, options) {
  const page = await visit(context, options);
  await fromMenu(page, "New notebook");
  return page;
}

const lastCell = (page) => page.locator(".cell").last();
const statusIn = (cell, text) => cell.locator(".toolbar").getByRole("status").filter({ hasText: text }).waitFor();
const statusOf = (page, text) => statusIn(lastCell(page), text);
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).last().click();
const sources = (page) => page.locator(".cm-content").allTextContents();

/** Closes the list of completions, which would soon cover the cell's buttons. */
async function type(cell, sql) {
  await cell.getByRole("textbox").fill(sql);
  await cell.getByRole("textbox").press("Escape");
}

async function run(page, sql) {
  await lastCell(page).getByRole("textbox").fill(sql);
  await page.keyboard.press("Control+Enter");
}

async function downloaded(page, action) {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return readFile(await download.path());
}

async function shownRows(page) {
  const rows = lastCell(page).locator(".grid-body [role=row]");
  await rows.first().waitFor();
  return rows.evaluateAll((all) =>
    all.map((row) => [...row.querySelectorAll("[role=gridcell]")].map((c) => c.textContent)),
  );
}

async function drop(page, name, text, repeats = 1) {
  const dataTransfer = await page.evaluateHandle(
    ([name, text, repeats]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(Array(repeats).fill(new Blob([text])), name));
      return transfer;
    },
    [name, text, repeats],
  );
  await lastCell(page).getByRole("textbox").dispatchEvent("drop", { dataTransfer });
}

test("the command line serves it with threads, and the whole tour runs, twice", async (context) => {
  const server = spawn(process.execPath, [inRepository("pkg/dist/cli.js"), "notebook", "--port", "0"]);
  context.after(() => server.kill());
  const page = await visit(context, { url: /http\S+/.exec(await once(server.stdout, "data"))[0] });
  const cores = await page.evaluate(() => navigator.hardwareConcurrency);
  await page.getByRole("button", { name: new RegExp(`^${cores} thread`) }).waitFor();
  const cell = (text) => page.locator(".cell", { hasText: text });

  for (let round = 0; round < 2; round++) {
    await page.reload();
    await press(page, "Run all");
    await statusIn(cell("AS revenue"), /5 rows · maintained · update \d\d/);
    await cell("id = 4711")
      .locator(".step", { hasText: /key.*ms|ms.*key/s })
      .waitFor();
    await cell("median(fare)").locator(".reason", { hasText: "because" }).waitFor();
    await statusIn(cell("FILL(PREV)"), /^67 rows/);
    await statusIn(cell("system.joiners"), /^16 rows/);
    await statusIn(cell("HTTPDATE"), /rows written · 0 failed/);
    await cell("HTTPDATE")
      .getByRole("row", { name: /grok.*200,000 200,000/ })
      .waitFor();
    await page.getByRole("img", { name: "area chart of errors by ts" }).locator("svg").waitFor();
    assert.deepEqual(await page.getByRole("alert").allTextContents(), []);
  }
});

test("without isolation headers it says why there is one thread, and queries a dropped file", async (context) => {
  const page = await openNotebook(context);
  await page.getByRole("button", { name: "1 thread" }).click();
  await page.getByText("Cross-Origin-Embedder-Policy").waitFor();

  await drop(page, "Sales 2024.csv", "city,amount\nOslo,3\nLima,4\nOslo,5\nRome,\n");
  await statusOf(page, /^4 rows/);
  await run(page, "SELECT city, sum(amount) FROM sales_2024 GROUP BY city ORDER BY city");
  await statusOf(page, /^3 rows/);
  assert.deepEqual(await shownRows(page), [
    ["Lima", "4"],
    ["Oslo", "8"],
    ["Rome", "NULL"],
  ]);

  const again = { name: "Sales 2024.csv", mimeType: "text/csv", buffer: Buffer.from("other\n1\n") };
  await page.locator("#picker").setInputFiles(again);
  await statusOf(page, /^1 row /);
  await page.locator(".column", { hasText: "other" }).waitFor();
  assert.deepEqual(await page.locator("#tables summary b").allTextContents(), ["sales_2024", "sales_2024_2"]);
  await page.getByText(/^4 rows · columns · [\d.]+ k?B$/).waitFor();

  await writeFile(join(site, "cars.json"), '[{"name": "a", "weight": 3}, {"name": "b", "weight": null}]');
  await page.getByLabel("A file's URL").fill(`${staticServer.url}cars.json`);
  await page.keyboard.press("Enter");
  await statusOf(page, /^2 rows · column store · [\d.]+ m?s$/);
});

test("names and values that look like markup or SQL stay text", async (context) => {
  const page = await openNotebook(context);
  await drop(page, `<i>a"; it's.csv`, '<u>name</u>,"say ""hi"""\n<s>value</s>,1\n');
  assert.deepEqual(await shownRows(page), [["<s>value</s>", "1"]]);
  assert.deepEqual(await page.locator("[role=columnheader] b").allTextContents(), ["<u>name</u>", 'say "hi"']);
  assert.equal(await page.locator(".import b").textContent(), `<i>a"; it's.csv`);

  await run(page, `CREATE TABLE "<i>""; b?" AS SELECT 'x;y' AS "<u>"`);
  await page.getByRole("button", { name: 'Preview <i>"; b?' }).click();
  assert.deepEqual(await shownRows(page), [["x;y"]]);
  assert.equal(await page.locator("i, u, s").count(), 0);
});

test("nested values, intervals and blobs are spelt as in SQL", async (context) => {
  const page = await openNotebook(context);
  await run(page, "SELECT [1, NULL], {'a': 1.50}, INTERVAL 3 DAY, X'00FF', NULL");
  assert.deepEqual(await shownRows(page), [["[1, NULL]", "{'a': 1.50}", "3 days", "\\x00\\xFF", "NULL"]]);
});

test("a bad or cancelled file loads nothing", async (context) => {
  const page = await openNotebook(context);
  await drop(page, "ragged.csv", "a,b\n1,2\n3,4,5\n");
  assert.match(await page.getByRole("alert").textContent(), /line 3/i);
  await page.getByRole("button", { name: "Dismiss" }).click();

  await drop(page, "huge.csv", "word,12345\n".repeat(100_000), 2000);
  await page.locator(".import progress[value]").waitFor();
  await page.locator(".import").getByRole("button", { name: "Cancel" }).click();
  await page.locator(".import").getByText("Cancelled").waitFor();
  await run(page, "SHOW TABLES");
  await statusOf(page, /^0 rows/);
});

test("an error is underlined where it is, also in a later statement", async (context) => {
  const page = await openNotebook(context);
  await run(page, "CREATE TABLE t AS SELECT '🌋;' AS height; -- one; two\nSELECT '🌋', hieght FROM t");
  await statusOf(page, /^Failed at line 2/);
  assert.equal(await page.locator(".mistake").textContent(), "hieght");
  assert.match(await page.getByRole("alert").textContent(), /Did you mean "height"/);

  await run(page, "SELECT height FROM t WHERE false");
  await statusOf(page, /^0 rows/);
  await page.getByRole("columnheader", { name: "height" }).waitFor();
  assert.equal(await page.locator(".mistake").count(), 0);
});

test("a query is cancelled by button or by Escape, and the next one runs", async (context) => {
  const page = await openNotebook(context);
  const hit = (key) => () => page.keyboard.press(key);
  async function runWhileCompleting() {
    await page.keyboard.press("Control+Space");
    await page.getByRole("listbox").waitFor();
    await page.keyboard.press("Control+Enter");
  }
  for (const [start, cancel] of [
    [() => run(page, ENDLESS_QUERY), () => press(page, "Cancel")],
    [() => run(page, ENDLESS_QUERY), hit("Escape")],
    [runWhileCompleting, hit("Escape")],
    [() => press(page, "Run"), hit("Escape")],
  ]) {
    await start();
    await statusOf(page, "Running");
    await cancel();
    await statusOf(page, "Cancelled");
  }
  await run(page, "SELECT 7.50, DATE '2024-02-29', INTERVAL '3 days'");
  assert.deepEqual(await shownRows(page), [["7.50", "2024-02-29", "3 days"]]);
});

test("ten million rows scroll, sort and copy, and only those in view are in the page", async (context) => {
  const page = await openNotebook(context);
  await run(page, "SELECT range AS n, if(range % 2 = 0, '=1+1', 'odd') AS text FROM range(10000000)");
  await statusOf(page, /^10,000,000 rows/);
  const grid = page.getByRole("grid");
  const value = (name) => page.getByRole("gridcell", { name, exact: true });
  await grid.evaluate((element) => element.scrollTo(0, element.scrollHeight));
  await value("9999999").click();
  assert.ok((await shownRows(page)).length < 100);
  await page.mouse.wheel(0, -28 * 100);
  await value("9999899").waitFor();

  await page.keyboard.press("Shift+ArrowUp");
  await page.keyboard.press("Shift+ArrowRight");
  await page.keyboard.press("Control+c");
  await page.getByText("Copied 2 rows.").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "9999998\t'=1+1\n9999999\todd");

  await page.keyboard.press("Home");
  for (const order of ["ascending", "descending"]) {
    await page.getByRole("columnheader").first().click();
    await page.locator(`[aria-sort=${order}]`).waitFor();
  }
  await statusOf(page, /^10,000,000 rows/);
  assert.deepEqual((await shownRows(page))[0], ["9999999", "odd"]);

  await run(page, "SHOW TABLES");
  await statusOf(page, /^1 row/);
  await run(page, "SHOW TABLES");
  await statusOf(page, /^0 rows/);
});

test("a chart suits the result's types, and a long series keeps its spike", async (context) => {
  const page = await openNotebook(context);
  const chart = (name) => page.getByRole("img", { name }).locator("svg").last();
  await run(
    page,
    "SELECT TIMESTAMP '2026-01-01' + to_seconds(i) AS ts, if(i = 123457, 1000, i % 7) AS v FROM range(500000) r(i)",
  );
  await statusOf(page, /^500,000 rows/);
  await press(page, "Chart");
  await chart("line chart of v by ts").getByText("1,000").waitFor();
  await page.getByText(/^2,000 of 500,000 points/).waitFor();
  await page.getByLabel("Kind").selectOption("area");
  await chart("area chart of v by ts").locator("[aria-label=area]").waitFor();

  for (const [sql, name, marks, count] of [
    ["SELECT 'c' || i AS city, i AS n FROM range(1, 5) r(i)", "bar chart of n by city", "[aria-label=bar] rect", 4],
    ["SELECT sin(i) AS a, cos(i) AS b FROM range(60) r(i)", "scatter chart of b by a", "circle", 60],
    ["SELECT 0 AS flat, cos(i) AS a, sin(i) AS c FROM range(70) r(i)", "scatter chart of c by a", "circle", 70],
    ["SELECT i % 20 / 10 AS a FROM range(999) r(i)", "histogram chart of rows by a", "[aria-label=rect] rect", 20],
  ]) {
    await run(page, sql);
    await chart(name).waitFor();
    assert.equal(await chart(name).locator(marks).count(), count);
  }
});

test("a column's profile shows its NULLs, distinct values and spread", async (context) => {
  const page = await openNotebook(context);
  await run(
    page,
    `CREATE TABLE t AS
    SELECT nullif(i % 50, 0) AS amount, if(i < 70, 'often', 'rarely') AS label, DATE '2026-01-01' + i::INT AS day FROM range(100) r(i)`,
  );
  for (const [column, expected] of [
    ["amount", "49 distinct · 2 nulls149"],
    ["label", "2 distinct · 0 nullsoften70rarely30"],
    ["day", "100 distinct · 0 nulls2026-01-012026-04-10"],
  ]) {
    await page.locator(".column summary", { hasText: column }).click();
    await page.locator(".profile", { hasText: expected }).waitFor();
  }
  assert.equal(await page.getByRole("img", { name: "Histogram" }).first().locator("span").count(), 24);
});

test("tables, columns and functions are completed", async (context) => {
  const page = await openNotebook(context);
  await run(page, `CREATE TABLE volcanoes (elevation INT, "last eruption" DATE)`);
  await page.locator(".column", { hasText: "elevation" }).waitFor();
  await lastCell(page).getByRole("textbox").fill("");
  for (const [typed, offer] of [
    ["FROM volc", /^volcanoes/],
    [" v SELECT v.elev", /^elevation/],
    [", date_tru", /^date_trunc/],
    ["'year', last", /^last eruption/],
  ]) {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name: offer }).first().click();
  }
  assert.deepEqual(await sources(page), [`FROM volcanoes v SELECT v.elevation, date_trunc('year', "last eruption"`]);
});

test("completed names that are keywords get quotes, and any query has a plan", async (context) => {
  const page = await openNotebook(context);
  await run(page, `CREATE TABLE "order" AS SELECT 1 AS "group", 2 AS "current_date"`);
  await page.locator(".column", { hasText: "group" }).waitFor();
  await lastCell(page).getByRole("textbox").fill("");
  for (const [typed, offer] of [
    ["FROM orde", /^order$/],
    [" o SELECT o.grou", /^group/],
    [", current_d", /^current_date ?INTEGER/],
  ]) {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name: offer }).first().click();
  }
  await page.keyboard.press("Control+Enter");
  assert.deepEqual(await shownRows(page), [["1", "2"]]);

  await run(page, 'TABLE "order" LIMIT 0');
  await statusOf(page, /^0 rows/);
  await press(page, "Plan");
  await page
    .locator(".step", { hasText: /\d m?s/ })
    .first()
    .waitFor();
});

test("a live cell follows another cell's writes until it is stopped", async (context) => {
  const page = await openNotebook(context);
  const first = page.locator(".cell").first();
  await run(page, "CREATE TABLE t (n INT); SELECT coalesce(sum(n), 0) + 100 AS total FROM t");
  await statusOf(page, /^1 row/);
  await type(first, "SELECT coalesce(sum(n), 0) + 100 AS total FROM t");
  await press(page, "Live");
  await statusIn(first, "maintained");
  await press(page, "Add SQL below");
  await run(page, "INSERT INTO t VALUES (3), (4)");
  await first.getByRole("gridcell", { name: "107" }).waitFor();
  await press(first, "Stop");
  await statusIn(first, "Stopped");
  await run(page, "INSERT INTO t VALUES (1); FROM t");
  await statusOf(page, /^3 rows/);
  assert.equal(await first.getByRole("gridcell").textContent(), "107");
});

test("a transaction ends with its cell, so that later writes are kept", async (context) => {
  const page = await openNotebook(context);
  await run(page, "CREATE TABLE t (n INT); BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (no); COMMIT");
  await statusOf(page, /^Failed at/);
  await run(page, "BEGIN; INSERT INTO t VALUES (2)");
  await page.getByRole("alert").getByText("ends inside a transaction").waitFor();
  await run(page, "BEGIN; INSERT INTO t VALUES (3); COMMIT; INSERT INTO t VALUES (4)");
  await statusOf(page, /^1 row written/);
  await page.reload();
  await run(page, "FROM t");
  assert.deepEqual(await shownRows(page), [["3"], ["4"]]);
});

test("a second tab's edits leave the first tab's cells running", async (context) => {
  const page = await openNotebook(context);
  await run(page, "CREATE TABLE t (n INT); FROM range(30000)");
  await statusOf(page, /^30,000 rows/);
  await press(page, "Add SQL below");
  await type(lastCell(page), "SELECT count(*) + 100 AS total FROM t");
  await press(page, "Live");
  await statusOf(page, "maintained");

  const other = await page.context().newPage();
  await other.goto(page.url());
  await press(other, "Add SQL below");
  await run(other, "INSERT INTO t VALUES (1); FROM range(40000)");
  await statusOf(other, /^40,000 rows/);
  await press(other, "Move up");
  await page.locator(".cell").nth(1).getByText("range(40000)").waitFor();
  await lastCell(page).getByRole("gridcell", { name: "101" }).waitFor();
  assert.deepEqual(await sources(page), await sources(other));
});

test("a new result starts at its top, dates name their series, and Live has a limit", async (context) => {
  const page = await openNotebook(context);
  await run(page, "FROM range(1000)");
  await page.getByRole("grid").press("End");
  await page.getByRole("gridcell", { name: "999" }).waitFor();
  await run(page, "SELECT i, DATE '2026-01-01' + (i % 2)::INT AS day FROM range(900) r(i)");
  await statusOf(page, /^900 rows/);
  assert.deepEqual((await shownRows(page))[0], ["0", "2026-01-01"]);
  await press(page, "Chart");
  await page.getByLabel("Colour").selectOption("day");
  await page.locator(".canvas").getByText("2026-01-02", { exact: true }).waitFor();

  await type(lastCell(page), "FROM range(2000001)");
  await press(page, "Live");
  await page.getByRole("alert").getByText("at most 2,000,000 values").waitFor();
});

test("a result is exported in every format", async (context) => {
  const page = await openNotebook(context);
  const db = await Database.open();
  context.after(() => db.close());
  await run(page, "SELECT '=SUM(A1)' AS text, -2.5 AS amount");
  await statusOf(page, /^1 row/);
  for (const format of ["csv-spreadsheet", "csv", "json", "jsonl", "parquet", "arrow"]) {
    const bytes = await downloaded(page, () => page.getByLabel("Export").selectOption(format));
    await db.load("t", bytes, { ifExists: "replace" });
    const text = format === "csv-spreadsheet" ? "'=SUM(A1)" : "=SUM(A1)";
    assert.deepEqual((await db.query("FROM t")).rows, [{ text, amount: -2.5 }], format);
  }
});

test("cells move, come back after deletion, and survive a reload offline with their tables", async (context) => {
  const page = await openNotebook(context);
  await drop(page, "kept.csv", "a\n1\n2\n");
  await statusOf(page, /^2 rows/);
  await press(page, "Add SQL below");
  await page.keyboard.insertText("SELECT 2");
  await press(page, "Move up");
  assert.deepEqual(await sources(page), ["SELECT 2", "SELECT * FROM kept"]);
  for (const undo of [() => press(page, "Undo"), () => page.keyboard.press("Control+z")]) {
    await page.getByRole("button", { name: "Delete cell" }).first().click();
    assert.deepEqual(await sources(page), ["SELECT * FROM kept"]);
    await undo();
  }

  await page.evaluate(() => navigator.serviceWorker.ready.then(Boolean));
  await page.context().route("**", (route) => route.abort());
  await page.context().setOffline(true);
  await page.reload();
  await page.locator(".table-entry", { hasText: "2 rows" }).waitFor();
  assert.deepEqual(await sources(page), ["SELECT 2", "SELECT * FROM kept"]);
  await press(page, "Run all");
  assert.deepEqual(await shownRows(page), [["1"], ["2"]]);
  await press(page, "Chart");
  await page.locator(".canvas svg").waitFor();
});

test("a Markdown file opens without running anything, and saves as it was", async (context) => {
  const page = await openNotebook(context);
  const file = [
    "# Notes",
    "<!-- cell -->",
    "<img src=x onerror=alert(1)> [link](javascript:alert(1)) ![picture](pixel.png) **bold**",
    '````sql {"live":true,"view":"chart"}\nCREATE TABLE t AS SELECT \'```\' AS a\n````',
    "```js\nalert(1)\n```\n",
  ].join("\n\n");
  await drop(page, "notes.md", file.replaceAll("\n", "\r\n"));
  await page.getByRole("heading", { name: "Notes" }).waitFor();
  assert.equal(await page.locator(".prose strong").textContent(), "bold");
  assert.equal(await page.locator(".prose :is(img, script, [href^=javascript])").count(), 0);
  assert.equal(await lastCell(page).locator(".toolbar .status").textContent(), "");
  assert.equal(await page.locator("#tables").textContent(), "None yet.");
  assert.equal(String(await downloaded(page, () => fromMenu(page, "Save as Markdown"))), file);

  await page.getByRole("heading", { name: "Notes" }).dblclick();
  await page.getByRole("textbox", { name: "Markdown" }).fill("# Renamed");
  await page.keyboard.press("Control+Enter");
  await page.getByRole("heading", { name: "Renamed" }).waitFor();
  const titles = await page.locator("#notebooks option").allTextContents();
  assert.deepEqual(titles, ["A tour of Basalt", "Untitled", "Renamed"]);
});

test("SQL that a text cell quotes is still text after saving and opening", async (context) => {
  const page = await openNotebook(context);
  await press(page, "Add Text below");
  await page.keyboard.insertText("# Never\n\n```sql\nDROP TABLE t\n```");
  await drop(page, "again.md", String(await downloaded(page, () => fromMenu(page, "Save as Markdown"))));
  await page.locator("#notebooks option").nth(2).waitFor({ state: "attached" });
  assert.equal(await page.locator(".prose pre").textContent(), "DROP TABLE t\n");
  assert.equal(await page.locator(".cell").count(), 1);
});

test("it works by keyboard on a narrow, dark screen", async (context) => {
  const page = await openNotebook(context, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  await page.keyboard.insertText(`SELECT ${Array.from({ length: 40 }, (_, at) => `${at} AS column_${at}`)}`);
  await page.keyboard.press("Shift+Enter");
  await page.getByRole("columnheader", { name: "column_0" }).waitFor();
  await page.keyboard.insertText("SELECT 'second'");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.deepEqual(await shownRows(page), [["second"]]);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await page.getByRole("button", { name: "Light theme" }).press("Enter");
  assert.notEqual(await background(), dark);
});
