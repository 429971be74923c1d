/** One stored database in several tabs of Chromium. `BASALT_HANDOVERS=30` makes the three writers go on for longer. */

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFile } from "node:fs/promises";
import { after, describe, test } from "node:test";
import { sleep } from "../support/database.mjs";
import { LEDGER } from "../support/ledger.mjs";
import { devtools, freeze, kill, openSite, openTab, prepare } from "../support/tabs.mjs";

const HANDOVERS = Number(process.env.BASALT_HANDOVERS ?? 4);
const NOTES = "CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('first')";

/** A request for /held is answered when a test calls the function that it hears of here. */
const held = new EventEmitter();
const site = await openSite({
  routes: { "/held": (_, answer) => held.emit("request", () => answer("text/plain", "")) },
});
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
  const counts = new Map();
  for (const name of outcomes.flat().map(String)) counts.set(name, (counts.get(name) ?? 0) + 1);
  context.diagnostic(JSON.stringify(Object.fromEntries(counts)));
  for (const [name] of counts) assert.match(name, /^(done|unknown|TRANSACTION)$/);
});

test("an owner that closes its database fails no call of another tab", async (context) => {
  const [owner, other] = await newTabs(context, 2, { migrations: [LEDGER] });
  await other.evaluate(async () => {
    await db.exec("SET integer_division = true");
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
  await other.evaluate(async () => {
    globalThis.write = t.failureOf(db.query("INSERT INTO notes VALUES ('cut off')"));
    globalThis.stop = new AbortController();
    const onProgress = () => db.info.isOwner && stop.abort();
    globalThis.read = t.failureOf(db.query(t.ENDLESS, [], { signal: stop.signal, onProgress }));
    await db.status();
  });
  await kill(owner);
  const outcome = await other.evaluate(async () => {
    await read;
    return [stop.signal.aborted, (await write).code, (await t.failureOf(t.collect(stream))).code];
  });
  assert.deepEqual(outcome, [true, "OUTCOME_UNKNOWN", "UNAVAILABLE"]);
  assert.deepEqual(await notes(other), ["first"]);
});

test("a tab that dies or freezes in a transaction is rolled back", async (context) => {
  const [owner, dying, freezing] = await newTabs(context, 3);
  await beginTransaction(dying);
  await kill(dying);
  await add(owner, "killed");
  await beginTransaction(freezing);
  const wake = await freeze(freezing);
  await add(owner, "frozen");
  await wake();
  assert.equal(await freezing.evaluate(() => finish()), "TRANSACTION");
  assert.deepEqual(await notes(freezing), ["first", "frozen", "killed"]);
});

describe("a tab that stops without warning", { concurrency: true }, () => {
  /** Runs a script that reaches `debugger`. Gives the function that lets the page go on. */
  async function hang(page, script) {
    const session = await devtools(page);
    await session.send("Debugger.enable");
    const paused = new Promise((resolve) => session.once("Debugger.paused", resolve));
    // The page may pause before it has answered.
    page.evaluate(`setTimeout(async () => { ${script} })`).catch(() => {});
    await paused;
    return () => session.send("Debugger.disable");
  }

  test("loses its transaction, even as the owner", async (context) => {
    const [hanging, other] = await newTabs(context, 2);
    await beginTransaction(hanging);
    const resume = await hang(hanging, "debugger");
    await add(other, "meanwhile");
    await resume();
    assert.equal(await hanging.evaluate(() => finish()), "TRANSACTION");
    assert.deepEqual(await notes(hanging), ["first", "meanwhile"]);
  });

  test("loses a write that waits for its file", async (context) => {
    const [owner, hanging] = await newTabs(context, 2);
    const resume = await hang(
      hanging,
      `const file = t.csv("body\\n" + "from the file\\n".repeat(500000));
      file.slice = (start, end) => {
        if (end === file.size) debugger;
        return Blob.prototype.slice.call(file, start, end);
      };
      await db.register("notes.csv", file);
      globalThis.writing = t.failureOf(db.query("INSERT INTO notes FROM 'notes.csv'"));`,
    );
    await add(owner, "meanwhile");
    await resume();
    // The browser may drop the answer while the page is paused.
    assert.match(await hanging.evaluate(async () => (await writing).code), /^(TRANSACTION|OUTCOME_UNKNOWN)$/);
    assert.deepEqual(await notes(hanging), ["first", "meanwhile"]);
  });

  test("with the engine in it, fails the others' calls until it goes on", async (context) => {
    const [owner, other] = await newTabs(context, 2);
    const blocked = once(held, "request");
    const stopped = owner.workers()[0].evaluate(() => {
      const request = new XMLHttpRequest();
      request.open("GET", `${location.origin}/held`, false);
      request.send();
    });
    const [release] = await blocked;
    const failure = await other.evaluate(() =>
      t.failureOf(db.query("DELETE FROM notes WHERE false")).then(({ code }) => code),
    );
    assert.equal(failure, "OUTCOME_UNKNOWN");
    release();
    await Promise.all([stopped, add(other, "afterwards")]);
    assert.deepEqual(await notes(owner), ["afterwards", "first"]);
  });
});

test("a worker of the page's own can be the owner, with worker: false", async (context) => {
  const page = await newTab(context);
  const outcome = await page.evaluate(async (script) => {
    const source = `import { Database } from "${location.origin}/pkg/dist/index.js";
      const db = await Database.open({ path: "own", worker: false });
      await db.exec("${script}");
      onmessage = () => db.close().then(postMessage);
      postMessage(0);`;
    const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
    const heard = () => new Promise((onmessage) => Object.assign(worker, { onmessage }));
    await heard();
    const { code } = await t.failureOf(t.Database.open({ path: "own", worker: false }));
    const db = await t.Database.open({ path: "own" });
    const look = async () => [await t.scalar(db, "FROM notes"), db.info.isOwner];
    const before = await look();
    worker.postMessage(0);
    await heard();
    return [code, before, await look()];
  }, NOTES);
  assert.deepEqual(outcome, ["UNSUPPORTED", ["first", false], ["first", true]]);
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

test("a following tab reads and writes its own files, and its live query outlasts the owner", async (context) => {
  const [owner, other] = await newTabs(context, 2);
  const exported = await other.evaluate(async () => {
    globalThis.seen = [];
    await db.live("SELECT body FROM notes", [], ({ changes }) => seen.push(changes.added.map(({ body }) => body)));
    await db.register("all.parquet", await new Response(await db.export("FROM notes", { format: "parquet" })).blob());
    await db.load("notes", t.csv("body\nloaded\n"));
    await db.pipeline({ input: t.csv("piped\n"), filters: [{ select: "message AS body" }], output: { table: "notes" } })
      .done;
    globalThis.endless = db.pipeline({ input: new ReadableStream(), output: { table: "lines" } });
    await endless.ready;
    return new Response(await db.export("FROM 'all.parquet'", { format: "csv" })).text();
  });
  assert.match(exported, /^body\r?\nfirst\r?\n$/);
  await assert.rejects(owner.evaluate(() => db.query("FROM 'all.parquet'").then(() => {})));
  await add(owner, "by the owner");
  await kill(owner);
  assert.equal(await other.evaluate(async () => (await t.failureOf(endless.done)).code), "OUTCOME_UNKNOWN");
  await other.evaluate(() => db.query("INSERT INTO notes SELECT body || ' again' FROM 'all.parquet'").then(() => {}));
  await other.waitForFunction(() => seen.flat().length >= 5);
  const added = await other.evaluate(() => seen.flat().sort());
  assert.deepEqual(added, ["by the owner", "first", "first again", "loaded", "piped"]);
});
