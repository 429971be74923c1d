import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { DUCKDB_CLIENT, runInChromium } from "../hosts/chromium.mjs";
import { runInNode } from "../hosts/node.mjs";
import { DUCKDB_WASM_DIRECTORY, PACKAGE_DIRECTORY } from "../paths.mjs";
import { announce, median, megabytes, milliseconds, ratio, table } from "../report.mjs";

/** What a page downloads, by engine. */
const DOWNLOADS = {
  basalt: ["index.js", "worker.js", "basalt.wasm"].map((name) => join(PACKAGE_DIRECTORY, name)),
  "duckdb-wasm": [
    DUCKDB_CLIENT,
    ...["duckdb-browser-eh.worker.js", "duckdb-eh.wasm"].map((name) => join(DUCKDB_WASM_DIRECTORY, name)),
  ],
};

async function measureEngine(engine, repeats) {
  announce(`starting ${engine}`);
  const result = { chromiumMs: [], nodeMs: [], bytes: 0, gzipBytes: 0 };
  for (let run = 0; run < repeats; run++) {
    result.chromiumMs.push(await runInChromium("startup", { engine }));
    result.nodeMs.push(await runInNode("startup", { engine }));
  }
  for (const path of DOWNLOADS[engine]) {
    const content = await readFile(path);
    result.bytes += content.length;
    result.gzipBytes += gzipSync(content, { level: 9 }).length;
  }
  return result;
}

export async function measureStartup({ repeats, peer }) {
  const ours = await measureEngine("basalt", repeats);
  const theirs = peer ? await measureEngine("duckdb-wasm", repeats) : undefined;
  const row = (name, read, format) => {
    const other = theirs && read(theirs);
    return [name, format(other), format(read(ours)), ratio(other / read(ours))];
  };
  const rows = [
    row("Download, MB", ({ bytes }) => bytes, megabytes),
    row("Download, gzipped MB", ({ gzipBytes }) => gzipBytes, megabytes),
    row("Import to first answer in Chromium, ms", ({ chromiumMs }) => median(chromiumMs), milliseconds),
    row("Import to first answer in Node, ms", ({ nodeMs }) => median(nodeMs), milliseconds),
  ];
  const markdown = [
    "## Size and start",
    `Sizes count the scripts and the binary. Times are medians of ${repeats}, each in a new browser or process.`,
    table(["", "DuckDB-Wasm", "Basalt", "Ratio"], rows),
  ];
  return { data: { basalt: ours, "duckdb-wasm": theirs }, markdown };
}
