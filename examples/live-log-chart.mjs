// Follows a web server's log as it is written, and keeps a chart of requests per second current.
// Run: node examples/live-log-chart.mjs [seconds]

import { appendFile, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Database } from "basaltdb";

const folder = await mkdtemp(join(tmpdir(), "basalt-"));
const path = join(folder, "access.log");
const db = await Database.open();

const pipeline = db.pipeline({
  input: { path, follow: true },
  filters: [
    { grok: "%{COMBINEDAPACHELOG}" },
    { date: { field: "timestamp", formats: "%d/%b/%Y:%H:%M:%S %z", target: "ts" } },
    { select: "ts, clientip, request, response, bytes" },
  ],
  output: { table: "requests" },
});
await pipeline.ready;

const chart = "SELECT ts, count(*) AS requests, count(*) FILTER (response >= 500) AS errors FROM requests SAMPLE BY 1s";
await db.live(chart, [], ({ rows }) => {
  console.clear();
  for (const { ts, requests, errors } of rows.slice(-20)) {
    const counts = `${String(requests).padStart(5)} requests ${String(errors).padStart(3)} errors`;
    console.log(ts.toISOString().slice(11, 19), counts, "█".repeat(Math.ceil(requests / 10)));
  }
});

// This stands in for the web server.
for (const end = Date.now() + 1000 * (process.argv[2] ?? 10); Date.now() < end; await setTimeout(50)) {
  const [, day, month, year, time] = new Date().toUTCString().split(" ");
  const line = () => {
    const status = Math.random() < 0.05 ? 503 : 200;
    return `192.0.2.7 - - [${day}/${month}/${year}:${time} +0000] "GET /cart HTTP/1.1" ${status} 512 "-" "curl/8.5"\n`;
  };
  await appendFile(path, Array.from({ length: 15 + 10 * Math.sin(Date.now() / 900) }, line).join(""));
}

await pipeline.stop();
console.table(pipeline.metrics(), ["station", "in", "out", "failed"]);
await db.close();
await rm(folder, { recursive: true });
