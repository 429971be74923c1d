/** Installs the package outside the checkout, as a user would, and runs a script on it. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const REPOSITORY = new URL("../..", import.meta.url);
const inRepository = (path) => fileURLToPath(new URL(path, REPOSITORY));

const SCRIPT = `
import { Database } from "basaltdb";
const db = await Database.open();
await db.load("trips", "trips.csv");
const { rows } = await db.query("SELECT sum(fare) AS total FROM trips WHERE city = ?", ["Oslo"]);
console.log(JSON.stringify(rows));
`;

const TYPED_SCRIPT = `${SCRIPT}
const typed = await db.query<{ n: number }>("SELECT 1 AS n");
export const n: number = typed.rows[0].n;
// @ts-expect-error: the types are real, not \`any\`.
await db.query("SELECT 1", [], { rowMode: "columns" });
`;

function createProject(context) {
  const cwd = mkdtempSync(join(tmpdir(), "basalt-install-"));
  context.after(() => rmSync(cwd, { recursive: true }));
  const files = {
    "package.json": '{ "private": true, "type": "module" }',
    "trips.csv": "city,fare\nOslo,12.5\nBergen,7\nOslo,8\n",
    "main.js": SCRIPT,
    "typed.ts": TYPED_SCRIPT,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return (program, args, env) =>
    execFileSync(program, args, { cwd, env: { ...process.env, ...env }, encoding: "utf8" });
}

function assertWorks(run) {
  assert.deepEqual(JSON.parse(run(process.execPath, ["main.js"])), [{ total: 20.5 }]);
}

test("from npm pack, with its types", (context) => {
  const run = createProject(context);
  const tarball = run("npm", ["pack", "--silent", inRepository(".")])
    .trim()
    .split("\n")
    .at(-1);
  run("npm", ["install", "--no-audit", `./${tarball}`]);
  assertWorks(run);
  run(inRepository("node_modules/.bin/tsc"), ["--noEmit", "--strict", "--module", "nodenext", "typed.ts"]);
});

test("from git, which builds the last commit", (context) => {
  const run = createProject(context);
  // Only to save minutes: no optimisation, and dependencies that stay built between runs.
  const env = { BASALT_PROFILE: "debug", BASALT_WASM_TARGET_DIR: inRepository("target/wasm-install") };
  run("npm", ["install", "--no-audit", `git+${REPOSITORY}`], env);
  assertWorks(run);
});
