/** Replays the SQL files on SAMPLE BY, with every table that a query names on the cluster. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { arrays } from "../support/database.mjs";
import { check, parseRecords } from "../support/slt.mjs";
import { inSchema, mirror, openLake } from "./lake.mjs";

const FILES = (process.env.BASALT_SQL ?? "series/sample_by.slt series/fill.slt").split(" ");
/** Iceberg has no such types. */
const LOCAL_TYPES = /TIMESTAMP_NS|INTERVAL/;

for (const path of FILES) {
  test(path, async (context) => {
    const { db } = await openLake(context);
    const [mirrored, failures] = [new Map(), []];
    let remoteQueries = 0;
    for (const record of parseRecords(readFileSync(new URL(`../sql/${path}`, import.meta.url), "utf8"))) {
      if (
        !record.header.startsWith("query") ||
        record.header.startsWith("query error") ||
        /^EXPLAIN/.test(record.sql)
      ) {
        await check(db, record);
        continue;
      }
      const listing = "SELECT table_name, list(type)::VARCHAR FROM system.columns GROUP BY 1";
      const named = (await arrays(db, listing)).filter(
        ([table, types]) => new RegExp(`\\b${table}\\b`).test(record.sql) && !LOCAL_TYPES.test(types),
      );
      for (const [table, types] of named) {
        const contents = types + (await arrays(db, `FROM "${table}"`, [], { asText: true })).join("\n");
        if (mirrored.get(table) !== contents) await mirror(db, table);
        mirrored.set(table, contents);
      }
      remoteQueries += Math.min(named.length, 1);
      await inSchema(db, "there", () => check(db, record)).catch(({ message }) =>
        failures.push(`${record.sql}\n${message}`),
      );
    }
    assert.equal(failures.length, 0, failures.join("\n\n"));
    assert.ok(remoteQueries > 10);
  });
}

test("a series that is partly here and partly there is sampled as one", async (context) => {
  const { db } = await openLake(context);
  await db.exec(`
    CREATE TABLE ticks AS SELECT TIMESTAMP '2024-03-30' + to_minutes(range * range) AS ts, range % 3 AS k, range AS v FROM range(90);
    CREATE TABLE names AS FROM (VALUES (0, 'zero'), (2, 'two')) v(k, name);
    CREATE TABLE lake.old AS FROM ticks WHERE v < 50`);
  const sampled = (rows) => `
    SELECT ts, name, sum(v), last(v) FROM ${rows} JOIN names USING (k)
    SAMPLE BY 12h FILL(LINEAR, PREV) ALIGN TO CALENDAR TIME ZONE 'Europe/Oslo'`;
  const mixed = await db.query(sampled("(FROM lake.old UNION ALL FROM ticks WHERE v >= 50)"));
  assert.equal(mixed.engine, "mixed");
  assert.equal(mixed.rows.length, 24);
  assert.deepEqual(mixed.rows, (await db.query(sampled("ticks"))).rows);
});
