/** Runs one seed's tables and queries on Basalt and on DuckDB, and compares types and rows. */

import { randomAnalyticQuery } from "./analytics.mjs";
import { openDuckdb } from "./engines.mjs";
import { nestedWorkload } from "./nested.mjs";
import { randomQuery } from "./queries.mjs";
import { seeded } from "./random.mjs";
import { randomDataset } from "./tables.mjs";

const QUERIES_PER_SEED = 40;
const SPECIAL_FLOATS = { inf: "Infinity", "-inf": "-Infinity", nan: "NaN", "-nan": "NaN" };

function cellText(value, type) {
  if (value === null) return null;
  if (type === "DOUBLE") return SPECIAL_FLOATS[value] ?? String(Number(value));
  return String(value);
}

function lines({ types, rows }, ordered) {
  const texts = rows.map((row) => JSON.stringify(row.map((value, index) => cellText(value, types[index]))));
  return ordered ? texts : texts.sort();
}

function difference(ours, theirs, ordered) {
  if (ours.code) return `${ours.code}: ${ours.message}`;
  if (String(ours.types) !== String(theirs.types)) return `types ${ours.types} instead of ${theirs.types}`;
  const [actual, expected] = [lines(ours, ordered), lines(theirs, ordered)];
  const at = expected.findIndex((line, index) => line !== actual[index]);
  if (at < 0 && actual.length === expected.length) return undefined;
  const row = at < 0 ? expected.length : at;
  return `${actual.length} rows for ${expected.length}; row ${row + 1} is ${actual[row]} instead of ${expected[row]}`;
}

async function loadInto(engine, statements) {
  for (const sql of statements) {
    const { code, message } = await engine.run(sql);
    if (code) throw new Error(`${message}\n${sql}`);
  }
}

/** DuckDB has faults too. Where its answer changes with its optimizer, either one is accepted. */
async function secondOpinion(duckdb, sql) {
  await duckdb.run("PRAGMA disable_optimizer");
  const answer = await duckdb.run(sql);
  await duckdb.run("PRAGMA enable_optimizer");
  return answer;
}

function generalWorkload(random, write) {
  const dataset = randomDataset(random);
  const setUp = dataset.tables.flatMap((table) => table.setUp);
  return { setUp, extreme: dataset.extreme, nextQuery: () => write(random, dataset) };
}

/** Gives `{ setUp, compared, failures }`, where a failure is `{ seed, sql, problem }`. */
export async function compareSeed(seed, basalts) {
  const write = seed % 5 === 3 ? randomAnalyticQuery : randomQuery;
  const { setUp, extreme, nextQuery } = (seed % 5 === 4 ? nestedWorkload : generalWorkload)(seeded(seed), write);
  const duckdb = await openDuckdb();
  for (const engine of [duckdb, ...Object.values(basalts)]) await loadInto(engine, setUp);
  const outcome = { setUp, compared: 0, failures: [] };
  for (let count = 0; count < QUERIES_PER_SEED; count++) {
    const { sql, ordered } = nextQuery();
    const theirs = await duckdb.run(sql);
    if (!theirs.code) outcome.compared++;
    for (const [name, basalt] of Object.entries(basalts)) {
      const ours = await basalt.run(sql);
      // SQL does not say on which rows an expression is evaluated, so among extreme values only one side may overflow.
      const excused = extreme && (ours.code === "OVERFLOW" || ours.code === "CONVERSION");
      if (excused || (theirs.code && ours.code !== "INTERNAL")) continue;
      const problem = difference(ours, theirs, ordered);
      if (!problem) continue;
      const again = await secondOpinion(duckdb, sql);
      if (!again.code && !difference(ours, again, ordered)) continue;
      outcome.failures.push({ seed, sql, problem: `${name}: ${problem}` });
      break;
    }
  }
  duckdb.close();
  return outcome;
}

/** Basalt as users have it, and with threads and batches of a few rows. */
export async function openBasalts(open) {
  return { default: await open({ threads: 1 }), tiny: await open({ threads: 2, tiny: true }) };
}
