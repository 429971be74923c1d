/** Many callers on one database at once. Each call carries its own number, and must get that number back. */

import { collect, ENDLESS, ENDLESS_ROWS, failureOf, leftovers, scalar } from "./database.mjs";

const CALLERS = 200;

function expect(actual, expected, call) {
  if (actual !== expected) throw new Error(`Call ${call} got ${actual} instead of ${expected}.`);
}

/** Each kind of call, with its share of every hundred. */
const KINDS = [
  [40, async ({ db }, n) => expect(await scalar(db, "SELECT ?::BIGINT", [n]), n, n)],
  [20, async ({ lookUp }, n) => expect((await lookUp.query([n % 1000, n])).rows[0].answer, 3 * (n % 1000) + n, n)],
  [10, async ({ db }, n) => expect(await scalar(db, `SELECT 'call ${n}'`), `call ${n}`, n)],
  [8, async ({ db }, n) => expect((await failureOf(db.query(`SELECT x${n}`))).message.includes(`"x${n}"`), true, n)],
  [
    5,
    async ({ db }, n) => {
      const rows = await collect(db.stream("SELECT i + ? AS v FROM range(3) r(i)", [n]));
      expect(rows.map(({ v }) => v - n).join(), "0,1,2", n);
    },
  ],
  [
    5,
    async (shared, n) => {
      shared.db.send("INSERT INTO sent VALUES (?)", [n]);
      shared.sentSum += n;
      expect(await scalar(shared.db, "SELECT count(*) FROM sent WHERE n = ?", [n]), 1, n);
    },
  ],
  // A cancellation that races with the answer: either may win.
  [
    6,
    async ({ db }, n) => {
      const controller = new AbortController();
      const answer = scalar(db, "SELECT ?::BIGINT", [n], { signal: controller.signal });
      controller.abort();
      expect(await answer.catch((error) => (error.code === "CANCELLED" ? n : error)), n, n);
    },
  ],
  [
    3,
    async ({ db }, n) => {
      const controller = new AbortController();
      const failure = failureOf(db.query(ENDLESS, [], { signal: controller.signal }));
      if (n % 7 === 0) await db.status();
      controller.abort(n);
      expect((await failure).cause, n, n);
    },
  ],
  [
    2,
    async ({ db }, n) => {
      for await (const batch of db.stream(`${ENDLESS_ROWS} WHERE i >= ?`, [n % 1000])) {
        return expect(batch.column(0)[0], n % 1000, n);
      }
    },
  ],
  // A cursor that is dropped without a word.
  [1, async ({ db }) => void db.stream(ENDLESS_ROWS, [], { idleTimeoutMs: 50 })],
];

/** Throws if any call gets a wrong answer, and gives what is left over at the end. */
export async function interleave(db, calls) {
  await db.exec("CREATE TABLE sent (n BIGINT); CREATE TABLE triples AS SELECT i, 3 * i AS v FROM range(1000) r(i)");
  const lookUp = await db.prepare("SELECT v + $2 AS answer FROM triples WHERE i = $1");
  const shared = { db, lookUp, sentSum: 0 };
  const kinds = KINDS.flatMap(([share, kind]) => Array(share).fill(kind));
  let made = 0;
  async function caller() {
    // 37 shares no factor with 100, so neighbouring calls are of different kinds.
    while (made < calls) await kinds[(made * 37) % kinds.length](shared, made++);
  }
  await Promise.all(Array.from({ length: CALLERS }, caller));
  await db.flush();
  expect(await scalar(db, "SELECT sum(n) FROM sent"), shared.sentSum, "sum");
  await db.exec("DROP TABLE sent; DROP TABLE triples");
  return leftovers(db);
}
