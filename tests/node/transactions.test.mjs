/** Transactions, and loads of JavaScript values, in a worker and on the calling thread. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { arrays, csv, ENDLESS, failureOf, leftovers, NOTHING_LEFT, open, scalar, sleep } from "../support/database.mjs";

async function bank(context, options) {
  const db = await open(context, options);
  await db.exec(`CREATE TABLE accounts (id INT PRIMARY KEY, balance INT CHECK (balance >= 0), tag TEXT DEFAULT 'new');
    INSERT INTO accounts SELECT i, 100, 'old' FROM range(2) r(i)`);
  return db;
}

const total = (session) => scalar(session, "SELECT sum(balance) FROM accounts");

for (const worker of [true, false]) {
  describe(`worker: ${worker}`, () => {
    test("a transaction commits on return, rolls back on a throw, and is unseen meanwhile", async (context) => {
      const db = await bank(context, { worker });
      const seen = await db.transaction(async (tx) => {
        await tx.sql`UPDATE accounts SET balance = balance + ${5}`;
        await tx.load("accounts", [{ id: 7, balance: 1 }]);
        return [await total(tx), await total(db)];
      });
      assert.deepEqual([...seen, await total(db)], [211, 200, 211]);

      let ended;
      const failing = db.transaction(async (tx) => {
        ended = tx;
        await tx.query("DROP TABLE accounts");
        throw new RangeError("changed my mind");
      });
      await assert.rejects(failing, RangeError);
      assert.equal((await failureOf(ended.query("SELECT 1"))).code, "TRANSACTION");
      const unflushed = db.transaction((tx) => {
        tx.send("DELETE FROM accounts WHERE id = 0");
        tx.send("UPDATE accounts SET balance = -1");
      });
      assert.equal((await failureOf(unflushed)).code, "CONSTRAINT");
      assert.equal(await total(db), 211);
      await db.query("DROP TABLE accounts");
      assert.deepEqual(await leftovers(db), NOTHING_LEFT);
    });

    test("transactions that read and then write lose no update", async (context) => {
      const db = await bank(context, { worker });
      const deposit = () =>
        db.transaction(async (tx) => {
          const balance = await scalar(tx, "SELECT balance FROM accounts WHERE id = 0 FOR UPDATE");
          await tx.query("UPDATE accounts SET balance = ? WHERE id = 0", [balance + 1]);
        });
      const plain = () => db.query("UPDATE accounts SET balance = balance + 1 WHERE id = 0");
      await Promise.all(Array.from({ length: 200 }, (_, at) => (at % 3 ? deposit() : plain())));
      assert.equal(await total(db), 400);
    });

    test("a write on db inside its own transaction fails with advice, and holds up no read", async (context) => {
      const db = await bank(context, { worker });
      await db.query("SET lock_wait_timeout = 120");
      await db.transaction(async () => {
        const controller = new AbortController();
        const write = failureOf(db.query("DELETE FROM accounts", [], { signal: controller.signal }));
        assert.equal(await total(db), 200);
        controller.abort();
        assert.equal((await write).code, "CANCELLED");
      });
      await db.query("SET lock_wait_timeout = 0.05");
      await db.transaction(async (tx) => {
        const { code, message } = await failureOf(db.query("DELETE FROM accounts"));
        assert.deepEqual([code, await total(tx)], ["LOCK_TIMEOUT", 200]);
        assert.match(message, /make calls on tx/);
      });
    });

    test("a read-only transaction keeps its snapshot and lets writers through", async (context) => {
      const db = await bank(context, { worker });
      const body = async (tx) => {
        await db.query("DELETE FROM accounts");
        return [await total(tx), (await failureOf(tx.query("DELETE FROM accounts"))).code];
      };
      assert.deepEqual(await db.transaction(body, { readOnly: true }), [200, "TRANSACTION"]);
    });

    test("a script that fails rolls back the transaction that it began", async (context) => {
      const db = await bank(context, { worker });
      await failureOf(db.exec("BEGIN; DELETE FROM accounts; SELECT nothing; COMMIT"));
      assert.deepEqual([await total(db), (await failureOf(db.query("COMMIT"))).code], [200, "TRANSACTION"]);
    });

    test("statements by key overtake a query, and a copy catches up unasked", async (context) => {
      const db = await bank(context, { worker, threads: 1 });
      await db.query("ALTER TABLE accounts SECONDARY_LOAD");
      const controller = new AbortController();
      const endless = failureOf(db.query(ENDLESS, [], { signal: controller.signal }));
      const { engine, affectedRows } = await db.query("UPDATE accounts SET balance = 1 WHERE id = 1");
      assert.deepEqual([engine, affectedRows], ["row", 1]);
      assert.equal((await db.stream("FROM accounts WHERE id = 1").next()).value.engine, "row");
      while (await scalar(db, "SELECT pending_changes FROM system.tables")) await sleep(20);
      controller.abort();
      assert.equal((await endless).code, "CANCELLED");
    });

    test("lists and structs load unchanged, also with values that JSON lacks", async (context) => {
      const db = await open(context, { worker });
      await db.query("CREATE TABLE nested (big BIGINT[], odd DOUBLE[], bytes STRUCT(b BLOB), plain INT[])");
      const row = {
        big: [2n ** 60n, 1],
        odd: [Number.NaN, 1],
        bytes: { b: new Uint8Array([0, 200]) },
        plain: [1, null],
      };
      await db.load("nested", [row]);
      assert.deepEqual(await arrays(db, "FROM nested"), [Object.values(row)]);
    });

    test("a fraction beside a large bigint rounds neither", async (context) => {
      const db = await bank(context, { worker });
      await db.load("mixed", [{ n: 2n ** 53n + 1n }, { n: 0.5 }]);
      assert.deepEqual(await arrays(db, "FROM mixed"), [["9007199254740993"], ["0.5"]]);
    });

    test("objects and columns make a table, or are added to one by key", async (context) => {
      const db = await bank(context, { worker });
      const when = new Date("2020-01-02T03:04:05Z");
      const { fields } = await db.load("made", [
        { a: 1, b: 1, c: "é", d: when },
        { a: 2n ** 60n, b: 0.5, e: true },
      ]);
      assert.deepEqual(
        fields.map(({ type }) => type),
        ["BIGINT", "DOUBLE", "VARCHAR", "TIMESTAMP", "BOOLEAN"],
      );
      assert.deepEqual(await arrays(db, "FROM made"), [
        [1, 1, "é", when, null],
        [2n ** 60n, 0.5, null, null, true],
      ]);
      const many = await db.load("typed", {
        n: Int16Array.from({ length: 9000 }, (_, at) => -at),
        s: Array(9000).fill("x"),
      });
      assert.deepEqual([many.fields[0].type, await scalar(db, "SELECT sum(n) FROM typed")], ["SMALLINT", -40_495_500]);

      const columns = { id: new Int32Array([1, 2]), balance: [5, "6"] };
      assert.equal((await failureOf(db.load("accounts", columns))).code, "CONSTRAINT");
      assert.equal((await db.load("accounts", columns, { onConflict: "replace" })).rows, 2);
      assert.equal((await db.load("accounts", csv("id,balance\n2,0\n3,7\n"), { onConflict: "ignore" })).rows, 1);
      assert.equal((await db.load("accounts", [])).rows, 0);
      assert.deepEqual(await arrays(db, "FROM accounts"), [
        [0, 100, "old"],
        [1, 5, "old"],
        [2, 6, "new"],
        [3, 7, "new"],
      ]);

      const refusals = [
        [[{ id: 9, balanse: 1 }], /Did you mean "balance"/],
        [[{ id: 9, balance: "much" }], /For column "balance"/],
        [[{ id: 9, tag: Symbol() }], /In row 1, "tag"/],
        [{ id: [9, 10], balance: [1] }, /has 1 values/],
        [{ id: 9 }, /pass \[row\]/],
        [[9], /Row 1 .* not an object/],
      ];
      for (const [source, message] of refusals) await assert.rejects(db.load("accounts", source), message);
      assert.equal(await total(db), 118);
    });
  });
}

test("databases on the calling thread are independent", async (context) => {
  const [first, second] = [await bank(context, { worker: false }), await open(context, { worker: false })];
  assert.equal((await failureOf(total(second))).code, "UNKNOWN_TABLE");
  await second.close();
  assert.deepEqual([await total(first), first.info.threads], [200, 1]);
});
