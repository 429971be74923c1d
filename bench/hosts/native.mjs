import { spawnSync } from "node:child_process";
import { REPOSITORY } from "../paths.mjs";

/** Does the `queries` job with Basalt's native runner, which loads the tables that the queries name. */
export function runNatively({ directory, sets, threads, repeats }) {
  const profile = process.env.BASALT_PROFILE === "quick" ? "quick" : "release";
  const queries = sets.flat();
  const cargo = ["run", "--quiet", "--profile", profile, "--package", "basalt-bench", "--"];
  const runner = [directory, "--threads", threads, "--repeats", repeats, "--json", ...queries.map(({ sql }) => sql)];
  const { stdout, status, signal, error } = spawnSync("cargo", [...cargo, ...runner.map(String)], {
    cwd: REPOSITORY,
    stdio: ["ignore", "pipe", "inherit"],
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (status !== 0) throw error ?? new Error(`The native runner ended with ${signal ?? `code ${status}`}.`);
  const report = JSON.parse(stdout);
  return { ...report, queries: Object.fromEntries(queries.map(({ id }, at) => [id, report.queries[at]])) };
}
