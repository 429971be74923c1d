import assert from "node:assert/strict";
import { test } from "node:test";
import {
  arrays,
  failureOf,
  leftovers,
  NOTHING_LEFT,
  open,
  scalar,
  sleep,
  stations,
  until,
} from "../support/database.mjs";
import { manualFeed, sendEvents, serveFeeds } from "../support/feeds.mjs";

const ROUNDS = Number(process.env.BASALT_PIPELINE_ROUNDS ?? 8);
const numbers = (count) => Array.from({ length: count }, (_, n) => String(n));
const parseNumber = { grok: "^%{INT:n:int}" };

/** A callback that waits until it is opened. */
function gate() {
  const state = { rows: [] };
  const opened = new Promise((resolve) => Object.assign(state, { open: resolve }));
  return Object.assign(state, { output: (rows) => opened.then(() => state.rows.push(...rows)) });
}

function seeded(seed) {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1_103_515_245) + 12_345) >>> 0;
    return (state >>> 8) % below;
  };
}

for (const options of [{}, { tuning: "tiny" }, { worker: false }]) {
  test(`random workers, batches and stalls give the rows of one worker, with ${JSON.stringify(options)}`, async (context) => {
    const db = await open(context, options);
    const lines = numbers(600).flatMap((n) =>
      n % 11 === 0 ? ["junk"] : [`${n} {"v":${n % 7 ? n : '"x"'}}`, ...(n % 5 ? [] : [" more"])],
    );
    const run = async (random, ordered = true) => {
      const [seen, workers, stall] = [[], () => 1 + random(6), () => (random(8) === 1 ? sleep(random(3)) : undefined)];
      async function* input() {
        const bytes = Buffer.from(lines.join("\n"));
        for (let at = 0, size = 1; at < bytes.length; at += size, size = 1 + random(900) || 1, await stall())
          yield bytes.subarray(at, at + size);
      }
      await db.exec("DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS d");
      const filters = [
        { multiline: { pattern: "^ ", timeoutMs: 60_000 } },
        { grok: "^%{INT:n:int} (?<body>[^\\n]*)", workers: workers() },
        { json: "body", workers: workers() },
        { where: "(v + n) % 3 > 0", workers: workers() },
        { function: async (rows) => (await stall()) ?? rows.filter(({ n }) => n % 13), workers: workers() },
        { select: "n, v, length(message) AS size", workers: workers() },
      ];
      const callback = (rows) => seen.push(...rows) && stall();
      const output = [
        { table: "t", workers: workers() },
        { callback, workers: workers() },
      ];
      const sizes = { batchRows: 1 + random(40) || 4096, queueBytes: 1 << (21 - random(12)), flushMs: random(5) };
      const pipeline = db.pipeline({ input: input(), filters, output, deadLetter: "d", ordered, ...sizes });
      await pipeline.done;
      for (const at of pipeline.metrics().filter(({ kind }) => kind !== "multiline"))
        assert.equal(at.in, at.out + at.dropped + at.failed, at.station);
      const { rows } = await db.query("FROM t");
      if (!ordered) for (const list of [rows, seen]) list.sort((one, other) => one.n - other.n);
      assert.deepEqual(seen, rows);
      return [
        rows,
        await arrays(db, "SELECT line, station, text FROM d ORDER BY line"),
        pipeline.metrics().map((at) => [at.in, at.out, at.failed]),
      ];
    };
    const wanted = await run((below) => (below === 900 ? 899 : below === 40 ? 39 : 0));
    assert.ok(wanted[0].length > 200 && wanted[1].length > 100);
    for (let round = 1; round <= ROUNDS; round++)
      assert.deepEqual(await run(seeded(round), round % 4 > 0), wanted, `seed ${round}`);
    await db.exec("DROP TABLE t; DROP TABLE d");
    assert.deepEqual(await leftovers(db), NOTHING_LEFT);
  });
}

test("a stalled output stalls the source, and stop() drains what was read", async (context) => {
  const [db, slow] = [await open(context), gate()];
  let [made, isClosed] = [0, false];
  async function* endless() {
    try {
      for (;;) yield `${made++} ${"x".repeat(100)}`;
    } finally {
      isClosed = true;
    }
  }
  const pipeline = db.pipeline({ input: endless(), filters: [parseNumber], output: slow.output, queueBytes: 50_000 });
  await until(() => stations(pipeline).input?.stalledMs > 100);
  await until(() =>
    scalar(db, "SELECT queued_rows > 0 AND stalled_ms > 0 FROM system.pipelines WHERE station = 'grok'"),
  );
  for (let before; made !== before; await sleep(100)) {
    before = made;
    assert.ok(made < 10_000, `${made} lines were read`);
  }
  const stopped = pipeline.stop();
  slow.open();
  assert.equal((await stopped).rows, made);
  assert.ok(isClosed && slow.rows.every(({ n }, at) => n === at));
});

test("a quiet feed is flushed into a live query, and waits for a transaction", async (context) => {
  const [db, feed, seen] = [await open(context), manualFeed(), []];
  const pipeline = db.pipeline({
    input: feed.input,
    filters: [{ multiline: { pattern: "^ ", timeoutMs: 100 } }],
    output: { table: "t" },
  });
  await pipeline.ready;
  await db.live("SELECT list(message) AS messages FROM t", [], ({ rows }) => seen.push(rows[0].messages?.join()));
  feed.push("a");
  await until(() => seen.at(-1) === "a");
  await db.exec("SET lock_wait_timeout = 1; BEGIN; DELETE FROM t");
  feed.push("c");
  await sleep(1300);
  await db.exec("ROLLBACK");
  await until(() => seen.at(-1) === "a,c");
  feed.push("d", "e");
  assert.equal((await pipeline.stop()).rows, 4);
});

test("streams, their views and a WritableStream follow", async (context) => {
  const [db, written] = [await open(context), []];
  await db.exec("CREATE STREAM s (n BIGINT); CREATE MATERIALIZED VIEW v AS SELECT sum(n) AS total FROM s");
  const writable = new WritableStream({
    write: (rows) => void written.push(...rows),
    close: () => void written.push("closed"),
  });
  await db.pipeline({ input: numbers(3), filters: [parseNumber, { select: "n" }], output: [{ stream: "s" }, writable] })
    .done;
  assert.deepEqual([await scalar(db, "FROM v"), written], [3, [{ n: 0 }, { n: 1 }, { n: 2 }, "closed"]]);
});

test("a failure says how far the input is committed, and the table has just that", async (context) => {
  const db = await open(context, { tuning: "tiny" });
  const cause = new Error("no more");
  async function* broken() {
    yield* numbers(50);
    throw cause;
  }
  const cases = [
    ["", { input: broken() }, "IO"],
    ["", { output: [{ table: "t" }, (rows) => rows.some(({ n }) => n === 50) && Promise.reject(cause)] }, "IO"],
    ["CHECK (n <> 50)", {}, "CONSTRAINT"],
  ];
  for (const [rule, options, code] of cases) {
    await db.exec(`CREATE OR REPLACE TABLE t (n INT ${rule})`);
    const error = await failureOf(
      db.pipeline({ input: numbers(100), filters: [parseNumber], output: { table: "t" }, batchRows: 5, ...options })
        .done,
    );
    const [{ lines }] = error.committed;
    assert.deepEqual([error.code, error.cause], [code, rule ? undefined : cause]);
    assert.ok(lines > 35 && lines <= 50 && error.message.includes(`Committed: ${lines} lines`), error.message);
    assert.deepEqual(await arrays(db, "SELECT count(*), max(n) + 1 FROM t"), [[lines, lines]]);
  }
});

test("a signal ends a pipeline at once, and closing drains it", async (context) => {
  const [db, controller, feed, seen] = [await open(context), new AbortController(), manualFeed(), []];
  const stuck = db.pipeline({
    input: ["a"],
    output: () => controller.abort() ?? new Promise(() => {}),
    signal: controller.signal,
  });
  assert.equal((await failureOf(stuck.done)).code, "CANCELLED");
  const pipeline = db.pipeline({
    input: feed.input,
    filters: [{ multiline: { pattern: "^ " } }],
    output: (rows) => seen.push(...rows),
  });
  feed.push("held");
  await until(() => stations(pipeline).multiline?.in === 1);
  await db.close();
  assert.deepEqual([(await failureOf(pipeline.done)).code, seen], ["CLOSED", [{ message: "held" }]]);
});

for (const shed of ["newest", "oldest", "sample"]) {
  test(`shedding the ${shed} keeps the source moving, and counts what it drops`, async (context) => {
    const [db, slow, count] = [await open(context), gate(), 50_000];
    const pipeline = db.pipeline({
      input: numbers(count),
      filters: [parseNumber, { shed }],
      output: slow.output,
      queueBytes: 100_000,
      batchRows: 100,
    });
    await until(() => stations(pipeline).shed?.in === count);
    assert.ok(stations(pipeline).shed.queuedBytes < 120_000);
    slow.open();
    assert.equal((await pipeline.done).committed[0].lines, count);
    const kept = slow.rows.map(({ n }) => n);
    const jumps = kept.filter((n, at) => at > 0 && n !== kept[at - 1] + 1).length;
    assert.ok(kept.length < count / 4 && kept.every((n, at) => at === 0 || n > kept[at - 1]));
    assert.equal(kept.length + stations(pipeline).shed.dropped, count);
    assert.deepEqual([kept.at(-1) === count - 1, jumps > 50], [shed === "oldest", shed === "sample"]);
  });
}

test("a source that cannot be paused overflows, unless a filter sheds", async (context) => {
  const db = await open(context);
  class Flood {
    constructor() {
      setTimeout(() => {
        this.onopen();
        for (const data of numbers(20_000)) this.onmessage({ data });
      });
    }
    close() {}
  }
  const input = { websocket: "ws://127.0.0.1/", WebSocket: Flood, bufferBytes: 10_000 };
  const error = await failureOf(db.pipeline({ input, output: gate().output }).done);
  assert.match(`${error.code} ${error.message}`, /^LIMIT_EXCEEDED.*overflowed.*shed/);
  const seen = [];
  const pipeline = db.pipeline({
    input,
    filters: [{ shed: "oldest" }],
    output: (rows) => seen.push(...rows),
    queueBytes: 4000,
  });
  await until(() => seen.at(-1)?.message === "19999");
  await pipeline.stop();
  assert.equal(seen.length + stations(pipeline).input.dropped + stations(pipeline).shed.dropped, 20_000);
});

test("server-sent events resume after a lost connection, which is counted", async (context) => {
  const [db, seen] = [await open(context), []];
  const address = await serveFeeds(context, { handle: sendEvents });
  const pipeline = db.pipeline({
    input: { events: `http://${address}/`, format: "jsonl" },
    output: (rows) => seen.push(...rows),
  });
  await until(() => seen.length === 4);
  await pipeline.stop();
  assert.deepEqual([seen.map(({ n }) => n), stations(pipeline).input.gaps], [[1, 2, 3, 4], 1]);
});
