import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { Database } from "../../pkg/dist/index.js";
import { PATIENCE_MILLISECONDS } from "../support/database.mjs";

const CLI = fileURLToPath(new URL("../../pkg/dist/cli.js", import.meta.url));
const ENDLESS_QUERY = "SELECT max(a.range % (b.range + 1)) FROM range(10000000) a, range(10000000) b";
const cwd = mkdtempSync(join(tmpdir(), "basalt-cli-"));
const env = { ...process.env, BASALT_HISTORY: join(cwd, "history") };
writeFileSync(join(cwd, "trips.csv"), "city,fare\nOslo,12.5\n東京,7\nOslo,8\n");
after(() => rmSync(cwd, { recursive: true }));

function run(args, options) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, ...args], {
    cwd,
    env,
    encoding: "utf8",
    ...options,
  });
  return { status, stdout, stderr };
}

const printed = (stdout) => ({ status: 0, stdout, stderr: "" });

/** Starts a program, and gives a way to wait for what it prints. */
function watch(context, program, args) {
  const child = spawn(program, args, { cwd, env });
  context.after(() => child.kill());
  let seen = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    seen += text;
  });
  async function until(pattern) {
    while (!pattern.test(seen))
      await once(child.stdout, "data", { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    const match = pattern.exec(seen);
    seen = seen.slice(match.index + match[0].length);
    return match[0];
  }
  return { child, until };
}

test("a script is split where the engine's parser splits it", async (context) => {
  const db = await Database.open();
  context.after(() => db.close());
  assert.deepEqual(await db.statements("-- a; b\nSELECT '🌋;'; EXPLAIN FROM t;\n;  DROP TABLE t -- end"), [
    { text: "SELECT '🌋;'", kind: "query", line: 2, column: 1 },
    { text: "EXPLAIN FROM t", kind: "explain", line: 2, column: 14 },
    { text: "DROP TABLE t", kind: "other", line: 3, column: 4 },
  ]);
});

test("piped output is CSV, and other formats are asked for", () => {
  const query = "SELECT city, sum(fare) AS total FROM 'trips.csv' GROUP BY city ORDER BY city";
  assert.deepEqual(run([query]), printed("city,total\nOslo,20.5\n東京,7.0\n"));
  assert.deepEqual(JSON.parse(run([query, "--json"]).stdout), [
    { city: "Oslo", total: 20.5 },
    { city: "東京", total: 7 },
  ]);
  writeFileSync(join(cwd, "totals.parquet"), run([query, "--format", "parquet"], { encoding: "buffer" }).stdout);
  assert.deepEqual(run(["SELECT city FROM 'totals.parquet' WHERE total > 10"]), printed("city\nOslo\n"));
});

test("a table lines up, counts the rows that it leaves out, and shows control characters as text", () => {
  const query = "SELECT * FROM (VALUES ('東京', 7), ('a' || chr(27) || '[2J', NULL), ('c', 1)) t(name, n)";
  const lines = [
    "┌──────────┬─────────┐",
    "│ name     │       n │",
    "│ varchar  │ integer │",
    "├──────────┼─────────┤",
    "│ 東京     │       7 │",
    "│ a\\x1b[2J │    NULL │",
    "└──────────┴─────────┘",
    "3 rows; the first 2 are shown, and --max-rows shows more\n",
  ];
  assert.deepEqual(run([query, "--format", "table", "--max-rows", "2"]), printed(lines.join("\n")));
});

test("a database keeps what a script and standard input write", () => {
  writeFileSync(join(cwd, "setup.sql"), "CREATE TABLE t AS FROM 'trips.csv';\nDELETE FROM t WHERE fare < 8;");
  assert.deepEqual(run(["store", "setup.sql"]), printed(""));
  assert.deepEqual(run(["store"], { input: "INSERT INTO t VALUES ('Lima', 1)" }), printed(""));
  assert.deepEqual(run(["store", "SELECT count(*) AS n FROM t"]), printed("n\n3\n"));
});

test("a script that ends inside a transaction fails, and keeps only what was committed", () => {
  const script = "CREATE TABLE t (n INT); BEGIN; INSERT INTO t VALUES (1); COMMIT; BEGIN; INSERT INTO t VALUES (2)";
  const { status, stderr } = run(["unfinished", script]);
  assert.equal(status, 1);
  assert.match(stderr, /ends inside a transaction.*COMMIT/);
  assert.deepEqual(run(["unfinished", "BEGIN; FROM t; COMMIT"]), printed("n\n1\n"));
});

test("SQL may start with a comment", () => {
  for (const sql of ["-- one\nSELECT 1 AS a", "--format=json\r\nSELECT 1 AS a", "--\nSELECT 1 AS a -- from a.sql"]) {
    assert.deepEqual(run([sql, "--threads", "1"]), printed("a\n1\n"));
  }
});

test("failures have their exit codes, and point at the mistake", () => {
  const failed = run(["SELECT 1 AS a;\nSELECT fair FROM 'trips.csv'; SELECT 2"]);
  assert.deepEqual([failed.status, failed.stdout], [1, "a\n1\n"]);
  assert.match(failed.stderr, /Did you mean "fare".*\nLine 2: SELECT fair FROM 'trips.csv'\n {15}\^\n$/);
  for (const [args, status, message] of [
    [["FROM 'missing.csv'"], 1, /missing\.csv/],
    [["missing.sql"], 1, /missing\.sql/],
    [["--fromat", "csv"], 2, /--fromat/],
    [["SELECT 1", "--format", "xml"], 2, /no format "xml"/],
    [["SELECT 1", "--threads", "0"], 2, /--threads takes a whole number from 1 to 64/],
    [["trips.csv"], 2, /FROM 'trips.csv'/],
  ]) {
    const outcome = run(args);
    assert.equal(outcome.status, status, outcome.stderr);
    assert.match(outcome.stderr, message);
  }
});

test("a script in another encoding is refused, and does not store mangled text", () => {
  const { status, stdout, stderr } = run([], { input: Buffer.from("SELECT 'café'", "latin1") });
  assert.deepEqual([status, stdout], [1, ""]);
  assert.match(stderr, /not valid UTF-8/);
  assert.deepEqual(run([], { input: "\ufeffSELECT 'café' AS a" }), printed("a\ncafé\n"));
});

test("a second result is refused, and does not spoil a binary file", () => {
  const script = "CREATE TABLE t AS SELECT 1 AS a; FROM t; DROP TABLE t; SELECT 2 AS b";
  const { status, stdout, stderr } = run([script, "--format", "parquet"], { encoding: null });
  assert.equal(status, 1);
  assert.match(String(stderr), /holds one result/);
  writeFileSync(join(cwd, "first.parquet"), stdout);
  assert.deepEqual(run(["FROM 'first.parquet'"]), printed("a\n1\n"));
});

test("Ctrl-C ends with 130, and a reader that leaves early is no failure", async (context) => {
  const interrupted = watch(context, process.execPath, [CLI, `SELECT 'started'; ${ENDLESS_QUERY}`]);
  await interrupted.until(/started\n/);
  interrupted.child.kill("SIGINT");
  assert.equal((await once(interrupted.child, "exit"))[0], 130);

  const long = watch(context, process.execPath, [CLI, "FROM range(1000000000000)"]);
  await long.until(/range\n0\n/);
  long.child.stdout.destroy();
  assert.equal((await once(long.child, "exit"))[0], 0);
});

test("on a terminal it is a shell, with progress and history", {
  skip: process.platform !== "linux",
}, async (context) => {
  const startShell = () => watch(context, "script", ["-qec", `exec "${process.execPath}" "${CLI}"`, "/dev/null"]);
  const converse = async ({ child, until }, exchanges) => {
    for (const [typed, expected] of exchanges) {
      child.stdin.write(typed);
      await until(expected);
    }
    child.stdin.write("exit\r");
    assert.equal((await once(child, "exit"))[0], 0);
  };
  await converse(startShell(), [
    ["", /basalt> /],
    ["SELECT 'a;\r", /…> /],
    ["b' AS text;\r", /│ a;\\nb +│[^>]*basalt> /],
    [`${ENDLESS_QUERY};\r`, /\d\.\d s/],
    ["\x03", /cancelled[^>]*basalt> /i],
    ["SELECT 6 * 7;\r", / 42 │[^>]*basalt> /],
  ]);
  assert.match(readFileSync(env.BASALT_HISTORY, "utf8"), /SELECT 6 \* 7;\n$/);
  await converse(startShell(), [
    ["", /basalt> /],
    ["\x1b[A\r", / 42 │[^>]*basalt> /],
  ]);
});
