/** Replays tests/sql on the WebAssembly build, which is 32-bit and has its own SIMD. `BASALT_SQL` picks files by path. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { open } from "../support/database.mjs";

const ROOT = new URL("../sql/", import.meta.url);
const CONFIGURATIONS = [{ threads: 1 }, { worker: false, tuning: "tiny" }, { threads: 2, tuning: "tiny" }];

/** Records are separated by blank lines. Each has a header, SQL, and perhaps `----` and its expected lines. */
function parseRecords(text) {
  const blocks = text.split(/\n{2,}/).map((block) => block.replace(/^((#|skipif reopened).*(\n|$))+/, "").trimEnd());
  // The package gives a database one connection, so a record for another is left to the native runs.
  return blocks
    .filter((block) => block && !block.startsWith("connection "))
    .map((block) => {
      const [header, ...lines] = block.split("\n");
      const divider = lines.includes("----") ? lines.indexOf("----") : lines.length;
      return { header, sql: lines.slice(0, divider).join("\n"), expected: lines.slice(divider + 1) };
    });
}

const normalize = (line) =>
  line
    .trim()
    .split(/[ \t]+/)
    .join(" ");
const cell = (text) => (text === "" ? "(empty)" : (text ?? "NULL"));

function compareRows(one, other) {
  const at = one.findIndex((text, index) => text !== other[index]);
  return at < 0 ? 0 : Buffer.compare(Buffer.from(one[at]), Buffer.from(other[at]));
}

async function check(db, { header, sql, expected }) {
  const [kind, expectation, ...rest] = header.split(/\s+/);
  assert.match(kind, /^(statement|query)$/);
  const call = db.query(sql, [], { rowMode: "array", asText: true });
  if (expectation === "error") {
    const pattern = new RegExp(rest.join(" "));
    return assert.rejects(call, (error) => pattern.test(`${error.code}: ${error.message}`) || assert.fail(error));
  }
  const result = await call;
  if (expectation === "count") assert.equal(result.affectedRows, Number(rest[0]));
  if (kind !== "query") return;
  const rows = result.rows.map((row) => row.map(cell));
  if (rest[0] === "rowsort") rows.sort(compareRows);
  const lines = rows.flatMap((row) => row.join(" ").replace(/\n$/, "").split("\n"));
  assert.deepEqual(lines.map(normalize), expected.map(normalize));
}

const isWanted = (path) => path.endsWith(".slt") && path.includes(process.env.BASALT_SQL ?? "");

for (const path of readdirSync(ROOT, { recursive: true }).filter(isWanted).sort()) {
  test(path, async (context) => {
    const records = parseRecords(readFileSync(new URL(path, ROOT), "utf8"));
    const failures = [];
    for (const options of CONFIGURATIONS) {
      const db = await open(context, options);
      for (const record of records) {
        await check(db, record).catch(({ message }) =>
          failures.push(`${JSON.stringify(options)} ${record.sql}\n${message}`),
        );
      }
    }
    assert.equal(failures.length, 0, failures.join("\n\n"));
  });
}
