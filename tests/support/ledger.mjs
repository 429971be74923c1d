/**
 * A workload in which a lost, partial or repeated commit shows. Each commit adds the three rows of one entry to a table
 * without keys, which would take a repeat, and most also count it in a table with one.
 */

export const LEDGER = `
  CREATE TABLE entries (writer INT, entry INT, part INT, counted BOOLEAN, filler TEXT);
  CREATE TABLE total (id INT PRIMARY KEY, n INT);
  INSERT INTO total VALUES (1, 0)`;

const INSERT = "INSERT INTO entries SELECT ?, ?, i, ?, repeat('x' || ?, ?) FROM range(3) r(i)";
const COUNT = "UPDATE total SET n = n + 1 WHERE id = 1";

/** Commits one entry: by a statement, a transaction or a load, in turn. */
export function enter(db, writer, entry, fillerLength = 10) {
  const values = (counted) => [writer, entry, counted, entry, fillerLength];
  if (entry % 3 === 0) return db.query(INSERT, values(false));
  if (entry % 3 === 1) {
    return db.transaction(async (tx) => {
      await tx.query(INSERT, values(true));
      await tx.query(COUNT);
    });
  }
  return db.load(
    "entries",
    [0, 1, 2].map((part) => ({ writer, entry, part, counted: false, filler: "loaded" })),
  );
}

/**
 * What is wrong with the ledger, if anything. `outcomes` has for each writer a list, by entry: "done" must be there,
 * "unknown" may be, and any other outcome, or none, must not.
 */
export async function audit(db, outcomes) {
  const sql = "SELECT writer, entry, count(*) AS parts, max(counted) AS counted FROM entries GROUP BY writer, entry";
  const [{ rows }, total] = await db.exec(`${sql}; SELECT n FROM total`);
  const faults = [];
  const present = new Set(rows.map(({ writer, entry }) => `${writer}/${entry}`));
  for (const { writer, entry, parts } of rows) {
    const outcome = outcomes[writer]?.[entry];
    if (parts !== 3) faults.push(`${writer}/${entry} has ${parts} rows`);
    if (outcome !== "done" && outcome !== "unknown") faults.push(`${writer}/${entry} is there after ${outcome}`);
  }
  for (const [writer, list] of outcomes.entries()) {
    for (const [entry, outcome] of list.entries()) {
      if (outcome === "done" && !present.has(`${writer}/${entry}`)) faults.push(`${writer}/${entry} is lost`);
    }
  }
  const counted = rows.filter((row) => row.counted).length;
  if (total.rows[0].n !== counted) faults.push(`${total.rows[0].n} were counted, and ${counted} are there`);
  return faults;
}
