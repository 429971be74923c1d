/** Ways for SQL to nest or chain `depth` times. Each is a query whose first value is 1. */

const times = (depth, make, separator) => Array.from({ length: depth }, (_, at) => make(at)).join(separator);
const wrap = (depth, open, core, close) => open.repeat(depth) + core + close.repeat(depth);
const ONE = "FROM range(1, 2) r(i)";

export const NESTINGS = {
  parentheses: (depth) => `SELECT ${wrap(depth, "(", "i", ")")} ${ONE}`,
  functions: (depth) => `SELECT ${wrap(depth, "abs(", "i", ")")} ${ONE}`,
  cases: (depth) => `SELECT ${wrap(depth, "CASE WHEN i > 0 THEN ", "i", " END")} ${ONE}`,
  negations: (depth) => `SELECT i ${ONE} WHERE ${"NOT NOT ".repeat(depth)} i = 1`,
  sums: (depth) => `SELECT i${" + i - i".repeat(depth)} ${ONE}`,
  casts: (depth) => `SELECT i${"::INT::BIGINT".repeat(depth)} ${ONE}`,
  ors: (depth) => `SELECT i ${ONE} WHERE ${times(depth, (at) => `i + ${at} = 1`, " OR ")}`,
  unions: (depth) => times(depth, () => "SELECT 1", " UNION "),
  tables: (depth) => wrap(depth, "SELECT DISTINCT * FROM (", `SELECT i ${ONE}`, ") t"),
  scalars: (depth) => wrap(depth, "SELECT (", `SELECT i ${ONE}`, ")"),
  joins: (depth) => `SELECT i ${ONE} ${times(depth, (at) => `LEFT JOIN range(2) r${at}(i) USING (i)`, " ")}`,
  withs: (depth) =>
    `WITH w0 AS (SELECT i ${ONE}), ${times(depth, (at) => `w${at + 1} AS (SELECT max(i) AS i FROM w${at})`, ", ")}
     SELECT * FROM w${depth}`,
};

/** Tries ever deeper queries, and describes each that neither gives its answer nor is refused as too deep. */
export async function nestingFaults(db) {
  const faults = [];
  for (const [name, make] of Object.entries(NESTINGS)) {
    for (let depth = 5; depth < 100_000; depth = Math.ceil(depth * (depth < 2000 ? 1.3 : 8))) {
      const outcome = await db.query(make(depth)).then(
        (result) => result.column(0)[0],
        (error) => (error.code === "LIMIT_EXCEEDED" && depth > 10 ? 1 : `${error.code}: ${error.message}`),
      );
      if (outcome !== 1) faults.push(`${name} at depth ${depth}: ${outcome}`);
      if (String(outcome).startsWith("WORKER_DIED")) return faults;
    }
  }
  return faults;
}
