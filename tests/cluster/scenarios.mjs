/** What client.test.mjs does in Node and in a page. Each step leaves `state` for the next, and gives plain data. */

import { Database } from "../../pkg/dist/index.js";
import { arrays, failureOf } from "../support/database.mjs";

/** Longer than any test runs. */
const ENDLESS = "SELECT sum(l_quantity) FROM tpch.sf10000.lineitem";

let state;

export async function attach({ url, user }) {
  state = { db: await Database.open(), requests: 0, stop: new AbortController() };
  const counting = (...request) => ++state.requests && fetch(...request);
  await state.db.attach("tpch", { type: "trino", url, user, fetch: counting });
}

export async function query(sql) {
  const fractions = [];
  const onProgress = ({ fraction }) => fractions.push(fraction);
  const { rows, engine } = await state.db.query(sql, [], { rowMode: "array", onProgress });
  return { rows, engine, fractions };
}

export async function streamAll(sql) {
  const totals = { batches: 0, rows: 0, sum: 0 };
  for await (const batch of state.db.stream(sql)) {
    totals.batches++;
    totals.rows += batch.rowCount;
    for (const value of batch.column(0)) totals.sum += Number(value);
  }
  return totals;
}

export async function readOneBatch(sql) {
  state.batches = state.db.stream(sql);
  return (await state.batches.next()).value.rowCount;
}

export const requests = () => state.requests;

export async function leaveStream() {
  await state.batches.return();
}

export function startEndless() {
  const onProgress = () => {
    state.hasProgress = true;
  };
  state.failure = failureOf(state.db.query(ENDLESS, [], { signal: state.stop.signal, onProgress }));
}

export const hasProgress = () => state.hasProgress;

export async function cancel() {
  state.stop.abort();
  return (await state.failure).code;
}

export async function close() {
  await state.db.close();
  return (await state.failure)?.code;
}

export async function failure(sql) {
  const { name, code, message } = await failureOf(arrays(state.db, sql));
  return { name, code, message };
}
