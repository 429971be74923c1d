import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { equalsComputed, equalsPublished, findDifference } from "../answers.mjs";
import { runInNode } from "../hosts/node.mjs";
import { announce } from "../report.mjs";

/** The columns that a query sorts by, for the queries where they need not be unique. */
const SORT_COLUMNS = { 3: [1, 2], 10: [2], 11: [1], 18: [4, 3] };

/** Native DuckDB's answers, by query id. They are kept beside the data, so that checking does not slow later runs. */
async function referenceAnswers({ directory, schema, files, sets }) {
  const folder = join(directory, "reference");
  const pathOf = ({ sql }) => join(folder, `${createHash("sha256").update(sql).digest("hex")}.json`);
  const missing = sets.flat().filter((query) => !existsSync(pathOf(query)));
  if (missing.length > 0) {
    announce(`asking native DuckDB for ${missing.length} reference answers`);
    await mkdir(folder, { recursive: true });
    const settings = { engine: "duckdb-native", schema, files, sets: [missing], repeats: 0 };
    const { queries } = await runInNode("queries", settings);
    for (const query of missing) {
      const { answers, error } = queries[query.id];
      if (error) throw new Error(`DuckDB could not answer ${query.id}: ${error}`);
      await writeFile(pathOf(query), answers[0]);
    }
  }
  const answers = new Map();
  for (const query of sets.flat()) answers.set(query.id, JSON.parse(await readFile(pathOf(query), "utf8")));
  return answers;
}

function differenceFromPublished(number, rows, published) {
  if (number !== 11) return findDifference(rows, published, equalsPublished, SORT_COLUMNS[number]);
  // The tpchgen crate's copy of this answer has lost the last digits of its keys, so only DuckDB vouches for those.
  const withoutKeys = (all) => all.map((row) => row.slice(1));
  return findDifference(withoutKeys(rows), withoutKeys(published), equalsPublished);
}

/** Gives a function that says what is wrong with a query's rows, if anything is. */
export async function createChecker(workload) {
  const reference = await referenceAnswers(workload);
  return ({ id, number, published }, rows) => {
    const fromDuckdb = findDifference(rows, reference.get(id), equalsComputed, SORT_COLUMNS[number]);
    if (fromDuckdb) return `differs from native DuckDB: ${fromDuckdb}`;
    const fromPublished = published && differenceFromPublished(number, rows, published);
    return fromPublished && `differs from the published answer: ${fromPublished}`;
  };
}
