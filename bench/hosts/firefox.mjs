import { evaluateInFirefox } from "../../tests/support/firefox.mjs";
import { bundleDuckdbClient } from "./chromium.mjs";

/** Runs a job that reads no files, in an isolated page of a new Firefox. */
export async function runInFirefox(job, settings) {
  if (settings.engine === "duckdb-wasm") await bundleDuckdbClient();
  const run = async ([job, settings]) => (await import("/bench/jobs/index.mjs")).runJob(job, settings);
  return evaluateInFirefox(run, [job, settings]);
}
