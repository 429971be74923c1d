/** The JavaScript values of times, UUIDs, JSON, lists and structs, on their way out and back in. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Database, PreciseDate } from "basaltdb";
import { arrays, failureOf, open, scalar } from "../support/database.mjs";

const db = await Database.open();
after(() => db.close());
// A Date is an instant, so no value below may depend on this.
await db.exec("SET TimeZone = 'Asia/Kathmandu'");

const ID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const CASES = [
  ["TIME", "'13:45:30.5'", "13:45:30.5"],
  ["UUID", `'${ID}'`, ID],
  ["JSON", `'{"a": [1, 2]}'`, '{"a": [1, 2]}'],
  ["TIMESTAMPTZ", "'2024-02-29 12:00:00+02'", new Date("2024-02-29T10:00:00Z")],
  ["TIMESTAMPTZ", "'1969-12-31 23:59:59.999999Z'", new PreciseDate(-1, 999_000)],
  ["TIMESTAMP_NS", "'2024-02-29 12:00:00.123456789'", new PreciseDate(Date.UTC(2024, 1, 29, 12, 0, 0, 123), 456_789)],
  ["TIMESTAMP_NS", "'1969-12-31 23:59:59.999999999'", new PreciseDate(-1, 999_999)],
  ["TIMESTAMP_NS", "'1970-01-01 00:00:01'", new Date(1000)],
  ["INTEGER[]", "[1, NULL, 3]", [1, null, 3]],
  ["INTEGER[]", "[]", []],
  ["BIGINT[][]", "[[9007199254740993, 1], [], NULL]", [[9007199254740993n, 1], [], null]],
  ["DECIMAL(30,2)[]", "[1.5, 123456789012345678.91]", ["1.50", "123456789012345678.91"]],
  ["DECIMAL(5,2)[]", "[7.05, 2]", [7.05, 2]],
  ["FLOAT[]", "[0.1::FLOAT, 'nan']", [Math.fround(0.1), Number.NaN]],
  ["BLOB[]", "['\\x00\\x01']", [Uint8Array.of(0, 1)]],
  ["UUID[]", `['${ID}', NULL]`, [ID, null]],
  ["JSON[]", `['"a"', '[1]']`, ['"a"', "[1]"]],
  ["DATE[]", "['2024-02-29']", [new Date("2024-02-29T00:00:00Z")]],
  ["INTERVAL[]", "['14 months 3 days']", [{ months: 14, days: 3, micros: 0 }]],
  ["TIMESTAMPTZ[]", "['1970-01-01 00:00:01Z']", [new Date(1000)]],
  ['STRUCT(a INTEGER, "b, c)" VARCHAR[])', "(NULL, ['é'])", { a: null, "b, c)": ["é"] }],
  ["STRUCT(b TIME, __proto__ INTEGER)", "('10:00', 1)", { b: "10:00:00", ["__proto__"]: 1 }],
  [
    "STRUCT(x STRUCT(y TIMESTAMPTZ))[]",
    "[{x: {y: '1970-01-01 00:00Z'}}, {x: NULL}]",
    [{ x: { y: new Date(0) } }, { x: null }],
  ],
];

for (const [type, sql, expected] of CASES) {
  test(`${type} ${sql} comes out as its JavaScript value, and binds back to itself`, async () => {
    await db.exec(`CREATE OR REPLACE TABLE t (v ${type}); INSERT INTO t VALUES (${sql}), (NULL)`);
    const [[value], [absent]] = await arrays(db, "FROM t");
    assert.deepEqual([value, absent], [expected, null]);
    await db.query("INSERT INTO t VALUES (?)", [value]);
    assert.deepEqual(await arrays(db, "SELECT v FROM t WHERE v = ?", [value]), [[expected], [expected]]);
    assert.equal(await scalar(db, "SELECT count(*) FROM t WHERE v IN ?", [[value]]), 2);
  });
}

test("a struct without names has its positions for keys", async () => {
  const pair = await scalar(db, "SELECT (7, 'x')");
  assert.deepEqual(pair, { 1: 7, 2: "x" });
  assert.equal(await scalar(db, "SELECT (7, 'x') = ?", [pair]), true);
});

test("lists and structs are right across batches", async (context) => {
  const tiny = await open(context, { tuning: "tiny" });
  const sql = "SELECT CASE WHEN i % 4 > 0 THEN {i: i, l: range(i % 3)} END FROM range(20) r(i)";
  const expected = Array.from({ length: 20 }, (_, i) => [i % 4 > 0 ? { i, l: [0, 1].slice(0, i % 3) } : null]);
  assert.deepEqual(await arrays(tiny, sql), expected);
  assert.deepEqual(await arrays(tiny, `${sql} WHERE i < 0`), []);
});

test("the options for values reach inside lists and structs", async () => {
  const sql = "SELECT [{n: 5::BIGINT, at: TIMESTAMP_NS '1970-01-01 00:00:00.000000007'}]";
  assert.deepEqual(await scalar(db, sql, [], { bigint: "bigint", timestamp: "bigint" }), [{ n: 5n, at: 7n }]);
  const asStrings = await scalar(db, sql, [], { bigint: "string", timestamp: "string" });
  assert.deepEqual(asStrings, [{ n: "5", at: "1970-01-01 00:00:00.000000007" }]);
});

test("arrays and objects are parameters wherever a list or struct can be", async () => {
  const people = [{ name: "Ada", born: 1815 }, { name: "Alan" }];
  const rows = await arrays(db, "SELECT p.name, p.born FROM unnest(?) u(p)", [people]);
  assert.deepEqual(rows, [
    ["Ada", 1815],
    ["Alan", null],
  ]);
  assert.equal(await scalar(db, "SELECT list_dot_product(?, [2, 2])", [Float32Array.of(0.5, 1)]), 3);
  assert.equal(await scalar(db, "SELECT ?::JSON", [{ a: [1], b: "x" }]), '{"a":[1],"b":"x"}');
});

test("a value that no list or struct can be is refused, with the reason", async () => {
  const loop = [];
  loop.push(loop);
  const cases = [
    [loop, /holds itself/],
    [{}, /no key/],
    [{ a: [undefined] }, /object whose "a" is a list whose item 1 is undefined/],
    [[1, [2]], /mixes arrays or objects with other values/],
    [new (class Point {})(), /has no SQL type/],
  ];
  for (const [value, message] of cases) assert.match((await failureOf(db.query("SELECT ?", [value]))).message, message);
});

test("two databases draw different UUIDs", async (context) => {
  const [one, other] = [await open(context), await open(context)];
  const drawn = await Promise.all([one, other].map((database) => scalar(database, "SELECT uuid()")));
  assert.match(drawn[0], /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  assert.notEqual(drawn[0], drawn[1]);
});
