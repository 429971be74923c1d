/**
 * Compares Basalt with DuckDB on random tables and queries.
 *
 *   node tests/differential/run.mjs [--from SEED] [--seeds COUNT] [--native target/debug/sql-pipe] [--show COUNT]
 *
 * It prints the shortest failing queries, and writes the tables of their seeds to target/differential/SEED.sql.
 */

import { mkdirSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { compareSeed, openBasalts } from "./compare.mjs";
import { openNative, openPackage } from "./engines.mjs";

const text = (fallback) => ({ type: "string", default: fallback });
const { values } = parseArgs({ options: { from: text("0"), seeds: text("100"), native: text(""), show: text("15") } });
const open = (settings) => (values.native ? openNative(values.native, settings) : openPackage(settings));
const basalts = await openBasalts(open);

const folder = new URL("../../target/differential/", import.meta.url);
mkdirSync(folder, { recursive: true });
const failures = [];
let compared = 0;
for (let seed = Number(values.from); seed < Number(values.from) + Number(values.seeds); seed++) {
  const outcome = await compareSeed(seed, basalts);
  compared += outcome.compared;
  failures.push(...outcome.failures);
  if (outcome.failures.length > 0) writeFileSync(new URL(`${seed}.sql`, folder), `${outcome.setUp.join(";\n")};\n`);
}
for (const basalt of Object.values(basalts)) await basalt.close();

failures.sort((one, other) => one.sql.length - other.sql.length);
for (const { seed, sql, problem } of failures.slice(0, Number(values.show)))
  console.log(`seed ${seed}: ${sql}\n  ${problem}\n`);
console.log(`${compared} queries compared, ${failures.length} differ`);
process.exitCode = failures.length > 0 ? 1 : 0;
