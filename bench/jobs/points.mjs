/** Inserts, lookups and updates by key, each its own transaction. Lookups build their row, and every answer is checked. */

import { Database } from "../../pkg/dist/index.js";
import { timed } from "./timing.mjs";

const SCHEMA = "CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT, balance INTEGER)";
const OPERATIONS = {
  insert: { sql: "INSERT INTO accounts VALUES ($1, $2, $3)", values: (id) => [id, `holder ${id}`, id % 1000] },
  lookup: { sql: "SELECT name, balance FROM accounts WHERE id = $1", values: (id) => [id] },
  update: { sql: "UPDATE accounts SET balance = balance + $1 WHERE id = $2", values: (id) => [1 + (id % 7), id] },
};
const ROUNDS = 5;
const IN_FLIGHT = 500;

/** Each gives `{ text(sql), prepare(sql) }`, whose calls give row objects or a promise of them. */
const ENGINES = {
  "basalt-in-thread": () => openBasalt({ worker: false }),
  "basalt-worker": () => openBasalt({}),
  async "sql.js"() {
    const directory = "/bench/node_modules/sql.js/dist";
    await new Promise((onload) => {
      document.head.append(
        Object.assign(document.createElement("script"), { src: `${directory}/sql-wasm.js`, onload }),
      );
    });
    const db = new (await globalThis.initSqlJs({ locateFile: (file) => `${directory}/${file}` })).Database();
    const rowsOf = (statement) => {
      const rows = [];
      while (statement.step()) rows.push(statement.getAsObject());
      return rows;
    };
    return {
      text(sql) {
        const statement = db.prepare(sql);
        const rows = rowsOf(statement);
        statement.free();
        return rows;
      },
      prepare(sql) {
        const statement = db.prepare(sql);
        return (values) => statement.bind(values) && rowsOf(statement);
      },
    };
  },
  async pglite() {
    const { PGlite } = await import("/bench/node_modules/@electric-sql/pglite/dist/index.js");
    const db = await PGlite.create();
    return {
      text: async (sql) => (await db.exec(sql))[0].rows,
      prepare: (sql) => async (values) => (await db.query(sql, values)).rows,
    };
  },
};

async function openBasalt(options) {
  const db = await Database.open(options);
  const rowsOf = (result) => result.rows;
  return {
    text: (sql) => db.query(sql).then(rowsOf),
    async prepare(sql) {
      const statement = await db.prepare(sql);
      return (values) => statement.query(values).then(rowsOf);
    },
  };
}

function asText(sql, values) {
  return sql.replace(/\$(\d)/g, (_, place) => JSON.stringify(values[place - 1]).replaceAll('"', "'"));
}

/** `count` distinct keys below `limit`, in no order. */
function scattered(count, limit, first = 0) {
  return Array.from({ length: count }, (_, at) => ((first + at) * 7919) % limit);
}

/** Calls per second. An engine that answers at once is not made to wait for a promise. */
async function rate(call, inputs, callers, check) {
  let next = 0;
  const caller = async () => {
    while (next < inputs.length) {
      const at = next++;
      const answer = call(inputs[at]);
      check(answer instanceof Promise ? await answer : answer, at);
    }
  };
  const { ms } = await timed(() => Promise.all(Array.from({ length: callers }, caller)));
  return (1000 * inputs.length) / ms;
}

async function measure(engine, name, keys, { prepared, together }) {
  const { sql, values } = OPERATIONS[name];
  const inputs = keys.map((id) => (prepared ? values(id) : asText(sql, values(id))));
  const call = prepared ? await engine.prepare(sql) : engine.text;
  return rate(call, inputs, together ? IN_FLIGHT : 1, (rows, at) => {
    if (name === "lookup" && rows[0].name !== `holder ${keys[at]}`) throw new Error(`Wrong row for key ${keys[at]}.`);
  });
}

/** The rates of each round, by operation. The table grows by `count` rows a round. */
async function mix(engine, count, style) {
  const rates = { insert: [], lookup: [], update: [] };
  let balance = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const [added, known] = [
      scattered(count, count).map((id) => id + round * count),
      scattered(count, (round + 1) * count),
    ];
    rates.insert.push(await measure(engine, "insert", added, style));
    rates.lookup.push(await measure(engine, "lookup", known, style));
    rates.update.push(await measure(engine, "update", known, style));
    for (const id of added) balance += id % 1000;
    for (const id of known) balance += 1 + (id % 7);
  }
  const [{ total }] = await engine.text("SELECT sum(balance) AS total FROM accounts");
  if (Number(total) !== balance) throw new Error(`The balances add up to ${total}, not ${balance}.`);
  return rates;
}

async function lookupsBySize(engine, count, sizes) {
  const results = [];
  for (const [at, size] of sizes.entries()) {
    await engine.text(
      `INSERT INTO accounts SELECT i, 'holder ' || i, 0 FROM range(${sizes[at - 1] ?? 0}, ${size}) r(i)`,
    );
    const rates = [];
    for (let round = 0; round < ROUNDS; round++) {
      rates.push(await measure(engine, "lookup", scattered(count, size, round * count), { prepared: true }));
    }
    results.push({ size, rates });
  }
  return results;
}

export async function run({ engine: name, count, styles = [], sizes }) {
  const engine = await ENGINES[name]();
  await engine.text(SCHEMA);
  if (sizes) return lookupsBySize(engine, count, sizes);
  const results = [];
  for (const style of styles) {
    results.push(await mix(engine, count, style));
    await engine.text("DELETE FROM accounts");
  }
  return results;
}
