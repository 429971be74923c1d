import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "../paths.mjs";
import { announce } from "../report.mjs";
import { drawParameters, substitute } from "./parameters.mjs";

const QUERY_COUNT = 22;

/** The folder of CSV files, queries and answers for `scale`, generated on first use. */
function ensureData(scale) {
  const directory = join(REPOSITORY, `target/tpch/sf${scale}`);
  if (!existsSync(join(directory, "schema.sql"))) {
    announce(`generating TPC-H at scale factor ${scale}`);
    const command = [
      "run",
      "--quiet",
      "--profile",
      "quick",
      "--package",
      "basalt-tpch",
      "--",
      String(scale),
      directory,
    ];
    execFileSync("cargo", command, { cwd: REPOSITORY, stdio: ["ignore", "ignore", "inherit"] });
  }
  return directory;
}

function parsePublished(text) {
  const [_header, ...lines] = text.trim().split("\n");
  return lines.map((line) => line.split("|").map((cell) => cell.trim()));
}

/** `sets[0]` has the specification's validation parameters, and the other sets have seeded ones. */
export function prepareWorkload(scale, { queries, sets: otherSets, seed }) {
  const directory = ensureData(scale);
  const read = (folder, number, extension) =>
    readFileSync(join(directory, folder, `q${String(number).padStart(2, "0")}.${extension}`), "utf8");
  const standard = queries
    .filter((number) => number <= QUERY_COUNT)
    .map((number) => ({
      id: `Q${number}`,
      number,
      sql: read("queries", number, "sql"),
      published: scale === 1 ? parsePublished(read("answers", number, "txt")) : undefined,
    }));
  const others = Array.from({ length: otherSets }, (_, set) => {
    const values = drawParameters(seed + set);
    return queries.map((number) => ({
      id: `Q${number}-seed${seed + set}`,
      number,
      sql: substitute(read("templates", number, "sql"), values[number]),
    }));
  });

  const schema = readFileSync(join(directory, "schema.sql"), "utf8");
  const files = Array.from(schema.matchAll(/CREATE TABLE (\w+)/g), ([, table]) => table)
    .filter((table) => standard.some(({ sql }) => new RegExp(`\\b${table}\\b`).test(sql)))
    .map((table) => ({ table, source: join(directory, `${table}.csv`) }));
  return { directory, schema, files, sets: [standard, ...others] };
}
