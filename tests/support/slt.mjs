/** Reads and checks the records of the files in tests/sql. */

import assert from "node:assert/strict";

/** Records are separated by blank lines. Each has a header, SQL, and perhaps `----` and its expected lines. */
export function parseRecords(text) {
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

export async function check(db, { header, sql, expected }) {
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
