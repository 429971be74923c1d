/** Files in SQL, in loads and in exports. */

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { openDuckdb } from "../differential/engines.mjs";
import { arrays, csv, ENDLESS_ROWS, exported, leftovers, NOTHING_LEFT, open, scalar } from "../support/database.mjs";
import { folderWith } from "../support/files.mjs";
import { typedRows } from "../support/typed-values.mjs";

const FORMATS = ["csv", "json", "jsonl", "parquet", "arrow", "arrow-file"];
const TRIPS = `SELECT i AS id, ['Tromsø', 'Lima, "Peru"', '', NULL, 'a\nb'][i % 5 + 1] AS city, (i / 4)::DECIMAL(18,2) AS fare,
  DATE '2024-01-01' + i::INT AS day, i % 2 = 0 AS paid, TIME '09:30:00.5' AS "at" FROM range(100) r(i)`;
const texts = async (db, sql, params) =>
  (await arrays(db, sql, params, { asText: true })).map((row) => row.map(String).join("|"));
const text = async (...call) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(await exported(...call));

for (const options of [{ threads: 2, tuning: "tiny" }, { worker: false }]) {
  test(`every format is recognised from every source, with ${JSON.stringify(options)}`, async (context) => {
    const db = await open(context, options);
    const wanted = await arrays(db, TRIPS);
    for (const format of FORMATS) {
      const bytes = await exported(db, TRIPS, { format });
      const root = await folderWith(context, { plain: bytes, packed: gzipSync(bytes) });
      const sources = () => [
        bytes,
        new Blob([bytes]),
        new Blob([bytes]).stream(),
        new Response(gzipSync(bytes)),
        join(root, "plain"),
        join(root, "packed"),
      ];
      for (const source of sources()) {
        await db.load("t", source, { ifExists: "replace" });
        assert.deepEqual(await arrays(db, "FROM t"), wanted, format);
      }
      for (const source of sources()) {
        await db.register("f", source);
        assert.deepEqual(await arrays(db, "FROM 'f'"), wanted, format);
      }
    }
    await db.exec("DROP TABLE t");
    assert.deepEqual(await leftovers(db), NOTHING_LEFT);
  });
}

test("an export of every type loads back unchanged, also in DuckDB", async (context) => {
  const root = await folderWith(context);
  const [db, duckdb] = [await open(context, { allowPaths: [root] }), await openDuckdb()];
  context.after(() => duckdb.close());
  await db.exec(`CREATE TABLE t AS ${typedRows(9)}`);
  await duckdb.run(`CREATE TABLE t AS ${typedRows(9)}`);
  // In JSON, the JSON value null is NULL. DuckDB reads its decimals as doubles and its blobs as text, and
  // takes a quoted empty field for NULL.
  const cases = [
    ["t.csv", "*", "*", "(allow_quoted_nulls false)"],
    ["t.json.gz", "* EXCLUDE (c25)", "* EXCLUDE (c10, c14, c15, c17, c25)", ""],
    ["t.parquet", "*", "*", ""],
  ];
  for (const [name, ours, theirs, options] of cases) {
    const path = join(root, name);
    const copyBack = (columns) =>
      `CREATE OR REPLACE TABLE back AS SELECT ${columns} FROM t LIMIT 0; COPY back FROM '${path}'`;
    assert.equal((await db.query(`COPY (SELECT ${ours} FROM t) TO ?`, [path])).affectedRows, 9);
    await db.exec(copyBack(ours));
    assert.deepEqual(await texts(db, "FROM back"), await texts(db, `SELECT ${ours} FROM t`), name);
    const query = `SELECT ${theirs} FROM t WHERE c0 IS NOT NULL`;
    await db.query(`COPY (${query}) TO ?`, [path]);
    assert.equal((await duckdb.run(`${copyBack(theirs)} ${options}`)).message, undefined);
    assert.deepEqual(await duckdb.run("FROM back"), await duckdb.run(query), name);
  }
});

test("CSV that detection could misread loads back into a new table", async (context) => {
  const db = await open(context);
  const queries = [
    `SELECT 'x' AS city, 5 AS "1", 7 AS "2"`,
    "SELECT unnest([NULL, 'a;b', '', '# c', 'x,y', NULL]) AS \"[only]\"",
    "SELECT unnest([' a', NULL, 'sep=;']) AS \"#\", unnest([1.5, NULL, 1e-300]::DOUBLE[]) AS n",
    "SELECT TIMESTAMP_NS '2024-01-31 09:30:00.123456789' AS at, TIME '00:00:01' AS t, '00501' AS zip, '\r' AS cr",
  ];
  for (const query of queries) {
    await db.load("t", await exported(db, query), { ifExists: "replace" });
    assert.deepEqual((await db.query("FROM t")).rows, (await db.query(query)).rows);
  }
});

test("a statement sees the files that were registered when it was made", async (context) => {
  const db = await open(context);
  const answers = ["1", "2"].map((value) => {
    db.register("f", csv(`a\n${value}\n`).stream());
    return scalar(db, "FROM 'f'");
  });
  db.unregister("f");
  assert.deepEqual(await Promise.all(answers), [1, 2]);
});

test("a view or a live query may read a file, and a materialized view may not", async (context) => {
  const db = await open(context);
  await db.register("f", csv("a\n1\n"));
  await assert.rejects(db.query("CREATE MATERIALIZED VIEW m AS FROM 'f'"), { code: "UNSUPPORTED" });
  const live = await db.live("FROM 'f'", [], ({ rows }) => assert.deepEqual(rows, [{ a: 1 }]));
  await live.unsubscribe();
  await db.exec("CREATE VIEW v AS FROM 'f'; CREATE TABLE t (b INT)");
  assert.equal(await scalar(db, "SELECT column_name FROM information_schema.columns WHERE table_name = 't'"), "b");
});

test("JSON under a comment is not taken for CSV", async (context) => {
  const db = await open(context);
  await assert.rejects(db.load("t", csv('// saved today\n[{"a": 1}]\n')), { code: "INVALID_FILE", message: /line 1/ });
  assert.equal((await db.load("t", csv("# saved today\n[id],[name]\n1,x\n"))).fields[1].name, "[name]");
});

test("a registered file is a table in any statement, until it is unregistered", async (context) => {
  const db = await open(context);
  db.register("data/trips.csv", csv("city,fare\nOslo,1\nLima,2\nOslo,4\n"));
  db.register("cities.json", csv('[{"city": "Oslo", "land": "NO"}]'));
  assert.deepEqual(
    await texts(db, "SELECT land, sum(trips.fare) FROM 'data/trips.csv' JOIN 'cities.json' USING (city) GROUP BY 1"),
    ["NO|5"],
  );
  assert.deepEqual(await texts(db, "SELECT fare FROM read_csv(?) WHERE fare > ?", ["data/trips.csv", 2]), ["4"]);
  assert.deepEqual(await texts(db, "SELECT city FROM 'data/trips.csv' WHERE fare = 2"), ["Lima"]);
  assert.deepEqual(await texts(db, "SELECT column_type FROM (DESCRIBE 'data/trips.csv')"), ["VARCHAR", "BIGINT"]);
  assert.deepEqual(await texts(db, "PIVOT 'data/trips.csv' ON city USING sum(fare)"), ["2|5"]);
  await db.exec("CREATE VIEW v AS FROM 'data/trips.csv'; CREATE TABLE t AS FROM v; INSERT INTO t FROM v");
  assert.equal(await scalar(db, "SELECT sum(fare) FROM t"), 14);
  await db.register("data/trips.csv", csv("city,fare\nRome,9\n"));
  assert.deepEqual(await texts(db, "FROM v"), ["Rome|9"]);
  assert.deepEqual([await db.unregister("data/trips.csv"), await db.unregister("data/trips.csv")], [true, false]);
  await assert.rejects(db.query("FROM v"), { code: "FORBIDDEN", message: /not a registered file/ });
  await db.exec("DROP TABLE t");
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("read_csv and read_json take DuckDB's options", async (context) => {
  const db = await open(context);
  const cases = [
    [
      "1;x\n2;y\n",
      "read_csv('f', delim = ';', header = false, columns = {'a': 'DOUBLE', 'b': 'VARCHAR'})",
      ["1.0|x", "2.0|y"],
    ],
    [
      "junk\na\tb\n1\tNA\n",
      "read_csv_auto('f', sep = '\\t', skip = 1, nullstr = ['NA', ''], sample_size = -1)",
      ["1|null"],
    ],
    ["a,b\n1.50,2\n", "read_csv('f', types = ['DOUBLE'], names = ['x', 'y'])", ["1.5|2"]],
    ["a,b\n1e3,2\n", "read_csv('f', all_varchar = true, filename = true)", ["1e3|2|f"]],
    ["a,b\n1,2\n3\n4,5,6\n", "read_csv('f', ignore_errors = true, null_padding = true)", ["1|2", "3|null"]],
    ["a;b\n1,500;01.02.24\n", "read_csv('f', decimal_separator = ',', dateformat = '%d.%m.%y')", ["1.500|2024-02-01"]],
    [
      '{"a": 1, "b": 2}\n{"a"\n{"b": 3}\n',
      "read_json('f', format = 'newline_delimited', columns = {b: 'INT'}, ignore_errors = true)",
      ["2", "3"],
    ],
    [gzipSync(Buffer.from("a\n\x80 \xe5\n", "latin1")), "read_csv('f', encoding = 'latin-1')", ["€ å"]],
  ];
  for (const [content, call, wanted] of cases) {
    await db.register("f", csv(content));
    assert.deepEqual(await texts(db, `FROM ${call}`), wanted, call);
  }
  await assert.rejects(db.query("FROM read_csv('f', heder = true)"), {
    code: "UNSUPPORTED",
    message: /"header"/,
    position: 5,
  });
  await assert.rejects(db.query("FROM read_csv('f', skip = 'x')"), { code: "INVALID_ARGUMENT" });
  await assert.rejects(db.query("FROM read_parquet('f')"), { code: "INVALID_FILE" });
});

test("a pattern reads files as one table, with the columns in their folders' names", async (context) => {
  const root = await folderWith(context, {
    "year=2023/a.csv": "id,code\n1,1.50\n",
    "year=2024/b.csv": "CODE,id\nx,2.5\n",
    "year=2024/.hidden.csv": "junk\n",
    "other/c.csv": "id,more\n3,y\n",
    "odd[1].csv": "id\n9\n",
  });
  const db = await open(context, { allowPaths: [root] });
  assert.deepEqual(await texts(db, `FROM '${root}/year=*/*.csv'`), ["1.0|1.50|2023", "2.5|x|2024"]);
  assert.deepEqual(await texts(db, `FROM '${root}/odd[1].csv'`), ["9"]);
  await assert.rejects(db.query(`FROM '${root}/*/*.csv'`), { message: /union_by_name/ });
  assert.equal(
    await scalar(db, `SELECT count(more) + count(*) FROM read_csv('${root}/**/*.csv', union_by_name = true)`),
    5,
  );
  await assert.rejects(db.query(`FROM '${root}/*.parquet'`), { code: "IO", message: /\*\.parquet/ });
  const closed = await open(context);
  assert.equal((await closed.load("t", join(root, "year=*/*.csv"))).rows, 2);
  for (const name of ["b.csv", "a.csv"]) await closed.register(name, csv(`name\n${name}\n`));
  assert.deepEqual(await texts(closed, "FROM '*.csv'"), ["a.csv", "b.csv"]);
});

test("a long integer keeps its digits when another file has a DOUBLE in its column", async (context) => {
  const db = await open(context);
  await db.register("a.csv", csv("id,n\n9007199254740993,1\n"));
  await db.register("b.csv", csv("id,n\n1e-3,1e-3\n"));
  assert.deepEqual(await texts(db, "SELECT id, typeof(n) FROM '*.csv'"), ["9007199254740993|DOUBLE", "1e-3|DOUBLE"]);
});

test("a pattern passes over an empty text file, but not an empty Parquet file", async (context) => {
  const root = await folderWith(context, { "a.csv": "", "b.csv": "n\n1\n", "c.parquet": "" });
  const db = await open(context, { allowPaths: [root] });
  assert.deepEqual(await texts(db, `FROM '${root}/*.csv'`), ["1"]);
  await assert.rejects(db.query(`FROM '${root}/*'`), { message: /c\.parquet/ });
});

test("COPY TO does not write plain text under the name of another format", async (context) => {
  const root = await folderWith(context, {});
  const db = await open(context, { allowPaths: [root] });
  for (const name of ["a.csv.zst", "a.xlsx"])
    await assert.rejects(db.query("COPY (SELECT 1) TO ?", [join(root, name)]), { code: "UNSUPPORTED" });
  assert.deepEqual(await readdir(root), []);
});

test("COPY FROM matches by name or else by position, and adds every row or none", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR, n INT DEFAULT 7)");
  const copy = async (content, statement) => {
    await db.register("f", csv(content));
    return (await db.query(statement)).affectedRows;
  };
  assert.equal(await copy("N,Name,ID\n1,a,1\n", "COPY t FROM 'f'"), 1);
  assert.equal(await copy("x,y,z\n2,b,2\n", "COPY t FROM 'f' (FORMAT csv, HEADER)"), 1);
  assert.equal(await copy("c|3\n", "COPY t (name, id) FROM 'f' DELIMITER '|' CSV"), 1);
  await assert.rejects(copy("id\n4\n1\n", "COPY t FROM 'f'"), { code: "CONSTRAINT" });
  await assert.rejects(copy("id\n4\nfive\n", "COPY t FROM 'f'"), { message: /In 'f': line 3/ });
  assert.deepEqual(await texts(db, "FROM t"), ["1|a|1", "2|b|2", "3|c|7"]);
});

test("COPY TO replaces a file only when it succeeds", async (context) => {
  const root = await folderWith(context, { "out.tsv": "old" });
  const [db, path] = [await open(context, { allowPaths: [root] }), join(root, "out.tsv")];
  const failing = "SELECT (CASE WHEN i < 200000 THEN '1' ELSE 'x' END)::INT FROM range(300000) r(i)";
  await assert.rejects(db.query(`COPY (${failing}) TO '${path}'`), { code: "CONVERSION" });
  await assert.rejects(db.query(`COPY (${ENDLESS_ROWS}) TO '${path}'`, [], { signal: AbortSignal.timeout(50) }), {
    code: "CANCELLED",
  });
  assert.deepEqual([await readdir(root), await readFile(path, "utf8")], [["out.tsv"], "old"]);
  await db.query(`COPY (SELECT 1 AS a, NULL AS b) TO '${path}' (NULL 'NA')`);
  assert.equal(await readFile(path, "utf8"), "a\tb\n1\tNA\n");
});

test("a typed file is appended by name, with keys, and never rounded", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6,2), note VARCHAR DEFAULT 'new')");
  for (const format of ["parquet", "arrow", "jsonl"]) {
    const load = async (rows, options) =>
      db.load("t", await exported(db, `FROM (VALUES ${rows}) v(Price, ID)`, { format }), options);
    await db.exec("DELETE FROM t");
    await load("(1.5, 1), (2.5, 2)");
    await assert.rejects(load("(1.005, 3)"), { code: "CONVERSION", message: /price/i });
    await load("(9, 1), (3, 3)", { onConflict: "replace" });
    await load("(0, 2)", { onConflict: "ignore" });
    assert.deepEqual(await texts(db, "FROM t ORDER BY id"), ["1|9.00|new", "2|2.50|new", "3|3.00|new"], format);
  }
});

test("JSON text in a typed file fills a list as it would from a JSON file", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (words VARCHAR[], n INT)");
  const load = async (items) => db.load("t", await exported(db, `SELECT ${items}`, { format: "parquet" }));
  await load(String.raw`'["a\nb"]' AS words, JSON '1' AS n`);
  await assert.rejects(load("JSON '1.5' AS n"), { code: "CONVERSION" });
  assert.deepEqual((await db.query("FROM t")).rows, [{ words: ["a\nb"], n: 1 }]);
});

test("values inside lists and structs are appended unchanged, or refused", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (words VARCHAR[], s STRUCT(n INT, x DOUBLE))");
  const lines = String.raw`words;s
["\u00e9\n", null];{"n": 1}
[a, 'b\'c', NULL];{'x': 0.5}
;{'n': 1.5}
;{"n": 1.5}
;{"y": 1}
`;
  const { rejected } = await db.load("t", csv(lines), { delimiter: ";", quote: "", maxRejected: 3 });
  assert.deepEqual(
    rejected.map(({ line }) => line),
    [4, 5, 6],
  );
  for (const format of ["parquet", "arrow"]) {
    const load = async (value) => db.load("t", await exported(db, `SELECT ${value} AS s`, { format }));
    await assert.rejects(load("{n: 1.5, x: 1}"), { code: "CONVERSION", message: /1.5 does not fit/ });
    await assert.rejects(load("{n: 1, y: 1}"), { code: "CONVERSION", message: /field "y"/ });
    await load("{x: 1, n: 2.0}");
  }
  assert.deepEqual((await db.query("FROM t")).rows, [
    { words: ["é\n", null], s: { n: 1, x: null } },
    { words: ["a", "b'c", null], s: { n: null, x: 0.5 } },
    ...Array(2).fill({ words: null, s: { n: 2, x: 1 } }),
  ]);
});

test("bad rows are set aside if the caller asks", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (a INT)");
  const { rows, rejected } = await db.load("t", csv("a\n1\ntwo\n3\n"), { maxRejected: Infinity });
  assert.deepEqual(
    [rows, rejected.map(({ message, ...place }) => place)],
    [2, [{ line: 3, column: "a", text: "two" }]],
  );
  assert.equal((await db.load("t", csv('{"a": 1}\n{"a": "x"}\n'), { maxRejected: 1 })).rejected[0].line, 2);
  await assert.rejects(db.load("t", csv("a\nx\ny\n"), { maxRejected: 1 }), { message: /line 3/ });
  await assert.rejects(db.load("u", Buffer.from("a\nx\n\x81 \n", "latin1"), { encoding: "shift_jis" }), {
    message: /line 3.*shift_jis/,
  });
});

test("empty objects and an Arrow stream without rows load nothing", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (a INT)");
  for (const source of [[], csv("[]"), await exported(db, "FROM t", { format: "arrow" })]) {
    assert.equal((await db.load("t", source)).rows, 0);
  }
  assert.equal(await scalar(db, "SELECT count(*) FROM t"), 0);
});

test("a damaged gzip file, and one that inflates past the limit, are errors", async (context) => {
  const db = await open(context, { memoryLimit: 20e6 });
  const packed = gzipSync(`a\n${"12345\n".repeat(1000)}`);
  assert.equal((await db.load("t", Buffer.concat([packed, gzipSync("6\n")]))).rows, 1001);
  await db.exec("DROP TABLE t");
  for (const bytes of [packed.subarray(0, -1), packed.subarray(0, 20), packed.with(-6, packed.at(-6) ^ 1)]) {
    await assert.rejects(db.load("t", bytes), { code: "INVALID_FILE", message: /gzip/ });
  }
  for (const start of ["a\nb", '[{"a": "', "PAR1\x15"]) {
    const bomb = Buffer.concat([gzipSync(start), ...Array(500).fill(gzipSync("x".repeat(1e7)))]);
    await assert.rejects(db.load("t", bomb), { code: "OUT_OF_MEMORY" });
  }
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("an export is computed as it is read, and can be dropped", async (context) => {
  const db = await open(context);
  const reader = (await db.export(ENDLESS_ROWS)).getReader();
  assert.match(new TextDecoder().decode((await reader.read()).value), /^i\n0\n1\n/);
  await reader.cancel();
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
  await assert.rejects(db.export("FROM nowhere"), { code: "UNKNOWN_TABLE" });
  await assert.rejects(db.export("SELECT 1", { format: "parquet", delimiter: ";" }), { code: "INVALID_ARGUMENT" });
  assert.equal(await text(db, "CREATE TABLE t (a INT)"), "");
  assert.equal(await text(db, "FROM t"), "a\n");
  assert.equal(await text(db, "INSERT INTO t VALUES (?) RETURNING a", { params: [5], header: false }), "5\n");
  assert.deepEqual(JSON.parse(gunzipSync(await exported(db, "FROM t", { format: "json", compression: "gzip" }))), [
    { a: 5 },
  ]);
});

test("in CSV for a spreadsheet, text never becomes a formula", async (context) => {
  const db = await open(context);
  const query = `SELECT unnest(['=1+1', ' @x', '-2', 'a;=b', 'ok']) AS "+name", -1.5 AS n`;
  const rows = [`"'+name",n`, `"'=1+1",-1.5`, `"' @x",-1.5`, `"'-2",-1.5`, `"a;=b",-1.5`, "ok,-1.5", ""];
  assert.equal(await text(db, query, { format: "csv-spreadsheet" }), `\ufeff${rows.join("\r\n")}`);
  assert.match(await text(db, query), /^\+name,n\n=1\+1,-1.5\n/);
});

test("objects keep text of any kind, and NULLs beside each simple type", async (context) => {
  const db = await open(context);
  const rows = [
    { s: "a,b", n: 1.5, b: true, d: new Date(-1) },
    { s: null, n: null, b: null, d: null },
    { s: "🙂é,", n: -2, b: false, d: new Date(8.64e12) },
    { s: "", n: Number.NaN, b: true, d: null },
  ];
  await db.load("t", rows);
  await db.load("t", [{ s: "\ud83d" }, { s: "\ude42" }]);
  const broken = { s: "\ufffd", n: null, b: null, d: null };
  assert.deepEqual((await db.query("FROM t")).rows, [...rows, broken, broken]);
});
