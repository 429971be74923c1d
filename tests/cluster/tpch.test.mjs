import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { answerOf, differenceOf, inSchema, openLake, planOf } from "./lake.mjs";

const SCALE = process.env.BASALT_TPCH_SCALE ?? "0.01";
/** Every join of the benchmark links a table of these to one of the others, or two of these. */
const LOCAL_WHEN_MIXED = ["region", "customer", "part", "supplier"];

test("TPC-H gives the same answers on local, remote and mixed tables", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "basalt-tpch-"));
  context.after(() => rmSync(folder, { recursive: true }));
  execFileSync("cargo", ["run", "--quiet", "--package", "basalt-tpch", "--", SCALE, folder]);
  const { db } = await openLake(context);
  const schema = readFileSync(join(folder, "schema.sql"), "utf8");
  await db.exec(`${schema}; CREATE SCHEMA mixed`);
  for (const [, table] of schema.matchAll(/CREATE TABLE (\w+)/g)) {
    await db.load(table, join(folder, `${table}.csv`));
    await db.exec(`
      CREATE TABLE lake.${table} AS FROM ${table};
      CREATE VIEW there.${table} AS FROM lake.${table};
      CREATE VIEW mixed.${table} AS FROM ${LOCAL_WHEN_MIXED.includes(table) ? "main" : "lake"}.${table}`);
  }
  for (let number = 1; number <= 22; number++) {
    const sql = readFileSync(join(folder, `queries/q${String(number).padStart(2, "0")}.sql`), "utf8");
    await context.test(`Q${number}`, async () => {
      const local = await answerOf(db, sql);
      assert.ok(local.rows.length > 0);
      const remote = await inSchema(db, "there", () => answerOf(db, sql));
      assert.equal(differenceOf(remote, local, true), undefined);
      assert.equal(remote.engine, "remote");
      assert.deepEqual((await inSchema(db, "there", () => planOf(db, sql))).operators, ["Remote"]);
      // Any other query reads the same tables as it just did.
      if (!LOCAL_WHEN_MIXED.some((table) => new RegExp(`\\b${table}\\b`).test(sql))) return;
      const mixed = await inSchema(db, "mixed", () => answerOf(db, sql));
      assert.equal(differenceOf(mixed, local, true), undefined);
      assert.equal(mixed.engine, "mixed");
    });
  }
});
