/**
 * Runs the `js` blocks of the README and of each page in docs/, in order with that page's `sql` blocks. A page starts in a
 * folder with trips.csv, and with a database `db` that has it as the table `trips`. A block that needs a page, a server
 * or another package, or that never ends, is marked `js no-run`.
 */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

const inRepository = (path) => new URL(`../../${path}`, import.meta.url);
const PACKAGE = JSON.stringify(inRepository("pkg/dist/index.js"));
const TRIPS = "id,ts,city,fare\n1,2026-03-01 08:00,Oslo,12.5\n2,2026-03-01 10:30,Lima,7\n3,2026-03-02 09:15,Oslo,8\n";

function toStep({ language, code }, at) {
  const room = /CREATE TABLE trips\b/.test(code) ? 'await db.query("DROP TABLE trips");' : "";
  return room + (language === "sql" ? `await db.exec(${JSON.stringify(code)});` : `await import("./block-${at}.mjs");`);
}

const pages = ["README.md", ...readdirSync(inRepository("docs")).map((name) => `docs/${name}`)];
for (const page of pages.filter((name) => name.endsWith(".md"))) {
  const found = readFileSync(inRepository(page), "utf8").matchAll(/^```(?<language>js|sql)\n(?<code>.*?)^```/gms);
  const blocks = Array.from(found, ({ groups }) => groups);
  if (!blocks.some(({ language }) => language === "js")) continue;

  test(`the examples of ${page} run`, async (context) => {
    const cwd = mkdtempSync(join(tmpdir(), "basalt-docs-"));
    context.after(() => rmSync(cwd, { recursive: true }));
    const write = (name, text) => writeFileSync(join(cwd, name), text);
    write("trips.csv", TRIPS);
    for (const [at, { code }] of blocks.entries()) write(`block-${at}.mjs`, code.replaceAll('"basaltdb"', PACKAGE));
    write(
      "page.mjs",
      `import * as basalt from ${PACKAGE};
      Object.assign(globalThis, basalt, { db: await basalt.Database.open({ allowPaths: true }) });
      await db.load("trips", "trips.csv");
      ${blocks.map(toStep).join("\n")}
      console.log("finished");
      process.exit();`,
    );
    const { stdout } = await promisify(execFile)(process.execPath, ["page.mjs"], { cwd, timeout: 60_000 });
    assert.match(stdout, /finished\n$/);
  });
}
