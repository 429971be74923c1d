import { join } from "node:path";
import { build } from "esbuild";
import { launch, launchWithProfile, serve } from "../../tests/support/browser.mjs";
import { DUCKDB_WASM_DIRECTORY, WORK_DIRECTORY } from "../paths.mjs";

export const DUCKDB_CLIENT = join(WORK_DIRECTORY, "duckdb-browser.mjs");

/** DuckDB's client imports `apache-arrow` by name, so a page needs it bundled, as an application would have it. */
export function bundleDuckdbClient() {
  const entryPoints = [join(DUCKDB_WASM_DIRECTORY, "duckdb-browser.mjs")];
  return build({ entryPoints, outfile: DUCKDB_CLIENT, bundle: true, minify: true, format: "esm", logLevel: "error" });
}

export async function chromiumVersion() {
  const browser = await launch();
  const version = browser.version();
  await browser.close();
  return version;
}

/**
 * Runs a job in an isolated page of a new browser. The paths in `settings.files` reach it as picked `File`s. Jobs that
 * are given one `site`, a profile's directory and a server, share its storage.
 */
export async function runInChromium(job, settings, site) {
  if (settings.engine === "duckdb-wasm") await bundleDuckdbClient();
  const browser = await (site ? launchWithProfile(site.profile) : launch());
  const server = site?.server ?? (await serve());
  try {
    const page = await browser.newPage();
    page.on("pageerror", (error) => console.error(error));
    await page.goto(server.url);
    await page.setContent('<input type="file" multiple>');
    const paths = (settings.files ?? []).map(({ source }) => source);
    await page.setInputFiles("input", paths);
    return JSON.parse(await page.evaluate(runInPage, { job, settings }));
  } finally {
    await browser.close();
    if (!site) await server.close();
  }
}

async function runInPage({ job, settings }) {
  const picked = document.querySelector("input").files;
  const files = settings.files?.map(({ table }, at) => ({ table, source: picked[at] }));
  const { runJob } = await import("/bench/jobs/index.mjs");
  return JSON.stringify(await runJob(job, { ...settings, files }));
}
