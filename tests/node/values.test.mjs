import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Database, PreciseDate } from "basaltdb";
import { arrays, open, scalar } from "../support/database.mjs";

// Dates must not depend on the host's zone.
process.env.TZ = "Pacific/Chatham";

const db = await Database.open();
after(() => db.close());

/** A type, the text of a value, and that value in JavaScript. */
const VALUES = [
  ["BOOLEAN", "true", true],
  ["BOOLEAN", "false", false],
  ["TINYINT", "-128", -128],
  ["UTINYINT", "255", 255],
  ["SMALLINT", "-32768", -32768],
  ["INTEGER", "-2147483648", -(2 ** 31)],
  ["UINTEGER", "4294967295", 2 ** 32 - 1],
  ["BIGINT", "9007199254740991", Number.MAX_SAFE_INTEGER],
  ["BIGINT", "9007199254740993", 2n ** 53n + 1n],
  ["BIGINT", "-9223372036854775808", -(2n ** 63n)],
  ["UBIGINT", "18446744073709551615", 2n ** 64n - 1n],
  ["HUGEINT", "-170141183460469231731687303715884105727", 1n - 2n ** 127n],
  ["HUGEINT", "12", 12],
  ["FLOAT", "0.1", Math.fround(0.1)],
  ["DOUBLE", "0.1", 0.1],
  ["DOUBLE", "1e300", 1e300],
  ["DOUBLE", "-0.0", -0],
  ["DOUBLE", "nan", Number.NaN],
  ["DOUBLE", "-inf", Number.NEGATIVE_INFINITY],
  ["DECIMAL(4,2)", "7.05", 7.05],
  ["DECIMAL(2,1)", "-0.5", -0.5],
  ["DECIMAL(18,2)", "1234567890123456.78", "1234567890123456.78"],
  ["DECIMAL(38,0)", "100000000000000000000", 1e20],
  ["DECIMAL(38,10)", "0.1", 0.1],
  ["DECIMAL(38,30)", "1234.5678", 1234.5678],
  ["DECIMAL(38,30)", "0.3", 0.3],
  ["DECIMAL(18,6)", "12345678901.234568", 12345678901.234568],
  ["DECIMAL(38,37)", `-0.${"9".repeat(37)}`, `-0.${"9".repeat(37)}`],
  ["VARCHAR", "", ""],
  ["VARCHAR", "\ufeffżółw 🐢\0", "\ufeffżółw 🐢\0"],
  ["BLOB", "\\x00\\xFFa", Uint8Array.of(0, 255, 97)],
  ["DATE", "2024-02-29", new Date("2024-02-29T00:00:00Z")],
  ["DATE", "0001-01-01", new Date("0001-01-01T00:00:00Z")],
  ["TIMESTAMP", "2024-03-31 02:30:00.25", new Date("2024-03-31T02:30:00.250Z")],
  ["TIMESTAMP", "1969-12-31 23:59:59.999999", new PreciseDate(-1, 999_000)],
  ["TIMESTAMP", "9999-12-31 23:59:59.000001", new PreciseDate(Date.parse("9999-12-31T23:59:59Z"), 1000)],
  ["INTERVAL", "3 days", { months: 0, days: 3, micros: 0 }],
  ["INTERVAL", "14 months", { months: 14, days: 0, micros: 0 }],
  ["INTERVAL", "-1 month 2 days -3 seconds", { months: -1, days: 2, micros: -3e6 }],
];

for (const [type, text, expected] of VALUES) {
  test(`${type} ${JSON.stringify(text)} comes out, binds back in, and equals itself`, async () => {
    await db.exec(`CREATE OR REPLACE TABLE t (v ${type})`);
    await db.query(`INSERT INTO t VALUES (CAST(?::VARCHAR AS ${type})), (NULL)`, [text]);
    const { rows, fields } = await db.query("SELECT v FROM t");
    assert.deepEqual([rows, fields[0].type], [[{ v: expected }, { v: null }], type]);
    await db.query("INSERT INTO t VALUES (?)", [rows[0].v]);
    assert.deepEqual(await arrays(db, "SELECT v FROM t WHERE v = ?", [rows[0].v]), [[expected], [expected]]);
    assert.equal(await scalar(db, "SELECT count(*) FROM t WHERE v IN ?", [[rows[0].v]]), 2);
  });
}

test("integers past 2^53 are summed and looked up exactly", async () => {
  await db.query("CREATE TABLE wide AS SELECT * FROM (VALUES (9007199254740993), (2)) t(id)");
  assert.equal(await scalar(db, "SELECT sum(id) FROM wide"), 9007199254740995n);
  await db.query("INSERT INTO wide VALUES (?)", [9007199254740992n]);
  assert.deepEqual(await arrays(db, "SELECT id FROM wide WHERE id = ?", [9007199254740993n]), [[9007199254740993n]]);
});

test("one decimal that no number holds makes its whole column strings", async () => {
  const decimals = (last) =>
    `SELECT CASE WHEN i < 9999 THEN 1.5 ELSE ${last} END::DECIMAL(20,2) FROM range(10000) r(i)`;
  const ends = async (last) => (await arrays(db, decimals(last))).flat().slice(-2);
  assert.deepEqual(await ends("2.25"), [1.5, 2.25]);
  assert.deepEqual(await ends("123456789012345678.91"), ["1.50", "123456789012345678.91"]);
});

test("a column of numbers is a typed array, unless it has a NULL", async () => {
  const columns = {
    "i::TINYINT": Int8Array.of(0, 1),
    "i::USMALLINT": Uint16Array.of(0, 1),
    "i::FLOAT": Float32Array.of(0, 1),
    "i * 0.25": Float64Array.of(0, 0.25),
    "i * 5000000000": Float64Array.of(0, 5e9),
    "i * 9007199254740993": BigInt64Array.of(0n, 9007199254740993n),
    "nullif(i, 0)": [null, 1],
    "i = 1": [false, true],
  };
  const result = await db.query(`SELECT ${Object.keys(columns)} FROM range(2) r(i)`);
  assert.deepEqual(
    result.fields.map((_, index) => result.column(index)),
    Object.values(columns),
  );
});

test("options force one representation, for a database or for a call", async (context) => {
  const sql = "SELECT 5::BIGINT, 1.50, DATE '1970-01-02', TIMESTAMP '1970-01-01 00:00:01.000001'";
  const all = (form) => ({ bigint: form, decimal: form === "bigint" ? "auto" : form, date: form, timestamp: form });
  const strings = await open(context, all("string"));
  assert.deepEqual(await arrays(strings, sql), [["5", "1.50", "1970-01-02", "1970-01-01 00:00:01.000001"]]);
  assert.deepEqual(await arrays(strings, sql, [], all("number")), [[5, 1.5, 86_400_000, 1000.001]]);
  assert.deepEqual(await arrays(strings, sql, [], all("bigint")), [[5n, 1.5, 86_400_000n, 1_000_001n]]);
});

test("values are right across batches whose layouts differ", async (context) => {
  const tiny = await open(context, { tuning: "tiny" });
  await tiny.exec(`CREATE TABLE t AS SELECT (1::HUGEINT << i::INT) - 2 AS n,
    CASE WHEN i % 5 > 0 THEN repeat('é🐢', (i * (i // 40) % 9)::INT) END AS s FROM range(100) r(i)`);
  const expected = Array.from({ length: 100 }, (_, i) => ({
    n: i <= 53 ? 2 ** i - 2 : 2n ** BigInt(i) - 2n,
    s: i % 5 > 0 ? "é🐢".repeat((i * Math.floor(i / 40)) % 9) : null,
  }));
  assert.deepEqual((await tiny.query("SELECT * FROM t")).rows, expected);
});

test("a large value makes the round trip", async () => {
  const text = "ß".repeat(10_000_000);
  assert.ok((await scalar(db, "SELECT ?", [text])) === text);
});

test("a value without a SQL type is refused by its position", async () => {
  for (const value of [undefined, {}, Symbol("s"), new Date(Number.NaN), 2n ** 127n, [[undefined]], { days: 0.5 }]) {
    await assert.rejects(db.query("SELECT ?, ?", [1, value]), { code: "INVALID_ARGUMENT", message: /^Parameter 2 / });
  }
});
