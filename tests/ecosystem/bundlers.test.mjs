/** The packed tarball, under each way of getting it into a page or a process. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { build, createServer } from "vite";
import webpack from "webpack";
import { launch, serve } from "../support/browser.mjs";
import { createProject, ENV, REPOSITORY, tool } from "./project.mjs";

const QUERY = "SELECT sum(range) AS total FROM range(1000000)";
const TOTAL = 499_999_500_000;
/** Loads the client for Trino, which is a file of its own. No request is made. */
const ATTACH = `await db.attach("lake", {
  type: "trino",
  url: "http://127.0.0.1/",
  fetch: async () => Response.json({ id: "q", data: [["lake"]] }),
});`;
const report = (Database) => `
  ${Database}.open({ threads: 2 })
    .then(async (db) => {
      ${ATTACH}
      return (await db.query("${QUERY}")).rows[0].total + " on " + db.info.threads;
    })
    .catch((error) => error.stack)
    .then((text) => document.body.append(Object.assign(document.createElement("output"), { textContent: text })));`;
const page = (...scripts) => `<!doctype html><title>App</title><body>${scripts.join("")}`;
const STRICT_POLICY = { "Content-Security-Policy": "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };

let project;
let browser;

before(async () => {
  [project, browser] = await Promise.all([createProject(), launch()]);
  await project.write({
    "main.js": `import { Database } from "basaltdb";${report("Database")}`,
    "index.html": page('<script type="module" src="/main.js"></script>'),
  });
});

after(async () => {
  await browser?.close();
  await project?.remove();
});

async function assertAnswers(url, threads) {
  const tab = await browser.newPage();
  await tab.goto(url);
  assert.equal(await tab.locator("output").textContent({ timeout: 60_000 }), `${TOTAL} on ${threads}`);
  await tab.close();
}

async function served(context, folder, options) {
  const server = await serve({ root: join(project.root, folder), ...options });
  context.after(() => server.close());
  return server.url;
}

test("Vite's development server", async (context) => {
  const server = await createServer({ root: project.root, logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
  context.after(() => server.close());
  await server.listen();
  await assertAnswers(server.resolvedUrls.local[0], 1);
});

test("Vite's build, under a policy that allows only wasm-unsafe-eval", async (context) => {
  await build({ root: project.root, logLevel: "error", build: { outDir: "by-vite", reportCompressedSize: false } });
  await assertAnswers(await served(context, "by-vite", { headers: STRICT_POLICY }), 2);
});

test("webpack", async (context) => {
  const output = { path: join(project.root, "by-webpack") };
  const options = { mode: "production", context: project.root, entry: "./main.js", output, performance: false };
  const stats = await new Promise((resolve, reject) =>
    webpack(options, (e, stats) => (e ? reject(e) : resolve(stats))),
  );
  assert.equal(stats.toString("errors-warnings"), "webpack compiled successfully");
  await project.write({ "by-webpack/index.html": page('<script src="main.js"></script>') });
  await assertAnswers(await served(context, "by-webpack"), 2);
});

for (const [format, type] of [
  ["iife", ""],
  ["esm", "module"],
]) {
  test(`esbuild's ${format} format, with the one line that copies the files`, async (context) => {
    const esbuild = join(REPOSITORY, "node_modules/.bin/esbuild");
    await project.run(esbuild, ["main.js", "--bundle", `--format=${format}`, `--outdir=by-${format}/js`]);
    await project.run("bash", ["-c", `cp node_modules/basaltdb/pkg/dist/{basalt.wasm,worker.js} by-${format}/js`]);
    await project.write({ [`by-${format}/index.html`]: page(`<script type="${type}" src="js/main.js"></script>`) });
    await assertAnswers(await served(context, `by-${format}`), 2);
  });
}

test("script tags, from the page's origin and from another", async (context) => {
  const headers = { "Access-Control-Allow-Origin": "*", "Cross-Origin-Resource-Policy": "cross-origin" };
  const site = await served(context, ".");
  const elsewhere = await served(context, "node_modules/basaltdb/pkg/dist", { headers });
  for (const folder of ["/node_modules/basaltdb/pkg/dist/", elsewhere]) {
    await project.write({
      "classic.html": page(
        `<script src="${folder}basalt.global.js"></script>`,
        `<script>${report("Basalt.Database")}</script>`,
      ),
      "module.html": page(
        `<script type="module">import { Database } from "${folder}index.js";${report("Database")}</script>`,
      ),
    });
    for (const name of ["classic.html", "module.html"]) await assertAnswers(site + name, 2);
  }
});

test("files that are served from a place of the site's choosing", async (context) => {
  await project.run("bash", ["-c", "mkdir moved; cp node_modules/basaltdb/pkg/dist/{index,trino}.js moved"]);
  const folder = "/node_modules/basaltdb/pkg/dist";
  await project.write({
    "moved/index.html": page(`<script type="module">
      import { Database, setAssetUrls } from "./index.js";
      setAssetUrls({ wasm: "${folder}/basalt.wasm", worker: "${folder}/worker.js" });${report("Database")}</script>`),
  });
  await assertAnswers(`${await served(context, ".")}moved/index.html`, 2);
});

test("Next.js, which also imports it on the server", async (context) => {
  await project.write({
    "app/layout.js": "export default function Layout({ children }) { return <html><body>{children}</body></html>; }",
    "app/page.js": `"use client";
      import { Database } from "basaltdb";
      import { useLiveQuery } from "basaltdb/react";
      import { useEffect, useState } from "react";
      export default function Page() {
        const [db, setDb] = useState();
        useEffect(() => void Database.open().then(async (db) => { ${ATTACH} setDb(db); }), []);
        const { rows, isLoading, error } = useLiveQuery(db, "${QUERY}");
        return isLoading ? <p>Loading</p> : <output>{error?.message ?? rows[0].total + " on " + db.info.threads}</output>;
      }`,
  });
  await project.run(tool("next"), ["build"]);
  const server = spawn(tool("next"), ["start", "--hostname", "127.0.0.1", "--port", "0"], {
    cwd: project.root,
    env: ENV,
  });
  context.after(() => server.kill() && once(server, "exit"));
  const url = await new Promise((resolve, reject) => {
    server.stdout.on("data", (text) => /http:\S+/.test(text) && resolve(/http:\S+/.exec(text)[0]));
    server.on("exit", () => reject(new Error("Next.js stopped.")));
  });
  assert.match(await (await fetch(url)).text(), /<p>Loading<\/p>/);
  await assertAnswers(url, 1);
});

test("Node, by import and by require", async () => {
  const body = `Database.open().then(async (db) => { ${ATTACH} console.log((await db.query("${QUERY}")).rows[0].total); });`;
  await project.write({
    "script.mjs": `import { Database } from "basaltdb"; import "basaltdb/kysely"; ${body}`,
    "script.cjs": `const { Database } = require("basaltdb"); require("basaltdb/kysely"); ${body}`,
  });
  const withoutRequireOfModules = process.features.require_module ? ["--no-experimental-require-module"] : [];
  for (const args of [["script.mjs"], ["script.cjs"], [...withoutRequireOfModules, "script.cjs"]]) {
    assert.equal(await project.run(process.execPath, args), `${TOTAL}\n`);
  }
});

test("npx runs the command line", async () => {
  assert.equal(await project.run("npx", ["--offline", "basaltdb", QUERY]), `total\n${TOTAL}\n`);
});

test("publint and attw find nothing", async () => {
  assert.match(
    await project.run(tool("publint"), ["run", project.tarball, "--level", "warning", "--strict"]),
    /All good/,
  );
  const assets = ["--exclude-entrypoints", "basalt.wasm", "worker.js"];
  assert.match(await project.run(tool("attw"), [project.tarball, ...assets]), /No problems found/);
});
