/** Helpers for tests of the built package. They also load in a page, so they use nothing of Node's. */

import { Database } from "../../pkg/dist/index.js";

/** A query that gives no row for longer than any test runs. */
export const ENDLESS = "SELECT sum(i % 7) FROM range(1000000000000000) r(i)";
export const ENDLESS_ROWS = "SELECT i FROM range(1000000000000000) r(i)";

/** A database that is closed when the test ends. */
export async function open(context, options) {
  const db = await Database.open(options);
  context.after(() => db.close());
  return db;
}

export const csv = (text) => new Blob([text]);

export async function arrays(db, sql, params, options) {
  return (await db.query(sql, params, { ...options, rowMode: "array" })).rows;
}

export async function scalar(db, sql, params, options) {
  return (await arrays(db, sql, params, options))[0][0];
}

export async function collect(batches) {
  const rows = [];
  for await (const batch of batches) for (const row of batch.rows) rows.push(row);
  return rows;
}

/** What a promise rejects with. */
export async function failureOf(promise) {
  const [{ status, reason }] = await Promise.allSettled([promise]);
  if (status !== "rejected") throw new Error("The call succeeded, and should have failed.");
  return reason;
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** How long a test waits for what must come. Only a failure takes it, so it suits the slowest machine. */
export const PATIENCE_MILLISECONDS = 120_000;

/** The status once `isReached` holds, or as it is when patience ends. Helper threads let go a moment after a call ends. */
export async function statusWhen(db, isReached) {
  for (const end = Date.now() + PATIENCE_MILLISECONDS; ; ) {
    const status = await db.status();
    if (isReached(status) || Date.now() > end) return status;
    await sleep(10);
  }
}

/** What is left over in the client and the engine, given that tables hold `tableBytes`. All should be zero. */
export async function leftovers(db, tableBytes = 0) {
  const { tasks, waiters, memoryUsed } = await statusWhen(db, (now) => now.memoryUsed === tableBytes && !now.tasks);
  return { tasks, waiters, bytes: memoryUsed - tableBytes };
}

export const NOTHING_LEFT = { tasks: 0, waiters: 0, bytes: 0 };

export async function exported(db, sql, options) {
  return new Uint8Array(await new Response(await db.export(sql, options)).arrayBuffer());
}

/** Waits until `isReached` gives true. */
export async function until(isReached) {
  for (const end = Date.now() + PATIENCE_MILLISECONDS; !(await isReached()); ) {
    if (Date.now() > end) throw new Error(`This never came true: ${isReached}`);
    await sleep(10);
  }
}

/** A pipeline's metrics by the names of its stations. */
export function stations(pipeline) {
  return Object.fromEntries(pipeline.metrics().map((metrics) => [metrics.station, metrics]));
}
