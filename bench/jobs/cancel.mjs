/** Aborts Basalt's queries at points spread over their whole run, so that every phase of an operator is hit. */

import { openEngine } from "../engines/index.mjs";
import { sleep, timed } from "./timing.mjs";

const ABORT_AT = [0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95];
/** The span over which a query that would never finish is aborted. */
const ENDLESS_SPAN_MS = 500;

export async function run({ threads, setup, workloads }) {
  const { db } = await openEngine("basalt", { threads });
  await db.exec(setup);
  const results = [];
  for (const { name, sql, endless } of workloads) {
    const fullMs = endless ? undefined : await warmDuration(db, sql);
    const aborts = [];
    for (const fraction of ABORT_AT) aborts.push(await abortAfter(db, sql, fraction * (fullMs ?? ENDLESS_SPAN_MS)));
    results.push({ name, threads, fullMs, aborts: aborts.filter(Boolean) });
  }
  await db.close();
  return results;
}

async function warmDuration(db, sql) {
  await db.query(sql);
  return (await timed(() => db.query(sql))).ms;
}

/** Gives nothing if the query finished first. */
async function abortAfter(db, sql, delayMs) {
  const controller = new AbortController();
  const failure = db.query(sql, [], { signal: controller.signal }).then(
    () => undefined,
    (error) => error,
  );
  await sleep(delayMs);
  const start = performance.now();
  controller.abort();
  const error = await failure;
  const rejectedMs = performance.now() - start;
  if (!error) return undefined;
  if (error.code !== "CANCELLED") throw error;
  while ((await db.status()).tasks > 0);
  await db.query("SELECT 1");
  return { delayMs, rejectedMs, idleMs: performance.now() - start };
}
