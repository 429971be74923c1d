// Starts a cluster, runs the test files of this folder (or those named) one at a time, and stops it.
// With --serve PORT it runs no tests, and keeps the cluster until it is interrupted.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { startCluster } from "./cluster.mjs";

/** Leaves the cluster with one worker. */
const LAST = "lost-worker.test.mjs";

const { values, positionals } = parseArgs({ options: { serve: { type: "string" } }, allowPositionals: true });
const { url, folder, workers } = await startCluster({ port: values.serve });
console.log(`Trino is at ${url}, with its logs and tables in ${folder}`);

if (!values.serve) {
  const names = readdirSync(new URL(".", import.meta.url)).filter((name) => name.endsWith(".test.mjs"));
  names.sort((a, b) => (a === LAST) - (b === LAST));
  const files = positionals.length ? positionals : names.map((name) => fileURLToPath(new URL(name, import.meta.url)));
  const env = { ...process.env, BASALT_TRINO_URL: url, BASALT_TRINO_WORKER: workers[0] };
  let failed = false;
  for (const file of files) {
    const [code] = await once(spawn(process.execPath, ["--test", file], { env, stdio: "inherit" }), "exit");
    failed ||= code !== 0;
  }
  process.exit(failed ? 1 : 0);
}
