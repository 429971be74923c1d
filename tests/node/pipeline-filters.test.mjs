import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { Database } from "../../pkg/dist/index.js";
import { arrays, failureOf, open, scalar, stations } from "../support/database.mjs";

const db = await Database.open();
after(() => db.close());

/** The rows that come out, and the dead letters as `[station, text]`. */
async function run(input, ...filters) {
  const rows = [];
  await db.exec("DROP TABLE IF EXISTS letters");
  await db.pipeline({ input, filters, output: (batch) => rows.push(...batch), deadLetter: "letters" }).done;
  return { rows, letters: await arrays(db, "SELECT station, text FROM letters ORDER BY line") };
}

const text = (source, options) => ({ source: new Blob([source]), ...options });

test("log lines become rows of a new table, and the others dead letters", async (context) => {
  const db = await open(context);
  const pipeline = db.pipeline({
    input: new Blob([
      "10.0.0.7 [04/Mar/2024:10:15:00 +0100] 500\n  at one\n  at two\n10.0.0.8 [04/Mar/2024:10:15:01 +0100] 200\n",
      "garbage\n::1 [31/Feb/2024:10:15:02 +0000] 404\n2001:db8::1 [05/Mar/2024:00:00:00 -0030] 404",
    ]),
    filters: [
      { multiline: { pattern: "^\\s", what: "previous" } },
      { grok: "%{IP:ip} \\[%{HTTPDATE:time}\\] %{INT:status:int}", workers: 4 },
      { date: { field: "time", formats: ["%d/%b/%Y:%H:%M:%S %z"], target: "ts" } },
      { where: "status >= 400" },
      { select: "ts, ip, status" },
    ],
    output: { table: "errors" },
    deadLetter: "rejected_lines",
  });
  assert.deepEqual(await pipeline.done, { rows: 2, failed: 2, committed: [{ input: "input", lines: 7, bytes: 191 }] });
  assert.deepEqual(await arrays(db, "FROM errors"), [
    [new Date("2024-03-04T09:15:00Z"), "10.0.0.7", 500],
    [new Date("2024-03-05T00:30:00Z"), "2001:db8::1", 404],
  ]);
  const letters = await arrays(db, "SELECT line, station, text, reason FROM rejected_lines ORDER BY line");
  assert.deepEqual(letters[0], [5, "grok", "garbage", 'the field "message" does not match the grok pattern']);
  assert.match(letters[1].join(), /^6,date,::1 .*not a time in the format/);
  const counts = pipeline.metrics().map((at) => [at.station, at.in, at.out, at.dropped, at.failed]);
  const wanted =
    "input,7,7,0,0 multiline,7,5,0,0 grok,5,4,0,1 date,4,3,0,1 where,3,2,1,0 select,2,2,0,0 output,2,2,0,0 deadLetter,2,2,0,0";
  assert.equal(counts.join(" "), wanted);
  assert.deepEqual(
    await arrays(db, "SELECT station, rows_in, rows_out, dropped, failed FROM system.pipelines WHERE state = 'done'"),
    counts,
  );
});

test("a log as people save it gives the same lines", async () => {
  const clean = "café\n\nb\n";
  const sources = [
    text("\ufeffcafé\r\n\r\nb"),
    gzipSync(clean),
    Buffer.from(`\ufeff${clean}`, "utf16le"),
    { source: Buffer.from(clean, "latin1"), encoding: "windows-1252" },
    new Response(clean),
    ReadableStream.from(Array.from(Buffer.from(clean), (byte) => Uint8Array.of(byte))),
    ReadableStream.from(["ca", "fé\n", "\nb"]),
    ["café", "", "b\n"],
  ];
  for (const source of sources)
    assert.deepEqual(
      (await run(source)).rows.map((row) => row.message),
      ["café", "", "b"],
    );
  const input = createInterface({ input: Readable.from([clean]) });
  assert.equal((await db.pipeline({ input, output() {} }).done).rows, 3);
  assert.deepEqual(await run(Buffer.from("a\ncaf\xe9\n", "latin1")), {
    rows: [{ message: "a" }],
    letters: [["input", "caf\ufffd"]],
  });
  const { rows, letters } = await run(text(`a\n${"x".repeat(17 << 20)}\nb`));
  assert.deepEqual([rows, letters.length], [[{ message: "a" }, { message: "b" }], 1]);
});

test("multiline joins to the line before or after, each input by itself", async () => {
  const joined = async (input, multiline) => (await run(input, { multiline })).rows.map((row) => row.message);
  assert.deepEqual(await joined(["a\\", "b", "c"], { pattern: "\\\\$", what: "next" }), ["a\\\nb", "c"]);
  const stamped = ["2024-03-04 10:15:00 a", "b", "2024-03-04 10:15:01 c"];
  assert.deepEqual(await joined(stamped, { pattern: "^%{TIMESTAMP_ISO8601}", negate: true }), [
    `${stamped[0]}\nb`,
    stamped[2],
  ]);
  assert.deepEqual(await joined(["a", " 1", " 2"], { pattern: "^ ", maxLines: 2 }), ["a\n 1", " 2"]);
  assert.deepEqual((await joined([text("a\n 1"), text(" 2\nb")], { pattern: "^ " })).sort(), [" 2", "a\n 1", "b"]);
});

test("grok tries its patterns in order, and date its formats", async () => {
  const grok = { pattern: ["^%{ID:id} at %{GREEDYDATA:at}", "^(?<at>.+)"], definitions: { ID: "[A-Z]\\d+" } };
  const date = { field: "at", formats: ["ISO8601", "UNIX", "%d.%m.%Y %H:%M"], timezone: "Europe/Oslo" };
  const lines = ["A1 at 2024-07-01 12:00:00,25", "1719828000.25", "01.07.2024 12:00", "2024-07-01T10:00:00Z"];
  const { rows } = await run(lines, { grok }, { date }, { select: "id, at" });
  const [early, late] = [new Date("2024-07-01T10:00:00Z"), new Date("2024-07-01T10:00:00.250Z")];
  assert.deepEqual(rows.map(Object.values), [
    ["A1", late],
    [null, late],
    [null, early],
    [null, early],
  ]);
  const past = new Date(Math.floor(Date.now() / 1000) * 1000 - 200 * 86_400_000);
  const [, day, month, , time] = past.toUTCString().split(" ");
  const syslog = await run([`${month} ${day} ${time}`], { date: { field: "message", formats: "%b %d %H:%M:%S" } });
  assert.deepEqual(syslog.rows, [{ message: past }]);
});

test("JSON, CSV and pairs give fields, whose values keep their own types", async () => {
  const jsonl = '{"a":1,"u":{"id":7}}\n\n{"a":"x","n":null}\n{"a":\n[1]\n[{"big":9007199254740993}]';
  assert.deepEqual(await run(text(jsonl, { format: "jsonl" })), {
    rows: [{ a: 1, u: { id: 7 } }, { a: "x", n: null }, { big: 9007199254740993n }],
    letters: [
      ["parse", '{"a":'],
      ["parse", "[1]"],
    ],
  });
  assert.deepEqual(
    await run(
      text('zip;n;note\r\n00501;1.5;"a;\n""b"""\r\n1\r\n10001;;x', { format: "csv", types: { zip: "VARCHAR" } }),
    ),
    {
      rows: [
        { zip: "00501", n: 1.5, note: 'a;\n"b"' },
        { zip: "10001", n: null, note: "x" },
      ],
      letters: [["parse", "1"]],
    },
  );
  assert.deepEqual(
    await run(
      ['warn: ms=12 msg="disk \\"a\\" full" id=007', "nothing"],
      { kv: true },
      { select: "ms + 1 AS ms, msg, id" },
    ),
    {
      rows: [{ ms: 13, msg: 'disk "a" full', id: "007" }],
      letters: [["kv", "nothing"]],
    },
  );
});

test("an expression sees a missing key as NULL, and a row fails alone", async () => {
  const lines = ['{"n":4,"u":{"id":"a"}}', '{"n":"four"}', "{}", '{"n":9223372036854775807}', '{"n":6,"message":"m"}'];
  const { rows, letters } = await run(
    lines,
    { json: true },
    { select: "n * 2 AS twice, u->>'id' AS id, nowhere.x AS x" },
    { where: "twice IS DISTINCT FROM 12" },
  );
  assert.deepEqual(rows, [
    { twice: 8, id: "a", x: null },
    { twice: null, id: null, x: null },
  ]);
  assert.deepEqual(letters, [
    ["select", lines[1]],
    ["select", lines[3]],
  ]);
});

test("objects keep their values through a function and into a table", async (context) => {
  const db = await open(context);
  const row = {
    at: new Date(1234),
    big: 2n ** 60n + 1n,
    bytes: Uint8Array.of(0, 92, 255),
    text: "a\nb",
    ok: true,
    span: { months: 1, days: -2, micros: 3 },
  };
  const pipeline = db.pipeline({
    input: [row, { ...row, ok: false }],
    filters: [async (rows) => rows.filter(({ ok }) => ok).map((row) => ({ ...row, half: 0.5 }))],
    output: { table: "t" },
  });
  await pipeline.done;
  assert.deepEqual((await db.query("FROM t")).rows, [{ ...row, half: 0.5 }]);
  assert.equal(stations(pipeline).function.dropped, 1);
  assert.deepEqual((await run({ a: Int32Array.of(1, 2), b: ["x", "y"] })).rows, [
    { a: 1, b: "x" },
    { a: 2, b: "y" },
  ]);
});

test("a table that the pipeline creates grows with the data, at any batch size", async (context) => {
  const db = await open(context);
  for (const batchRows of [1, 100]) {
    const input = [{ n: 1, later: null }, { n: 0.25, later: "x" }, { n: "007" }, { n: 2, later: 5 }];
    assert.equal((await db.pipeline({ input, output: { table: `t${batchRows}` }, batchRows }).done).failed, 1);
    assert.deepEqual(await arrays(db, `FROM t${batchRows}`), [
      [1, null],
      [0.25, "x"],
      [2, "5"],
    ]);
  }
  assert.match(await scalar(db, "SELECT reason FROM dead_letters"), /"n" is text here/);
});

test("an existing table takes fields by name, with its defaults and keys, and loses nothing silently", async (context) => {
  const db = await open(context);
  await db.exec(
    "CREATE TABLE t (seq INT AUTO_INCREMENT PRIMARY KEY, id INT UNIQUE, state VARCHAR NOT NULL DEFAULT 'new')",
  );
  const input = [{ ID: 1 }, { id: "2", state: "old" }, { id: 2.5 }, { id: 3, extra: 1 }, { id: 1, state: "again" }];
  const pipeline = db.pipeline({
    input,
    output: { table: "t", onConflict: "ignore" },
    deadLetter: { table: "d", maxRows: 1 },
  });
  await pipeline.done;
  assert.deepEqual(await arrays(db, "FROM t"), [
    [1, 1, "new"],
    [2, 2, "old"],
  ]);
  const { output, deadLetter } = stations(pipeline);
  assert.deepEqual(
    [output.in, output.out, output.dropped, output.failed, deadLetter.out, deadLetter.dropped],
    [5, 2, 1, 2, 1, 1],
  );
  assert.match(await scalar(db, "SELECT reason FROM d"), /2.5 does not fit INTEGER/);
});

test("a wrong configuration is refused before anything is read or created", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (status INT, day DATE); CREATE VIEW v AS FROM t");
  const input = { [Symbol.asyncIterator]: () => assert.fail("it was read") };
  const grok = { grok: "%{INT:status:int}" };
  const cases = [
    [{ filters: [{ grok: "%{INTT:n}" }] }, /no grok pattern named INTT.*INT/],
    [{ filters: [{ grok: "(?<=a)(" }] }, /invalid grok pattern/],
    [{ filters: [{ grok: { pattern: "%{A}", definitions: { A: "%{A}" } } }] }, /refer to itself/],
    [{ filters: [grok, { where: "staus > 1" }] }, /station "where".*staus.*status/],
    [{ filters: [{ where: "1 +" }] }, /station "where"/],
    [{ filters: [{ where: "nofunction(x)" }] }, /nofunction/],
    [{ filters: [grok, { select: "sum(status)" }] }, /one row/],
    [{ filters: [grok, { where: "status IN (SELECT status FROM t)" }] }, /one row/],
    [{ filters: [grok, { date: { field: "status", formats: "dd/MMM/yyyy" } }] }, /not a date format/],
    [{ filters: [grok, { date: { field: "time" } }] }, /no field "time"/],
    [{ filters: [grok, { multiline: { pattern: "^ " } }] }, /multiline joins lines/],
    [{ filters: [{ ...grok, workers: 0 }] }, /"workers" must be/],
    [{ filters: [{ gork: "x" }] }, /exactly one of/],
    [{ filters: [{ grok: "%{INT:staus}" }], output: { table: "t" } }, /no column "staus".*status/],
    [{ filters: [grok, { select: "status, 1 AS one" }], output: { table: "t" } }, /no column "one"/],
    [{ output: { table: "v" } }, /is a view/],
    [{ output: { stream: "absent" } }, /absent/],
    [{ deadLetter: "t" }, /cannot take dead letters/],
    [{ output: undefined }, /needs an input and an output/],
    [{ orderd: false }, /"orderd" is not supported/],
  ];
  for (const [options, message] of cases) {
    assert.match(
      (await failureOf(db.pipeline({ input, output: { table: "fresh" }, ...options }).done)).message,
      message,
    );
  }
  assert.equal(await scalar(db, "SELECT count(*) FROM system.tables"), 1);
});

test("a function gets and gives back large integers exactly, also nested ones", async () => {
  const line = '{"id":9007199254740993,"user":{"ids":[-9007199254740993,1.5e300],"note":"\\" 9007199254740993"}}';
  const { rows } = await run(text(line, { format: "jsonl" }), (batch) => batch);
  const user = { ids: [-9007199254740993n, 1.5e300], note: '" 9007199254740993' };
  assert.deepEqual(rows, [{ id: 9007199254740993n, user }]);
});

test("a table does not evolve in a way that rounds what it holds", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (9007199254740993)");
  const { done } = db.pipeline({ input: [{ a: 1.5 }], output: { table: "t", evolve: true } });
  assert.match((await failureOf(done)).message, /DOUBLE would round/);
  assert.equal(await scalar(db, "SELECT a FROM t"), 9007199254740993n);
});

test("EXCLUDE may leave only fields that come with the data", async () => {
  const { rows } = await run(["a=1 b=2"], { kv: true }, { select: "* EXCLUDE (message)" });
  assert.deepEqual(rows, [{ a: 1, b: 2 }]);
});

for (const batchRows of [1, 100]) {
  test(`no number is rounded to suit those before it, in batches of ${batchRows}`, async (context) => {
    const [db, long] = [await open(context), 9007199254740993n];
    const fill = async (values, filters, types) => {
      const input = { source: values.map((a) => ({ a })), types };
      const { failed } = await db.pipeline({ input, filters, output: { table: "t" }, batchRows }).done;
      return [failed, ...(await arrays(db, "FROM t")).flat()];
    };
    for (const filters of [[], [{ select: "a + 0 AS a" }]]) {
      await db.exec("DROP TABLE IF EXISTS t");
      assert.deepEqual(await fill([1, long, 1.5, 2], filters), [1, 1, long, 2]);
      await db.exec("DROP TABLE t");
      assert.deepEqual(await fill([1, 1.5, long, 2n ** 60n, 1e20], filters), [1, 1, 1.5, 2 ** 60, 1e20]);
    }
    await db.exec("DROP TABLE t");
    assert.deepEqual(await fill([1, 0.25], [{ select: "a * 1.5 AS a" }]), [0, 1.5, 0.375]);
    await db.exec("DELETE FROM t; DELETE FROM dead_letters");
    assert.deepEqual(await fill([-long]), [1]);
    assert.match(await scalar(db, "SELECT reason FROM dead_letters"), /-9007199254740993, which DOUBLE would round/);
    assert.deepEqual(await fill([long], [], { a: "DOUBLE" }), [0, 2 ** 53]);
  });
}

test("a condition tells large integers apart beside a fraction", async () => {
  const { rows } = await run([{ a: 0.5 }, { a: 2n ** 53n }, { a: 2n ** 53n + 1n }], { where: "a = 9007199254740993" });
  assert.deepEqual(rows, [{ a: 2n ** 53n + 1n }]);
});

test("NaN and the infinities are numbers", async (context) => {
  const db = await open(context);
  const objects = [1, NaN, Infinity, -Infinity].map((a) => ({ a, b: NaN, word: "NaN" }));
  assert.deepEqual((await run(objects, (rows) => rows)).rows, objects);
  assert.deepEqual((await run(objects, { where: "a < 0" }, { select: "-a AS a" })).rows, [{ a: Infinity }]);
  await db.pipeline({ input: objects, output: { table: "t" }, batchRows: 1 }).done;
  assert.deepEqual((await db.query("FROM t")).rows, objects);
  await db.pipeline({ input: text("a\n1.5\nNaN\n", { format: "csv" }), output: { table: "u" } }).done;
  assert.deepEqual(await arrays(db, "FROM u"), [[1.5], [NaN]]);
});

test("Parquet and Arrow are refused with advice that works", async () => {
  for (const format of ["parquet", "arrow"]) {
    const file = await new Response(await db.export("FROM range(3) r(n)", { format })).blob();
    await assert.rejects(run(file), { code: "UNSUPPORTED", message: /db\.stream/ });
    await db.register(`numbers.${format}`, file);
    async function* input() {
      for await (const { rows } of db.stream(`FROM 'numbers.${format}'`)) yield rows;
    }
    assert.deepEqual((await run(input(), { where: "n > 1" })).rows, [{ n: 2 }]);
  }
});
