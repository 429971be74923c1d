/** Feeds a long log to a pipeline, and meanwhile times statements by key and watches the memory. */

import { openEngine } from "../engines/index.mjs";
import { LOG_FILTERS, logWriter } from "./log-lines.mjs";
import { sleep, timed } from "./timing.mjs";

const KEYS = 100_000;

/** Without `bytesPerSecond`, the output is a table, and as fast as it can be. */
export async function run({ threads, bytes, bytesPerSecond }) {
  const { db } = await openEngine("basalt", { threads });
  await db.exec(
    `CREATE TABLE accounts (id INT PRIMARY KEY, n INT); INSERT INTO accounts SELECT i, 0 FROM range(${KEYS}) r(i)`,
  );
  const { totals, write } = logWriter(1);
  const blocks = Array.from({ length: 16 }, () => new TextEncoder().encode(write(4000)));
  const size = blocks.reduce((sum, block) => sum + block.length, 0);
  const rounds = Math.ceil(bytes / size);
  async function* input() {
    for (let round = 0; round < rounds; round++) yield* blocks;
  }
  let [taken, isRunning] = [0, true];
  const start = performance.now();
  const slowOutput = (rows) => {
    taken += rows.length;
    const ahead = start + (1000 * size * taken) / totals.errors / bytesPerSecond - performance.now();
    return ahead > 0 ? sleep(ahead) : undefined;
  };
  const pipeline = db.pipeline({
    input: input(),
    filters: bytesPerSecond ? [...LOG_FILTERS, { where: "response >= 500" }] : LOG_FILTERS,
    output: bytesPerSecond ? slowOutput : { table: "t" },
  });
  const done = pipeline.done.finally(() => {
    isRunning = false;
  });
  const [latencies, memory] = [[], []];
  for (let count = 0; isRunning; count++, await sleep(1)) {
    const sql = count % 2 ? "UPDATE accounts SET n = n + 1 WHERE id = ?" : "SELECT n FROM accounts WHERE id = ?";
    latencies.push((await timed(() => db.query(sql, [(count * 7919) % KEYS]))).ms);
    if (count % 20 === 0) memory.push(await db.status());
  }
  const [{ rows }, ms] = [await done, performance.now() - start];
  const stalledMs = pipeline.metrics()[0].stalledMs;
  await db.close();
  latencies.sort((one, other) => one - other);
  return {
    ms,
    stalledMs,
    bytes: rounds * size,
    isRight: rows === rounds * (bytesPerSecond ? totals.errors : totals.lines),
    statements: latencies.length,
    percentiles: [0.5, 0.99, 1].map((share) => latencies[Math.ceil(share * latencies.length) - 1]),
    heapBytes: [0.25, 1].map((share) => memory[Math.ceil(share * memory.length) - 1].heapBytes),
  };
}
