/** Trino's client protocol, against a stand-in that misbehaves on request. tests/cluster has the real one. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { inspect, promisify } from "node:util";
import { Database } from "../../pkg/dist/index.js";
import { arrays, failureOf, leftovers, NOTHING_LEFT, open, scalar, sleep, until } from "../support/database.mjs";
import { CLI, listen, mockTrino } from "../support/trino.mjs";

const QUERY = "SELECT n FROM lake.s.t";
const SECRET = "hunter2-token";
const headers = { Authorization: `Bearer ${SECRET}` };

const rows = (...numbers) => ({ data: numbers.map((n) => [n]) });
const status = (code, headers, body) => (response) => response.writeHead(code, headers).end(body);
const hangUp = (response) => response.destroy();
const silence = () => {};
const methods = (mock) => mock.requests.map(({ method }) => method).join(" ");
const deleted = (mock) => until(() => methods(mock).endsWith("DELETE"));

async function attached(context, steps, options, mockOptions) {
  const [db, mock] = [await open(context), await mockTrino(context, mockOptions)];
  await db.attach("lake", { type: "trino", url: mock.url, ...options });
  mock.steps = steps;
  return { db, mock };
}

test("rows come through empty pages, and 64-bit integers stay exact", async (context) => {
  const steps = [{}, { data: [] }, rows(1, "9007199254740993n"), { data: null }, rows(3), {}];
  const { db, mock } = await attached(context, steps, { user: "ann" });
  const result = await db.query(QUERY);
  assert.deepEqual([result.rows.map(({ n }) => n), result.engine], [[1, 9007199254740993n, 3], "remote"]);
  assert.equal(methods(mock), "POST GET GET GET GET GET");
  const sent = Object.entries(mock.requests[0].headers).filter(([name]) => name.startsWith("x-trino-"));
  assert.deepEqual(Object.fromEntries(sent), {
    "x-trino-user": "ann",
    "x-trino-source": "basalt",
    "x-trino-catalog": "lake",
    "x-trino-time-zone": "UTC",
    "x-trino-client-capabilities": "PARAMETRIC_DATETIME",
  });
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("a request is repeated after 429, 502, 503, 504 and a broken connection", async (context) => {
  const steps = [status(503), status(502), rows(1), status(504), hangUp, rows(2), status(429), rows(3)];
  const { db, mock } = await attached(context, steps);
  assert.deepEqual(await arrays(db, QUERY), [[1], [2], [3]]);
  assert.equal(methods(mock), "POST POST POST GET GET GET GET GET");
  assert.equal(new Set(mock.requests.slice(3, 6).map(({ url }) => url)).size, 1);
});

test("Retry-After is waited for, unless it is longer than the timeout", async (context) => {
  const { db, mock } = await attached(context, [status(429, { "Retry-After": "1" }), rows(1)]);
  const start = performance.now();
  assert.equal(await scalar(db, QUERY), 1);
  assert.ok(performance.now() - start >= 990);
  for (const later of ["3600", new Date(Date.now() + 3_600_000).toUTCString()]) {
    mock.steps = [status(429, { "Retry-After": later }), rows(1)];
    await assert.rejects(db.query(QUERY), { code: "UNAVAILABLE", message: /status 429/ });
  }
});

test("tries come to an end", async (context) => {
  const { db, mock } = await attached(context, [rows(1), ...Array(50).fill(status(503))]);
  await assert.rejects(db.query(QUERY), { code: "UNAVAILABLE", message: /status 503/ });
  assert.ok(mock.requests.filter(({ method }) => method === "GET").length <= 10);
  await deleted(mock);
});

test("a write that may have got through is not sent again", async (context) => {
  const { db, mock } = await attached(context, []);
  for (const lost of [status(502), status(504), hangUp]) {
    Object.assign(mock, { steps: [status(503), lost, ...Array(5).fill({ nextUri: null })], requests: [] });
    await assert.rejects(db.query("DROP TABLE lake.s.t"), { code: "UNAVAILABLE" });
    assert.equal(methods(mock), "POST POST");
  }
});

test("an error after data fails the call with Trino's message", async (context) => {
  const error = { message: "Worker 7 is gone", errorName: "REMOTE_HOST_GONE" };
  const { db, mock } = await attached(context, [rows(1), rows(2), { error }]);
  await assert.rejects(db.query(QUERY), {
    name: "BasaltError",
    code: "REMOTE",
    message: /Worker 7 is gone.*HOST_GONE/,
  });
  mock.steps = [rows(1), { ...rows(2), error }];
  await assert.rejects(db.query(`CREATE TABLE copy AS ${QUERY}`), { code: "REMOTE" });
  await assert.rejects(db.query("FROM copy"), { code: "UNKNOWN_TABLE" });
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("an answer that is cut short or is not Trino's is never a short result", async (context) => {
  const { db, mock } = await attached(context, []);
  const cutOff = (response) => response.writeHead(200).write('{"id":"q","data":[[2]]}', () => response.destroy());
  for (const [bad, code] of [
    [status(200, {}, '{"id":"q","data":[[2],'), "REMOTE"],
    [status(200, {}, "<html>Sign in</html>"), "REMOTE"],
    [status(200, {}, "{}"), "REMOTE"],
    [status(200, {}, "null"), "REMOTE"],
    [status(200), "REMOTE"],
    [status(204), "REMOTE"],
    [{ data: { segments: [] } }, "REMOTE"],
    [{ nextUri: null, stats: { state: "FAILED" } }, "REMOTE"],
    [status(404), "REMOTE"],
    [status(410), "REMOTE"],
    [status(500), "REMOTE"],
    [status(401), "FORBIDDEN"],
    [cutOff, "UNAVAILABLE"],
  ]) {
    mock.steps = [rows(1), ...Array(10).fill(bad)];
    await assert.rejects(db.query(QUERY), { code }, inspect(bad));
  }
});

test("a silent or unreachable cluster is a clear error, and local tables work", async (context) => {
  const { db, mock } = await attached(context, [rows(1), silence, {}]);
  await db.query("CREATE TABLE local AS SELECT 7 AS n");
  const stop = new AbortController();
  const waiting = failureOf(db.query(QUERY, [], { signal: stop.signal }));
  await until(() => mock.requests.length === 2);
  await db.query("INSERT INTO local VALUES (1)");
  stop.abort();
  assert.equal((await waiting).code, "CANCELLED");

  for (const handler of [silence, (_, response) => response.write("{")]) {
    const { url } = await listen(context, handler);
    const attaching = db.attach("mute", { type: "trino", url, timeoutMs: 200 });
    await assert.rejects(attaching, { code: "UNAVAILABLE", message: /silent for 0.2 s/ });
  }
  mock.close();
  await assert.rejects(db.query(QUERY), { code: "UNAVAILABLE", message: /^Trino at http.* cannot be reached/ });
  assert.equal(await scalar(db, "SELECT sum(n) FROM local"), 8);
  const local = "IN ('memory', 'temp')";
  assert.equal(
    await scalar(db, `SELECT table_name FROM information_schema.tables WHERE table_catalog ${local}`),
    "local",
  );
  assert.equal(await scalar(db, `SELECT name FROM (SHOW ALL TABLES) WHERE database ${local}`), "local");
});

test("local calls do not wait for a cluster, and a signal or close ends an attach", async (context) => {
  let isSilent = false;
  const sometimes = (...request) => (isSilent ? new Promise(() => {}) : fetch(...request));
  const patient = { fetch: sometimes, timeoutMs: 2 ** 30 };
  const { db, mock } = await attached(context, [], patient);
  isSilent = true;
  const stop = new AbortController();
  const attach = (signal) => failureOf(db.attach("other", { type: "trino", url: mock.url, ...patient, signal }));
  const waiting = [attach(stop.signal), attach(), failureOf(db.query(QUERY))];
  await db.query("CREATE TABLE local AS SELECT 7 AS n");
  assert.equal(await scalar(db, "FROM local"), 7);
  stop.abort();
  assert.equal((await waiting[0]).code, "CANCELLED");
  await db.close();
  assert.deepEqual(
    (await Promise.all(waiting)).map(({ code }) => code),
    ["CANCELLED", "CLOSED", "CLOSED"],
  );
});

test("a stream that is not read fetches no further, and break deletes the query", async (context) => {
  const page = rows(...Array(20_000).keys());
  const { db, mock } = await attached(context, Array(500).fill(page));
  for await (const _ of db.stream(QUERY)) {
    await sleep(500);
    assert.ok(mock.requests.length < 30, `${mock.requests.length} pages were fetched`);
    break;
  }
  await deleted(mock);
  assert.deepEqual(await leftovers(db), NOTHING_LEFT);
});

test("cancelling deletes the query, even while its POST is under way", async (context) => {
  let answer;
  const late = (_, send) => {
    answer = () => send({});
  };
  const { db, mock } = await attached(context, [late, silence]);
  const stop = new AbortController();
  const failed = failureOf(db.query(QUERY, [], { signal: stop.signal }));
  await until(() => answer);
  stop.abort();
  await db.status();
  answer();
  assert.equal((await failed).code, "CANCELLED");
  await deleted(mock);
});

test("close deletes the queries that are under way before it resolves", async (context) => {
  const { db, mock } = await attached(context, [{}, silence, {}]);
  const failed = failureOf(db.query(QUERY));
  await until(() => mock.requests.length === 2);
  await db.close();
  assert.equal(methods(mock), "POST GET DELETE");
  assert.equal((await failed).code, "CLOSED");
});

test("a cancelled publish deletes its query and then drops its staging table, before it rejects", async (context) => {
  const { db, mock } = await attached(context, []);
  const stop = new AbortController();
  const answer = (_, send) => {
    const { method, body } = mock.requests.at(-1);
    if (method === "GET") stop.abort();
    else send(body.startsWith("INSERT") ? {} : { nextUri: null });
  };
  mock.steps = Array(20).fill(answer);
  const publish = "CREATE TABLE lake.s.t AS SELECT repeat('x', 1000) AS text FROM range(3000)";
  await assert.rejects(db.query(publish, [], { signal: stop.signal }), { code: "CANCELLED" });
  assert.match(methods(mock), /GET DELETE POST$/);
  assert.match(mock.requests.at(-1).body, /^DROP TABLE IF EXISTS .*staging/);
});

test("no request leaves the attached address, whatever nextUri or a redirect says", async (context) => {
  const other = await mockTrino(context);
  const behindProxy = { prefix: "/gateway/trino", advertised: other.url };
  const { db, mock } = await attached(context, [{}, rows(1), rows(2)], { headers }, behindProxy);
  assert.deepEqual(await arrays(db, QUERY), [[1], [2]]);
  for (const request of mock.everyRequest) {
    assert.deepEqual(
      [request.headers.authorization, request.headers["x-trino-user"]],
      [headers.Authorization, undefined],
    );
  }
  mock.steps = [status(307, { Location: `${other.url}/v1/statement` })];
  await assert.rejects(db.query(QUERY), { code: "REMOTE", message: /redirect/ });
  mock.steps = [{ nextUri: `${other.url}/elsewhere` }];
  await assert.rejects(db.query(QUERY), { code: "REMOTE" });
  assert.deepEqual(other.everyRequest, []);
});

test("credentials are in no error, plan or file, and attachments are not stored", async (context) => {
  const path = await mkdtemp(join(tmpdir(), "basalt-attach-"));
  const [db, mock] = [await open(context, { path }), await mockTrino(context)];
  const attach = (name, options) => db.attach(name, { type: "trino", url: mock.url, catalog: "lake", ...options });
  await attach("lake", { headers });
  mock.steps = [rows(1)];
  await db.query(`CREATE TABLE copy AS ${QUERY}`);
  const shown = [db, await arrays(db, `EXPLAIN ${QUERY}`)];
  for (const step of [
    status(401, {}, `Bad token ${SECRET}`),
    { error: { message: `Denied: ${headers.Authorization}` } },
  ]) {
    mock.steps = [step];
    shown.push(await failureOf(db.query(QUERY)));
  }
  for (const options of [
    { headers: { Authorization: `${SECRET}\nmore` } },
    { headers: SECRET },
    { url: mock.url.replace("//", `//ann:${SECRET}@`) },
    { url: `http://ann:${SECRET}@[` },
    { url: `${mock.url}?token=${SECRET}` },
    { headers, fetch: (_, init) => Promise.reject(new Error(`No route for ${init.headers.get("Authorization")}`)) },
  ]) {
    shown.push(await failureOf(attach("other", options)));
  }
  await db.close();
  for (const name of await readdir(path)) shown.push(await readFile(join(path, name), "latin1").catch(String));
  assert.ok(!inspect(shown, { depth: 9, showHidden: true, maxStringLength: null }).includes(SECRET));
  const reopened = await open(context, { path });
  context.after(() => rm(path, { recursive: true }));
  await assert.rejects(reopened.query(QUERY), { code: "UNKNOWN_TABLE" });
});

test("headers may be a function, and fetch the caller's own", async (context) => {
  let [tokens, fetches] = [0, 0];
  const { db, mock } = await attached(context, [{}, rows(1)], {
    headers: async () => ({ Authorization: `Bearer ${++tokens}` }),
    fetch: (url, init) => ++fetches && fetch(url, init),
  });
  assert.equal(await scalar(db, QUERY), 1);
  assert.equal(new Set(mock.everyRequest.map((request) => request.headers.authorization)).size, fetches);
});

test("attach checks its options, and a name belongs to one database until it is detached", async (context) => {
  const { db, mock } = await attached(context, []);
  const good = { type: "trino", url: mock.url, catalog: "LAKE" };
  for (const [name, options, code] of [
    ["lake", good, "ALREADY_EXISTS"],
    ["", good, "INVALID_ARGUMENT"],
    ["x", undefined, "INVALID_ARGUMENT"],
    ["x", { ...good, type: "postgres" }, "INVALID_ARGUMENT"],
    ["x", { ...good, url: "localhost:8080" }, "INVALID_ARGUMENT"],
    ["x", { ...good, password: "p" }, "UNSUPPORTED"],
    ["x", { ...good, signal: AbortSignal.abort() }, "CANCELLED"],
  ]) {
    await assert.rejects(db.attach(name, options), { code });
  }
  await assert.rejects(db.attach("x", { ...good, catalog: "pond" }), /no catalog "pond". It has: lake, system/);
  await assert.rejects((await open(context)).query(QUERY), { code: "UNKNOWN_TABLE" });
  await db.attach('a "b"', { ...good, url: `${mock.url}/`, schema: "s" });
  await db.detach("lake");
  await assert.rejects(db.query(QUERY), { code: "UNKNOWN_TABLE" });
  mock.steps = [rows(5)];
  assert.equal(await scalar(db, 'FROM "a ""b""".t'), 5);
});

test("ATTACH in SQL needs allowUrls, and holds from the next statement on", async (context) => {
  const mock = await mockTrino(context, { prefix: "/trino" });
  const script = (url) => `ATTACH '${url}' AS lake (TYPE trino, USER 'ann'); ${QUERY}`;
  await assert.rejects((await open(context)).exec(script(mock.url)), { code: "FORBIDDEN" });
  const db = await open(context, { allowUrls: [mock.url] });
  await assert.rejects(db.exec(script(`${mock.url}/../other`)), { code: "FORBIDDEN" });
  for (const url of ["", mock.url.replace("//", "//ann:secret@")]) {
    await assert.rejects(db.exec(script(url)), { code: "INVALID_ARGUMENT" });
  }
  assert.deepEqual(mock.everyRequest, []);
  mock.steps = [rows(4)];
  assert.deepEqual((await db.exec(script(mock.url)))[1].rows, [{ n: 4 }]);
  mock.steps = [rows(6)];
  assert.equal((await promisify(execFile)(process.execPath, [CLI, script(mock.url)])).stdout, "n\n6\n");
});

test("the CommonJS build loads the client at the first attach, and it fails with that build's errors", async (context) => {
  const require = createRequire(import.meta.url);
  const isLoaded = () => Object.keys(require.cache).some((path) => path.endsWith("trino.cjs"));
  const built = require("../../pkg/dist/index.cjs");
  assert.notEqual(built.Database, Database);
  const [db, mock] = [await built.Database.open(), await mockTrino(context)];
  context.after(() => db.close());
  assert.equal(isLoaded(), false);
  await assert.rejects(db.attach("pond", { type: "trino", url: mock.url }), built.BasaltError);
  assert.equal(isLoaded(), true);
});
