/** One stored database in several tabs of Chromium. `BASALT_HANDOVERS=30` makes the three writers go on for longer. */

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { sleep } from "../support/database.mjs";
import { LEDGER } from "../support/ledger.mjs";
import { devtools, freeze, kill, openSite, openTab, prepare } from "../support/tabs.mjs";

const HANDOVERS = Number(process.env.BASALT_HANDOVERS ?? 4);
const NOTES = "CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('first')";

const site = await openSite();
after(() => site.close());

const newTab = (context, options) => openTab(context, site, options);
const isOwner = (page) => page.evaluate(() => db.info.isOwner);
const notes = (page) => page.evaluate(async () => (await t.arrays(db, "FROM notes ORDER BY body")).flat());
const add = (page, body) =>
  page.evaluate((body) => void db.send("INSERT INTO notes VALUES (?)", [body]) ?? db.flush(), body);

/** The first owns the database. */
async function newTabs(context, count, more) {
  const pages = [];
  while (pages.length < count) pages.push(await newTab(context, { path: context.name, migrations: [NOTES], ...more }));
  return pages;
}

function failureToOpen(page, options) {
  return page.evaluate(async (options) => {
    const { code, message } = await t.failureOf(t.Database.open(options));
    return `${code}: ${message}`;
  }, options);
}

/** Leaves a transaction open after a write. `finish()` ends it, and gives the code of its failure. */
function beginTransaction(page) {
  return page.evaluate(() => {
    const [begun, allowed] = [Promise.withResolvers(), Promise.withResolvers()];
    const transaction = db.transaction(async (tx) => {
      begun.resolve(await tx.query("INSERT INTO notes VALUES ('in a transaction')"));
      await allowed.promise;
    });
    globalThis.finish = () => allowed.resolve() ?? transaction.catch(({ code }) => code);
    return begun.promise.then(() => {});
  });
}

test("commits outlive a reload and a kill, on two threads", async (context) => {
  const options = { path: "users/ada", key: "open sesame", migrations: [NOTES], threads: 2 };
  const page = await newTab(context, options);
  const { reason: _, ...info } = await page.evaluate(() => db.info);
  assert.deepEqual(info, { threads: 2, path: "users/ada", isOwner: true, persisted: false });
  await add(page, "reloaded");
  await page.reload();
  await prepare(page, options);
  await add(page, "killed");
  await beginTransaction(page);
  await kill(page);
  const next = await newTab(context, options);
  assert.deepEqual(await notes(next), ["first", "killed", "reloaded"]);
  assert.equal(await next.evaluate(() => t.Database.delete("users/ada").catch(({ code }) => code)), "LOCKED");
  assert.equal(await next.evaluate(() => db.close().then(() => t.Database.delete("/users/ada"))), true);
});

test("three tabs write while the owner is killed, reloaded, closed and frozen", async (context) => {
  const options = { path: context.name, migrations: [LEDGER] };
  const outcomes = [];
  const tabs = new Map();
  const settled = (page) => outcomes[tabs.get(page)].filter((outcome) => outcome === "done").length;
  async function addWriter(page) {
    tabs.set(page, outcomes.push([]) - 1);
    await prepare(page, options);
    await page.evaluate((writer) => {
      const write = async () => {
        for (let entry = 0; !globalThis.stops; entry++) {
          await note(writer, entry, "unknown");
          const failed = ({ code }) => (code === "OUTCOME_UNKNOWN" ? "unknown" : code);
          await note(writer, entry, await t.enter(db, writer, entry).then(() => "done", failed));
        }
      };
      globalThis.writing = write();
    }, tabs.get(page));
  }
  async function addTab() {
    const page = await newTab(context);
    await page.exposeFunction("note", (writer, entry, outcome) => {
      outcomes[writer][entry] = outcome;
    });
    await addWriter(page);
  }
  async function allGoOn(pages = [...tabs.keys()]) {
    const before = pages.map(settled);
    while (pages.some((page, at) => settled(page) < before[at] + 4)) await sleep(10);
  }
  const ends = [
    (page) => tabs.delete(page) && kill(page).then(addTab),
    (page) => page.reload().then(() => addWriter(page)),
    (page) => tabs.delete(page) && page.close().then(addTab),
    async (page) => {
      const wake = await freeze(page);
      await allGoOn([...tabs.keys()].filter((other) => other !== page));
      await wake();
    },
  ];

  await Promise.all([addTab(), addTab(), addTab()]);
  for (let round = 0; round < HANDOVERS; round++) {
    await allGoOn();
    const owners = await Promise.all([...tabs.keys()].map(async (page) => ((await isOwner(page)) ? [page] : [])));
    assert.equal(owners.flat().length, 1);
    await ends[round % ends.length](owners.flat()[0]);
  }
  await allGoOn();
  for (const page of tabs.keys()) await page.evaluate(() => Object.assign(globalThis, { stops: true }).writing);
  const [page] = tabs.keys();
  assert.deepEqual(await page.evaluate((outcomes) => t.audit(db, outcomes), outcomes), []);
  const counts = Object.entries(Object.groupBy(outcomes.flat(), String)).map(([name, all]) => [name, all.length]);
  context.diagnostic(JSON.stringify(Object.fromEntries(counts)));
  for (const [name] of counts) assert.match(name, /^(done|unknown|TRANSACTION)$/);
});

test("an owner that closes its database fails no call of another tab", async (context) => {
  const [owner, other] = await newTabs(context, 2, { migrations: [LEDGER] });
  await other.evaluate(async () => {
    await db.query("SET integer_division = true");
    globalThis.halve = await db.prepare("SELECT ? / 2 AS half");
    const write = async (writer) => {
      let entry = 0;
      while (!db.info.isOwner) await t.enter(db, writer, entry++);
      return Array(entry).fill("done");
    };
    globalThis.writing = Promise.all([0, 1, 2].map(write));
  });
  await owner.evaluate(() => db.close());
  assert.deepEqual(await other.evaluate(async () => t.audit(db, await writing)), []);
  assert.deepEqual(await other.evaluate(async () => (await halve.query([7])).rows), [{ half: 3 }]);
});

test("when the owner dies, a read is run again and a write is not", async (context) => {
  const [owner, other] = await newTabs(context, 2);
  await other.evaluate(async () => {
    globalThis.stream = db.stream(t.ENDLESS_ROWS);
    await stream.next();
  });
  await beginTransaction(owner);
  await other.evaluate(() => {
    globalThis.write = t.failureOf(db.query("INSERT INTO notes VALUES ('cut off')"));
    globalThis.stop = new AbortController();
    const onProgress = () => db.info.isOwner && stop.abort();
    globalThis.read = t.failureOf(db.query(t.ENDLESS, [], { signal: stop.signal, onProgress }));
  });
  await kill(owner);
  const outcome = await other.evaluate(async () => {
    await read;
    return [stop.signal.aborted, (await write).code, (await t.failureOf(t.collect(stream))).code];
  });
  assert.deepEqual(outcome, [true, "OUTCOME_UNKNOWN", "UNAVAILABLE"]);
  assert.deepEqual(await notes(other), ["first"]);
});

test("a tab that dies, freezes or hangs in a transaction is rolled back", async (context) => {
  const [owner, dying, freezing, hanging] = await newTabs(context, 4);
  await beginTransaction(dying);
  await kill(dying);
  await add(owner, "killed");

  await beginTransaction(freezing);
  const wake = await freeze(freezing);
  await add(owner, "frozen");
  await wake();
  assert.equal(await freezing.evaluate(() => finish()), "TRANSACTION");

  await beginTransaction(hanging);
  const session = await devtools(hanging);
  await session.send("Debugger.enable");
  const paused = new Promise((resolve) => session.once("Debugger.paused", resolve));
  await hanging.evaluate("setTimeout(() => { debugger; }, 50)");
  await paused;
  await add(owner, "hung");
  await session.send("Debugger.disable");
  assert.equal(await hanging.evaluate(() => finish()), "TRANSACTION");
  assert.deepEqual(await notes(hanging), ["first", "frozen", "hung", "killed"]);
});

test("a joining tab must have the key, which any tab can change", async (context) => {
  const [owner, changer, third] = await newTabs(context, 3, { key: "old" });
  const stranger = await newTab(context);
  const path = context.name;
  assert.match(await failureToOpen(stranger, { path }), /^WRONG_KEY/);
  await changer.evaluate(() => db.changeKey("new"));
  assert.match(await failureToOpen(stranger, { path, key: "old" }), /^WRONG_KEY/);
  await Promise.all([owner.close(), changer.close()]);
  assert.deepEqual(await notes(third), ["first"]);
  await prepare(stranger, { path, key: "new" });
  assert.deepEqual(await notes(stranger), ["first"]);
});

test("migrations run once for tabs that open together, and an outdated tab is told to reload", async (context) => {
  const path = context.name;
  const [old] = await newTabs(context, 1);
  const pages = await Promise.all([1, 2].map(() => newTab(context)));
  const migrations = [NOTES, "INSERT INTO notes VALUES ('second')", "INSERT INTO notes VALUES ('third')"];
  await Promise.all(pages.map((page) => prepare(page, { path, migrations })));
  assert.deepEqual(await notes(pages[0]), ["first", "second", "third"]);
  await assert.rejects(notes(old), /Reload/);
  assert.match(await failureToOpen(old, { path, migrations: [NOTES] }), /^VERSION_MISMATCH.*Reload/);
});

test("a tab with another build of the package is told to reload", async (context) => {
  const [owner] = await newTabs(context, 1);
  const other = await newTab(context);
  const source = await readFile(new URL("../../pkg/dist/index.js", import.meta.url), "utf8");
  const body = source.replace(/\+[0-9a-f]{16}"/, '+other"');
  await other.route("**/dist/index.js", (route) => route.fulfill({ body, contentType: "text/javascript" }));
  await other.reload();
  await prepare(other);
  assert.match(await failureToOpen(other, { path: context.name }), /^VERSION_MISMATCH.*Reload/);
  assert.deepEqual(await notes(owner), ["first"]);
});

test("a full quota fails the commit, keeps the earlier ones, and lets work go on", async (context) => {
  const own = await openSite({ isolated: false });
  const options = { path: "full", migrations: [LEDGER] };
  const page = await openTab(context, own);
  context.after(() => own.close());
  const session = await devtools(page);
  const setQuota = (quotaSize) =>
    session.send("Storage.overrideQuotaForOrigin", { origin: new URL(own.url).origin, quotaSize });
  await setQuota(6 << 20);
  await prepare(page, options);
  const outcomes = await page.evaluate(async () => {
    const outcomes = [];
    do {
      const written = t.enter(db, 0, outcomes.length, 50_000);
      outcomes.push(await written.then(() => "done").catch(({ code }) => code));
    } while (outcomes.at(-1) === "done" && outcomes.length < 1000);
    return outcomes;
  });
  const audit = () => page.evaluate((outcomes) => t.audit(db, [outcomes]), outcomes);
  assert.deepEqual([outcomes[0], outcomes.at(-1), await audit()], ["done", "STORAGE_FULL", []]);
  await page.reload();
  await prepare(page, options);
  assert.deepEqual(await audit(), []);
  await setQuota(1 << 30);
  await page.evaluate((entry) => t.enter(db, 0, entry, 500_000).then(() => {}), outcomes.push("done") - 1);
  await page.reload();
  await prepare(page, options);
  assert.deepEqual(await audit(), []);
});
