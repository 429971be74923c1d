/** Random tables. Values come from small pools, so that joins match and groups repeat. */

const nines = (digits) => "9".repeat(digits);
const signed = (bits) => [-(2n ** (bits - 1n)) + 1n, 2n ** (bits - 1n) - 1n];

/** Each type with its kind, within which types mix freely, and its extreme values. */
const TYPES = [
  ["TINYINT", "integer", signed(8n)],
  ["SMALLINT", "integer", [...signed(16n), 255, 256]],
  ["INTEGER", "integer", [...signed(32n), 65535, 65536]],
  ["INTEGER", "integer", [2147483646, 2147483647]],
  ["BIGINT", "integer", [...signed(64n), 4294967295, 4294967296]],
  ["BIGINT", "integer", [9007199254740993n, 9007199254740992n]],
  ["HUGEINT", "integer", [`${nines(30)}`, `-${nines(30)}`, 2n ** 64n]],
  ["DECIMAL(9,2)", "decimal", [`${nines(7)}.99`, `-${nines(7)}.99`, "0.01"]],
  ["DECIMAL(18,4)", "decimal", [`${nines(14)}.9999`, `-${nines(14)}.9999`, "-0.0001"]],
  ["DECIMAL(30,2)", "decimal", [`${nines(28)}.99`, `-${nines(20)}.5`]],
  ["DOUBLE", "double", ["nan", "inf", "-inf", "-0.0"]],
  ["VARCHAR", "text", ["", " ", "żółw", "a%_", "\u{1F600}", "a".repeat(300)]],
  ["VARCHAR", "text", ["a long text that starts alike, 1", "a long text that starts alike, 2"]],
  ["BOOLEAN", "boolean", [true]],
  ["DATE", "date", ["1000-01-01", "9000-12-31", "1969-12-31"]],
  ["TIMESTAMP", "timestamp", ["1000-01-01 00:00:00", "1969-12-31 23:59:59.999999"]],
];

const WORDS = ["a", "ab", "abc", "b", "B", "ba", "cab", "abcdefgh", "abcdefghi", "abcdefghijklmnopq", "z", "zz"];
const dayAfter = (days) => new Date(Date.UTC(2024, 0, 29 + days)).toISOString().slice(0, 10);

/** The ordinary value of a kind that is number `rank` in its order. Floats are quarters, so their sums are exact. */
export function ordinaryValue(kind, rank) {
  switch (kind) {
    case "integer":
      return String(rank - 2);
    case "decimal":
    case "double":
      return ((rank - 4) / 4).toFixed(2);
    case "text":
      return WORDS[rank] ?? `w${rank}`;
    case "boolean":
      return String(rank % 2 === 1);
    case "date":
      return dayAfter(rank * 16);
    default:
      return `${dayAfter(rank * 8)} ${rank % 3 === 0 ? "00:00:00" : "12:30:45.5"}`;
  }
}

function columnValues(random, [type, kind, extremes], rows, extreme) {
  const widest = type === "TINYINT" ? 10 : Math.max(rows, 3);
  const span = random.pick([1, 3, 8, 8, widest]);
  const nulls = random.pick([0, 0, 0, 0.1, 0.3, 0.3, 0.9]);
  const outliers = extreme ? random.pick([0, 0.1, 0.5]) : 0;
  const sorted = random.chance(0.3);
  return Array.from({ length: rows }, (_, row) => {
    if (random.chance(nulls)) return "NULL";
    if (random.chance(outliers)) return `'${random.pick(extremes)}'`;
    return `'${ordinaryValue(kind, sorted ? Math.floor((row * span) / rows) : random.below(span))}'`;
  });
}

function randomTable(random, name, mostRows, extreme) {
  const rows = random.chance(0.15) ? random.below(2) : Math.ceil(mostRows / (1 + random.below(3)));
  const types = [TYPES[2], ...random.several(3, 6, () => random.pick(TYPES))];
  const columns = types.map(([type, kind], index) => ({ name: `c${index}`, type, kind }));
  const values = types.map((type) => columnValues(random, type, rows, extreme));
  const tuples = Array.from({ length: rows }, (_, row) => `(${values.map((column) => column[row]).join(", ")})`);
  const definitions = columns.map((column) => `${column.name} ${column.type}`);
  const setUp = [`CREATE OR REPLACE TABLE ${name} (${definitions.join(", ")})`];
  while (tuples.length > 0) {
    setUp.push(`INSERT INTO ${name} VALUES ${tuples.splice(0, 1 + random.below(2 * rows)).join(", ")}`);
  }
  return { name, columns, setUp };
}

/** `scans` is how many tables one query may read while their product stays small. */
export function randomDataset(random) {
  const [mostRows, scans] = random.pick([
    [6, 5],
    [10, 4],
    [10, 4],
    [24, 3],
    [150, 2],
    [1000, 1],
  ]);
  const extreme = random.chance(0.4);
  return { extreme, scans, tables: ["r", "s", "t"].map((name) => randomTable(random, name, mostRows, extreme)) };
}
