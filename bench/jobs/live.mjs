/** From a batch of upserts to the new grouped sum on the page. Every result is checked against sums kept here. */

import { Database } from "../../pkg/dist/index.js";
import { timed } from "./timing.mjs";

const GROUPS = 500;
const SCHEMA = "CREATE TABLE sales (id INTEGER PRIMARY KEY, region INTEGER, amount DOUBLE PRECISION)";
const QUERY = "SELECT region, sum(amount) AS total FROM sales GROUP BY region";

/** A callback, and a promise of the next value that it gets. */
function mailbox() {
  let deliver = () => {};
  return { callback: (value) => deliver(value), next: () => new Promise((resolve) => (deliver = resolve)) };
}

const toPairs = (rows) => rows.map(({ region, total }) => [region, total]);
const toArrays = (columns) => Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, [...values]]));

async function openBasalt(all, options) {
  const [db, results] = [await Database.open(options), mailbox()];
  await db.query(SCHEMA);
  await db.load("sales", all);
  const { incremental } = await db.live(QUERY, [], (result) => results.callback(result.rows));
  if (!incremental) throw new Error("Basalt reruns the query.");
  return {
    write: async (batch) =>
      (await Promise.all([results.next(), db.load("sales", batch, { onConflict: "replace" })]))[0],
    close: () => db.close(),
  };
}

async function openPerspective(all, encode) {
  const directory = "/bench/node_modules/@perspective-dev";
  const { default: perspective } = await import(`${directory}/client/dist/esm/perspective.js`);
  perspective.init_server(fetch(`${directory}/server/dist/wasm/perspective-server.wasm`));
  perspective.init_client(fetch(`${directory}/client/dist/wasm/perspective-js.wasm`));
  const client = await perspective.worker();
  const table = await client.table({ id: "integer", region: "integer", amount: "float" }, { index: "id" });
  await table.update(encode(all));
  const view = await table.view({ group_by: ["region"], columns: ["amount"], aggregates: { amount: "sum" } });
  const updates = mailbox();
  await view.on_update(updates.callback);
  return {
    encode,
    async write(batch) {
      await Promise.all([updates.next(), table.update(batch)]);
      return view.to_columns();
    },
    // Its first row is the grand total.
    toPairs: ({ __ROW_PATH__, amount }) => __ROW_PATH__.map(([region], row) => [region, amount[row]]).slice(1),
  };
}

/** Each loads the table and subscribes. `encode` prepares a batch before the clock starts. */
const ENGINES = {
  basalt: (all) => openBasalt(all, {}),
  "basalt-in-thread": (all) => openBasalt(all, { worker: false }),
  perspective: (all) => openPerspective(all, toArrays),
  async "perspective-arrow"(all) {
    const { tableFromArrays, tableToIPC } = await import("/bench/node_modules/@uwdata/flechette/dist/flechette.mjs");
    return openPerspective(all, (columns) => tableToIPC(tableFromArrays(columns)).slice().buffer);
  },
  async pglite(all) {
    const directory = "/bench/node_modules/@electric-sql/pglite/dist";
    const [{ PGlite }, { live }] = [await import(`${directory}/index.js`), await import(`${directory}/live/index.js`)];
    const [db, results] = [await PGlite.create({ extensions: { live } }), mailbox()];
    const encode = (columns) => Object.values(columns).map((values) => `{${values.join()}}`);
    const insert = "INSERT INTO sales SELECT * FROM unnest($1::text::int[], $2::text::int[], $3::text::float8[])";
    const upsert = `${insert} ON CONFLICT (id) DO UPDATE SET region = excluded.region, amount = excluded.amount`;
    await db.query(SCHEMA);
    await db.query(insert, encode(all));
    await db.query("ANALYZE sales");
    await db.live.query(QUERY, [], (result) => results.callback(result.rows));
    return { encode, write: async (batch) => (await Promise.all([results.next(), db.query(upsert, batch)]))[0] };
  },
};

/** Gives the milliseconds of each round. The keys of a batch are distinct: `"scattered"` at random, or `"consecutive"`. */
export async function run({ engine: name, rows, batchRows, rounds, keys }) {
  let state = 1;
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  // Quarters add up exactly, in any order.
  const columnsOf = (id) => ({
    id,
    region: Int32Array.from(id, () => below(GROUPS)),
    amount: Float64Array.from(id, () => below(40_000) / 4),
  });
  const all = columnsOf(Int32Array.from({ length: rows }, (_, id) => id));
  const totals = new Float64Array(GROUPS);
  for (let id = 0; id < rows; id++) totals[all.region[id]] += all.amount[id];

  const engine = await ENGINES[name](all);
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const [ids, first] = [new Set(), below(rows - batchRows)];
    while (ids.size < batchRows) ids.add(keys === "consecutive" ? first + ids.size : below(rows));
    const batch = columnsOf(Int32Array.from(ids));
    for (const [row, id] of batch.id.entries()) {
      totals[all.region[id]] -= all.amount[id];
      [all.region[id], all.amount[id]] = [batch.region[row], batch.amount[row]];
      totals[all.region[id]] += all.amount[id];
    }
    const encoded = engine.encode?.(batch) ?? batch;
    const { value, ms } = await timed(() => engine.write(encoded));
    const pairs = (engine.toPairs ?? toPairs)(value);
    const right = new Map(pairs.filter(([region, total]) => totals[region] === total)).size;
    if (right !== GROUPS || pairs.length !== GROUPS) {
      throw new Error(`After batch ${round + 1}, ${name} gave ${pairs.length} sums, of which ${right} are right.`);
    }
    times.push(ms);
  }
  await engine.close?.();
  return times;
}
