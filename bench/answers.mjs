/** Compares answers. A cell is null, a number for a float, or exact text for every other type. */

/** Sums of floats depend on the order of their terms. */
const FLOAT_TOLERANCE = 1e-10;
const DECIMAL = /^-?\d+(\.\d+)?$/;

/** Midnight is written as a date, since engines differ on whether a truncated time is one. */
export function timeCell(time) {
  return new Date(time).toISOString().replace("T00:00:00.000Z", "");
}

function withoutTrailingZeros(cell) {
  return typeof cell === "string" && DECIMAL.test(cell) && cell.includes(".") ? cell.replace(/\.?0*$/, "") : cell;
}

/** Floats agree to rounding, and everything else exactly. */
export function equalsComputed(actual, expected) {
  if (typeof expected !== "number" || actual === null) {
    return withoutTrailingZeros(actual) === withoutTrailingZeros(expected);
  }
  return Math.abs(Number(actual) - expected) <= FLOAT_TOLERANCE * Math.abs(expected);
}

/** Published answers are padded text, with numbers rounded to the digits shown. */
export function equalsPublished(actual, expected) {
  if (actual === null) return false;
  if (!DECIMAL.test(expected) || !expected.includes(".")) return String(actual).trim() === expected;
  const halfUnit = 0.5 * 10 ** -expected.split(".")[1].length;
  // The published averages were computed with few digits: Q17's is off by a ten-millionth of itself.
  const slack = (typeof actual === "number" ? 2e-7 : 1e-15) * Math.abs(expected);
  return Math.abs(Number(actual) - Number(expected)) <= halfUnit + slack;
}

/** SQL leaves the order of rows with equal sort keys open, so those get an order here. */
function settleTies(rows, sortColumns) {
  if (!sortColumns) return rows;
  const text = (cells) => JSON.stringify(cells.map(withoutTrailingZeros));
  let run = 0;
  let previous;
  const numbered = rows.map((row) => {
    const key = text(sortColumns.map((column) => row[column]));
    if (key !== previous) run++;
    previous = key;
    return { row, run, text: text(row) };
  });
  return numbered.sort((a, b) => a.run - b.run || a.text.localeCompare(b.text)).map(({ row }) => row);
}

/** Describes the first difference, if there is one. `sortColumns` is given where the sort keys can tie. */
export function findDifference(actualRows, expectedRows, equals, sortColumns) {
  if (actualRows.length !== expectedRows.length) return `${actualRows.length} rows instead of ${expectedRows.length}`;
  const actual = settleTies(actualRows, sortColumns);
  const expected = settleTies(expectedRows, sortColumns);
  const same = (row, wanted) => row.length === wanted.length && row.every((cell, at) => equals(cell, wanted[at]));
  const at = actual.findIndex((row, index) => !same(row, expected[index]));
  if (at < 0) return undefined;
  return `row ${at + 1} is ${JSON.stringify(actual[at])} instead of ${JSON.stringify(expected[at])}`;
}
