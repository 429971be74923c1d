/** Parquet to and from DuckDB. */

import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { Database } from "basaltdb";
import { open as openDuckDb } from "../../bench/engines/duckdb-native.mjs";
import { arrays, exported } from "../support/database.mjs";
import { asText, TYPED_VALUES, typedRows } from "../support/typed-values.mjs";

const [db, duck] = [await Database.open(), await openDuckDb({ threads: 1 })];
const folder = await mkdtemp(join(tmpdir(), "basalt-parquet-"));
const path = join(folder, "file.parquet");
after(() => Promise.all([db.close(), duck.close(), rm(folder, { recursive: true })]));

const duckRows = async (sql) => duck.answer(await duck.query(sql));
const duckText = (from) => duckRows(`SELECT COLUMNS(*)::VARCHAR FROM ${from}`);
const duckTypes = async (from) => (await duckRows(`DESCRIBE FROM ${from}`)).map(([, type]) => type);

async function loaded(source) {
  await db.load("t", source, { ifExists: "replace" });
  return asText(db, "FROM t");
}

for (const compression of ["snappy", "zstd", "gzip", "lz4", "none"]) {
  test(`DuckDB and Basalt read every type back from our export with ${compression}`, async () => {
    const [sql, expected] = [typedRows(50), await asText(db, typedRows(50))];
    await writeFile(path, await exported(db, sql, { format: "parquet", compression }));
    assert.deepEqual(await loaded(path), expected);
    assert.deepEqual(await duckText(`'${path}'`), await duckText(`(${sql})`));
    const types = (await duckTypes(`(${sql})`)).map((type) => (type === "HUGEINT" ? "DECIMAL(38,0)" : type));
    assert.deepEqual(await duckTypes(`'${path}'`), types);
  });
}

test("DuckDB's filters agree with our statistics", async () => {
  const sql = `SELECT i, i / 7 AS f, (i - 150000)::DECIMAL(30,2) AS d, repeat('é', 40) || i AS s,
    (i * 14000)::UINTEGER AS u FROM range(300000) r(i)`;
  await writeFile(path, await exported(db, sql, { format: "parquet" }));
  for (const filter of ["i = 131072", "f <= 0", "d < -149999", "s >= repeat('é', 40) || 99999", "u > 4199980000"]) {
    const matches = (from) => duckText(`(FROM ${from} WHERE ${filter})`);
    assert.deepEqual(await matches(`'${path}'`), await matches(`(${sql})`));
    assert.equal((await matches(`'${path}'`)).length, 1, filter);
  }
});

for (const options of ["COMPRESSION snappy", "COMPRESSION brotli, PARQUET_VERSION v2", "COMPRESSION lz4"]) {
  test(`every type is read from DuckDB's file with ${options}`, async () => {
    // DuckDB writes HUGEINT as DOUBLE.
    const huge = TYPED_VALUES.findIndex(([type]) => type === "HUGEINT");
    const sql = `SELECT * EXCLUDE (c${huge}) FROM (${typedRows(5000)})`;
    await duck.execute(`COPY (${sql}) TO '${path}' (${options}, ROW_GROUP_SIZE 2048)`);
    assert.deepEqual(await loaded(await readFile(path)), await asText(db, sql));
  });
}

test("a file of no rows keeps its columns", async () => {
  await writeFile(path, await exported(db, typedRows(0), { format: "parquet" }));
  assert.deepEqual(await loaded(path), await asText(db, typedRows(0)));
  assert.deepEqual(await duckRows(`SELECT count(c0) FROM '${path}'`), [["0"]]);
});

const data = process.env.BASALT_TEST_DATA ?? "";
const publicFiles = ["parquet", "parquet-brotli"]
  .filter((name) => existsSync(join(data, name)))
  .flatMap((name) => readdirSync(join(data, name)).map((file) => join(data, name, file)))
  // DuckDB cannot read this one. Its values are checked in Rust.
  .filter((file) => file.endsWith(".parquet") && !file.includes("int96_from_spark"));

test("the public test files give DuckDB's values", { skip: publicFiles.length === 0 }, async () => {
  for (const file of publicFiles) {
    await db.load("t", file, { ifExists: "replace" });
    const columns = await duckRows(`DESCRIBE FROM '${file}'`);
    const { fields } = await db.query("FROM t LIMIT 0");
    assert.equal(fields.length, columns.length, file);
    for (const [index, [name, type]] of columns.entries()) {
      const select = (from, cast = "") => `SELECT "${name}"${cast} FROM ${from}`;
      if (type.includes("MAP(")) {
        // DuckDB spells maps in its own way, but gives them to JavaScript as lists of entries too.
        assert.deepEqual(await arrays(db, select("t")), await (await duck.query(select(`'${file}'`))).getRowsJson());
        continue;
      }
      assert.equal(fields[index].type.replaceAll('"', ""), type.replaceAll('"', ""), file);
      assert.deepEqual(
        await arrays(db, select("t", "::VARCHAR")),
        await duckRows(select(`'${file}'`, "::VARCHAR")),
        file,
      );
    }
  }
});
