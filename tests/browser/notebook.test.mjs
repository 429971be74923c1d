import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build, createServer } from "../../www/node_modules/vite/dist/node/index.js";
import { launch, serve } from "../support/browser.mjs";

const NOTEBOOK = fileURLToPath(new URL("../../www", import.meta.url));
const ENDLESS_QUERY = "SELECT max(a.range % (b.range + 1)) FROM range(10000000) a, range(10000000) b";

let browser;
let site;
let staticServer;

before(async () => {
  site = await mkdtemp(join(tmpdir(), "basalt-notebook-"));
  await build({ root: NOTEBOOK, logLevel: "error", build: { outDir: join(site, "some/path") } });
  staticServer = await serve({ root: site, isolated: false });
  browser = await launch();
});

after(async () => {
  await browser?.close();
  await staticServer?.close();
  await rm(site, { recursive: true });
});

/** Opens the built notebook, by default under a sub-path of a server that sends no isolation headers. */
async function openNotebook(context, { url = `${staticServer.url}some/path/index.html`, ...options } = {}) {
  const page = await browser.newPage(options);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  context.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  await page.getByRole("textbox").waitFor();
  return page;
}

const lastCell = (page) => page.locator(".cell").last();
const statusOf = (page, text) => lastCell(page).getByRole("status").filter({ hasText: text }).waitFor();

async function run(page, sql) {
  await lastCell(page).getByRole("textbox").fill(sql);
  await page.keyboard.press("Control+Enter");
}

async function shownRows(page) {
  const rows = lastCell(page).locator(".grid-body [role=row]");
  await rows.first().waitFor();
  return rows.evaluateAll((all) =>
    all.map((row) => [...row.querySelectorAll("[role=cell]")].map((c) => c.textContent)),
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

test("the development server gives threads, the sample, its plan and its profile", async (context) => {
  const server = await createServer({ root: NOTEBOOK, logLevel: "error", server: { port: 0 } });
  context.after(() => server.close());
  await server.listen();
  const page = await openNotebook(context, { url: server.resolvedUrls.local[0] });
  const cores = await page.evaluate(() => navigator.hardwareConcurrency);
  assert.equal(Number.parseInt(await page.locator("#threads").textContent(), 10), cores);

  await page.getByRole("button", { name: "Generate a sample" }).click();
  await statusOf(page, /^5 rows · [\d.]+ m?s$/);
  const rides = (await shownRows(page)).reduce((sum, [, count]) => sum + Number(count), 0);
  assert.equal(rides, 1_000_000);
  await page.locator("#tables dt", { hasText: "started_at" }).waitFor();

  await page.getByRole("button", { name: "Plan" }).click();
  const plan = await page.locator(".plan").textContent();
  assert.match(plan, /generated_rides/);
  await page.getByRole("button", { name: "Profile" }).click();
  await page.locator(".plan", { hasText: /\d ?ms/ }).waitFor();
  await page.getByRole("button", { name: "Rows" }).click();
  assert.equal((await shownRows(page)).length, 5);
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
  await page.locator("#tables dt", { hasText: "other" }).waitFor();
  assert.deepEqual(await page.locator("#tables summary").allTextContents(), ["sales_2024", "sales_2024_2"]);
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
  await page.getByText("Cancelled. Nothing was loaded.").waitFor();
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
  const ways = [() => page.getByRole("button", { name: "Cancel" }).click(), () => page.keyboard.press("Escape")];
  for (const cancel of ways) {
    await run(page, ENDLESS_QUERY);
    await statusOf(page, "Running");
    await cancel();
    await statusOf(page, "Cancelled");
  }
  await run(page, "SELECT 7.50, DATE '2024-02-29', INTERVAL '3 days'");
  assert.deepEqual(await shownRows(page), [["7.50", "2024-02-29", "3 days"]]);
});

test("a huge result shows its first rows, and only those in view are in the page", async (context) => {
  const page = await openNotebook(context);
  await run(page, "SELECT range FROM range(1000000000000)");
  await statusOf(page, /^First 100,000 rows/);
  await page.getByRole("table").press("End");
  await page.getByRole("cell", { name: "99999", exact: true }).waitFor();
  assert.ok((await shownRows(page)).length < 100);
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
