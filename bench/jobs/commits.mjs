/** Durable inserts of one row, each its own transaction, counted again after reopening. */

import { timed } from "./timing.mjs";

const ROUNDS = 5;

async function open({ pglite, key }) {
  if (pglite) return (await import("/bench/node_modules/@electric-sql/pglite/dist/index.js")).PGlite.create(pglite);
  const { Database } = await import("../../pkg/dist/index.js");
  return Database.open({ path: "commits", key });
}

/** What the disk allows: one write and one flush of OPFS for each "commit", with no database. */
async function measureFlushes(milliseconds) {
  const file = await (await navigator.storage.getDirectory()).getFileHandle("flushes", { create: true });
  const [handle, record] = [await file.createSyncAccessHandle(), new Uint8Array(100)];
  handle.write(new Uint8Array(4 << 20));
  handle.flush();
  let at = 0;
  return Array.from({ length: ROUNDS }, () => {
    let count = 0;
    for (const end = performance.now() + milliseconds; performance.now() < end; count++) {
      at += handle.write(record, { at });
      handle.flush();
    }
    return (1000 * count) / milliseconds;
  });
}

/** Commits per second in each round. Each of the `callers` waits for its last commit before it makes the next. */
export async function measure({ milliseconds, callers = 1, follows, bare, ...engine }) {
  if (bare) return measureFlushes(milliseconds);
  const owner = follows ? await open(engine) : undefined;
  const db = await open(engine);
  await db.exec("CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT, balance INTEGER)");
  const rates = [];
  let count = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const [before, end] = [count, performance.now() + milliseconds];
    const call = async () => {
      while (performance.now() < end) {
        const id = ++count;
        await db.query("INSERT INTO accounts VALUES ($1, $2, $3)", [id, `holder ${id}`, id % 1000]);
      }
    };
    const { ms } = await timed(() => Promise.all(Array.from({ length: callers }, call)));
    rates.push((1000 * (count - before)) / ms);
  }
  await db.close();
  await owner?.close();
  const again = await open(engine);
  const [{ total }] = (await again.query("SELECT sum(id) AS total FROM accounts")).rows;
  await again.close();
  if (Number(total) !== (count * (count + 1)) / 2) throw new Error(`Not all of ${count} commits are there.`);
  return rates;
}

/** PGlite reaches OPFS only from a worker. It is called from there too, so it pays for no message. */
export function run(settings) {
  if (!settings.pglite && !settings.bare) return measure(settings);
  const source = `import { measure } from "${import.meta.url}";
    measure(${JSON.stringify(settings)}).then(postMessage, reportError);`;
  const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
  });
}
