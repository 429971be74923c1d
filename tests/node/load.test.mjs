import assert from "node:assert/strict";
import { createReadStream } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { PreciseDate } from "../../pkg/dist/index.js";
import { serve } from "../support/browser.mjs";
import { arrays, csv, leftovers, NOTHING_LEFT, open, scalar } from "../support/database.mjs";

const encode = (text) => new TextEncoder().encode(text);

/** A source without an end, which records how much was read and whether it was closed. */
function endlessSource(start) {
  const source = { bytes: 0, cancelled: false };
  const lines = encode("1,2\n".repeat(50_000));
  source.stream = new ReadableStream({
    start: (controller) => controller.enqueue(encode(start)),
    pull(controller) {
      source.bytes += lines.length;
      controller.enqueue(lines);
    },
    cancel() {
      source.cancelled = true;
    },
  });
  return source;
}

test("every kind of source gives the same table", async (context) => {
  const db = await open(context);
  const text = 'city,fare\nTromsø,12.5\n"Lima, Peru",7\n';
  const root = await mkdtemp(join(tmpdir(), "basalt-load-"));
  const path = join(root, "trips.csv");
  await writeFile(path, text);
  const server = await serve({ root });
  context.after(() => Promise.all([server.close(), rm(root, { recursive: true })]));
  async function* byteByByte() {
    for (const byte of encode(text)) yield Uint8Array.of(byte);
  }
  const bytes = encode(text);
  const sources = [
    ...[path, pathToFileURL(path), createReadStream(path), new URL("trips.csv", server.url)],
    ...[csv(text), new File([text], "trips.csv"), new Response(text), csv(text).stream(), byteByByte()],
    ...[bytes, bytes.buffer, Buffer.from(text)],
  ];
  for (const source of sources) {
    const { rows, fields, rejected, dialect } = await db.load("trips", source, { ifExists: "replace" });
    assert.deepEqual([rows, rejected, fields.map(({ name }) => name)], [2, [], ["city", "fare"]]);
    assert.deepEqual(dialect, { delimiter: ",", quote: '"', header: true, skip: 0 });
    assert.deepEqual((await arrays(db, "SELECT * FROM trips")).flat(), ["Tromsø", 12.5, "Lima, Peru", 7]);
  }
  assert.deepEqual(bytes, encode(text));
  await assert.rejects(db.load("t", new URL("missing.csv", server.url)), { code: "IO", message: /404/ });
  await assert.rejects(db.load("t", join(root, "missing.csv")), { code: "IO", message: /missing\.csv/ });
  await assert.rejects(db.load("t", text), { code: "INVALID_ARGUMENT", message: /new Blob/ });
});

test("options say how to read the file, and what to do with an existing table", async (context) => {
  const db = await open(context);
  const options = { delimiter: "|", quote: "'", header: false, nullText: "-", names: ["a", "b"] };
  await db.load("t", csv("1|'x|y'\n-|z\n"), { ...options, types: { a: "DECIMAL(4,1)" } });
  await db.load("t", csv("a,b\n2.5,w\n"));
  await assert.rejects(db.load("t", csv("a,b\n"), { ifExists: "error" }), { code: "ALREADY_EXISTS" });
  const rows = await arrays(db, "SELECT a, b FROM t", [], { decimal: "string" });
  assert.deepEqual(rows.flat(), ["1.0", "x|y", null, "z", "2.5", "w"]);
  await assert.rejects(db.load("u", csv("a\n"), { delimiter: "||" }), { code: "INVALID_ARGUMENT" });
});

test("notes name what was left out or left as text, and options settle it", async (context) => {
  const db = await open(context);
  const text = 'Report\n\nday;amount;size\n01/02/2024;1.250;"5\n;;\n';
  const unsure = await db.load("t", csv(text), { quote: "" });
  assert.deepEqual(unsure.dialect, { delimiter: ";", quote: "", header: true, skip: 2 });
  assert.match(unsure.notes.join("|"), /skip.*\|.*keepBlankRows.*\|.*dateOrder.*\|.*decimalMark/);
  const options = { ...unsure.dialect, keepBlankRows: true, dateOrder: "DMY", decimalMark: "," };
  assert.deepEqual((await db.load("u", csv(text), options)).notes, []);
  const rows = await arrays(db, "SELECT * FROM u", [], { date: "string" });
  assert.deepEqual(rows.flat(), ["2024-02-01", 1250, '"5', null, null, null]);
});

test("text in another encoding is refused until that is named", async (context) => {
  const db = await open(context);
  const bytes = Buffer.from("city\nTromsø\n", "latin1");
  await assert.rejects(db.load("t", bytes), { code: "INVALID_FILE", message: /line 2.*encoding/ });
  await assert.rejects(db.load("t", bytes, { encoding: "runes" }), { code: "INVALID_ARGUMENT" });
  await db.load("t", bytes, { encoding: "windows-1252" });
  assert.equal(await scalar(db, "SELECT city FROM t"), "Tromsø");
});

test("types come from the whole file, and no line is taken for a preamble", async (context) => {
  const db = await open(context);
  await db.load("late", csv(`qty\n${"2\n".repeat(30_000)}0.25\n`).stream());
  assert.equal(await scalar(db, "SELECT sum(qty) FROM late"), 60_000.25);
  await db.load("notes", csv("note\nred\ngreen\nsalt;pepper\n"));
  assert.deepEqual(await arrays(db, "SELECT note FROM notes"), [["red"], ["green"], ["salt;pepper"]]);
  await db.load("zips", csv("zip\n00501\n10001\n"));
  assert.deepEqual(await arrays(db, "SELECT zip FROM zips"), [["00501"], ["10001"]]);
});

test("empty input loads no rows", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (a INT)");
  for (const text of ["", "a\n"]) assert.equal((await db.load("t", csv(text))).rows, 0);
  assert.equal(await scalar(db, "SELECT count(*) FROM t"), 0);
});

test("a bad line is named, nothing is loaded, and the source is closed", async (context) => {
  const db = await open(context, { threads: 2 });
  await db.exec("CREATE TABLE t (a INT, b INT)");
  const source = endlessSource("a,b\n1,2\n3,four\n");
  await assert.rejects(db.load("t", source.stream), { message: /line 3.*"b"/ });
  assert.equal(await scalar(db, "SELECT count(*) FROM t"), 0);
  assert.ok(source.cancelled);
});

test("a source that breaks off loads nothing", async (context) => {
  const db = await open(context);
  async function* broken() {
    yield encode("a\n".repeat(3_000_000));
    throw new Error("unplugged");
  }
  await assert.rejects(db.load("t", broken()), { code: "IO", message: /unplugged/ });
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

for (const threads of [1, 2]) {
  test(`a load reads only a little ahead, lets queries by, and can be cancelled, on ${threads} threads`, async (context) => {
    const db = await open(context, { threads });
    const source = endlessSource("a,b\n");
    const controller = new AbortController();
    let furthestAhead = 0;
    function onProgress({ bytes }) {
      furthestAhead = Math.max(furthestAhead, source.bytes - bytes);
      if (bytes > 60e6) db.query("SELECT 1").then(() => controller.abort());
    }
    await assert.rejects(db.load("t", source.stream, { signal: controller.signal, onProgress }), { code: "CANCELLED" });
    assert.ok(furthestAhead < 40e6 && source.cancelled, `${furthestAhead} bytes ahead`);
    assert.deepEqual(await leftovers(db), NOTHING_LEFT);
  });
}

test("JavaScript values are never rounded or cut to fit a column", async (context) => {
  const db = await open(context);
  const misfits = [
    ["BIGINT", 1.5],
    ["INT", "1.5"],
    ["DECIMAL(9,2)", 1.005],
    ["DECIMAL(9,2)", "1.005"],
    ["BOOLEAN", 2],
    ["DATE", new Date("2024-01-01T23:00:00Z")],
    ["TIMESTAMP", new PreciseDate(0, 1)],
    ["INT[]", [1.5]],
    ["BIGINT[]", [1n, 1.5]],
    ["STRUCT(a INT)", { a: 1.5 }],
  ];
  for (const [type, c] of misfits) {
    await db.exec(`CREATE OR REPLACE TABLE t (c ${type})`);
    await assert.rejects(db.load("t", [{ c }]), { code: "CONVERSION", message: /column "c"/ }, type);
  }
  await db.exec("CREATE OR REPLACE TABLE t (c DECIMAL(9,2))");
  await assert.rejects(db.load("t", { c: [1n, 1.005] }), { code: "CONVERSION" });
  for (const c of [[19.99, null], [2n, "0.30", 0.07], new Float32Array([0.1])]) await db.load("t", { c });
  assert.deepEqual((await arrays(db, "FROM t")).flat(), [19.99, null, 2, 0.3, 0.07, 0.1]);

  await db.load("times", [{ at: new Date(0) }, { at: new PreciseDate(0, 1) }]);
  assert.deepEqual(await arrays(db, "SELECT epoch_ns(at) FROM times"), [[0], [1]]);
});

test("text inside arrays and objects is loaded unchanged", async (context) => {
  const db = await open(context);
  await db.exec("CREATE TABLE t (words VARCHAR[], note STRUCT(text VARCHAR))");
  const text = 'a\tb\n\u0001 "c" \\n';
  await db.load("t", [{ words: [text, null], note: { text } }, { words: null }]);
  await db.load("t", [{ words: JSON.stringify([text]) }]);
  assert.deepEqual(await arrays(db, "FROM t"), [
    [[text, null], { text }],
    [null, null],
    [[text], null],
  ]);
});
