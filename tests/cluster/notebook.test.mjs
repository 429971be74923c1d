import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { launch } from "../support/browser.mjs";
import { PATIENCE_MILLISECONDS } from "../support/database.mjs";
import { listen, serveNotebook } from "../support/trino.mjs";
import { askTrino, queriesOf } from "./cluster.mjs";

const TRINO = process.env.BASALT_TRINO_URL;
let browser;

before(async () => {
  browser = await launch();
});
after(() => browser?.close());

async function openNotebook(context, trino) {
  const page = await browser.newPage();
  const errors = [];
  page.setDefaultTimeout(PATIENCE_MILLISECONDS);
  page.on("pageerror", (error) => errors.push(error));
  context.after(() => page.close().then(() => assert.deepEqual(errors, [])));
  await page.goto(await serveNotebook(context, trino));
  await page.getByRole("heading", { name: "A tour of Basalt" }).waitFor();
  await page.getByRole("button", { name: "File", exact: true }).click();
  await page.getByRole("button", { name: "New notebook" }).click();
  const cell = page.locator(".cell").last();
  const status = (text) => cell.locator(".toolbar").getByRole("status").filter({ hasText: text }).waitFor();
  async function run(sql, expected) {
    await cell.getByRole("textbox").fill(sql);
    await page.keyboard.press("Control+Enter");
    await status(expected);
  }
  return { page, cell, panel: page.locator("#clusters"), status, run };
}

test("the notebook shows a cluster's tables, and scans none unasked", async (context) => {
  const [user, schema] = [randomUUID(), `shop_${Date.now()}`];
  await askTrino(TRINO, `CREATE SCHEMA iceberg.${schema}`);
  await askTrino(TRINO, `CREATE TABLE iceberg.${schema}.nations AS SELECT * FROM tpch.tiny.nation`);
  const { page, cell, panel, status, run } = await openNotebook(context, TRINO.replace("//", `//${user}@`));

  for (const name of ["iceberg", schema, "nations"]) await panel.getByTitle(name, { exact: true }).click();
  await panel.getByText("about 25 rows").waitFor();
  await panel.getByTitle("n_regionkey").click();
  const scan = panel.getByRole("button", { name: "Scan on the cluster" });
  await scan.waitFor();
  const scans = (await queriesOf(TRINO, user)).filter(({ sql }) => sql.includes("n_regionkey"));
  assert.deepEqual(scans, []);
  await scan.click();
  await panel.getByText("5 distinct").waitFor();

  for (const [typed, offered] of [
    ["FROM tp", "tpch"],
    ["FROM tpch.ti", "tiny"],
    ["FROM tpch.tiny.li", "lineitem"],
    ["FROM tpch.tiny.part p WHERE p.p_br", "p_brand"],
    ["FROM tpch.tiny.region WHERE r_com", "r_comment"],
  ]) {
    await cell.getByRole("textbox").fill(typed);
    await page.keyboard.press("Control+Space");
    await page.getByRole("listbox").getByText(offered, { exact: true }).waitFor();
    await page.keyboard.press("Escape");
  }

  await run(
    "CREATE TABLE two AS FROM range(2); FROM tpch.tiny.orders, two",
    /^First 20,000 rows · remote cluster and local tables · \d/,
  );
  await run("SELECT l_orderkey FROM tpch.tiny.lineitem", /^First 20,000 rows · remote cluster · \d/);
  await cell.getByRole("button", { name: "Fetch the rest" }).click();
  await status(/^60,175 rows · remote cluster/);
  await panel.getByRole("button", { name: "Preview nations" }).click();
  await status(/^25 rows · remote cluster/);
  await cell.getByRole("button", { name: "Plan" }).click();
  await cell.locator(".step", { hasText: /Remote query on iceberg.*ms.*SELECT/s }).waitFor();
  assert.deepEqual(await page.getByRole("alert").allTextContents(), []);
});

test("the notebook says that its cluster is down, and local tables work", async (context) => {
  const gone = await listen(context, () => {});
  gone.close();
  const { page, panel, run } = await openNotebook(context, gone.url);
  await run("CREATE TABLE here AS SELECT 1 AS n; FROM here", /^1 row · /);
  await page.locator("#tables").getByTitle("here").waitFor();
  await panel.getByRole("alert").filter({ hasText: "cannot reach" }).waitFor();
  await panel.getByRole("button", { name: "Try again" }).waitFor();
});
