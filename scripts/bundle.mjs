// Writes the package's run-time files. The client and the worker are self-contained, so they load from any static server.
import { createHash } from "node:crypto";
import { chmod, copyFile, readdir, readFile, rm } from "node:fs/promises";
import { resolve } from "node:path";
import { build } from "esbuild";

// The worker creates the memory itself, and only the generated glue knows how much the module needs to start.
const glue = await readFile("pkg/generated/basalt.js", "utf8");
const [, initialPages] = glue.match(/new WebAssembly\.Memory\(\{\s*initial:\s*(\d+)/);

// Tabs share a database only if they run the very same code.
const sources = (await readdir("pkg/src", { recursive: true })).filter((name) => name.endsWith(".ts")).sort();
const hash = createHash("sha256").update(await readFile("pkg/generated/basalt.wasm"));
for (const name of sources) hash.update(await readFile(`pkg/src/${name}`));
const { version } = JSON.parse(await readFile("package.json", "utf8"));
const BUILD = JSON.stringify(`${version}+${hash.digest("hex").slice(0, 16)}`);

const ADAPTERS = ["kysely", "mosaic", "react"];
const index = "pkg/src/index.ts";
const modules = {
  index,
  trino: "pkg/src/trino/cluster.ts",
  ...Object.fromEntries(ADAPTERS.map((name) => [name, `pkg/src/adapters/${name}.ts`])),
};

function bundle(entryPoints, { define, ...options }) {
  return build({
    entryPoints,
    outdir: "pkg/dist",
    bundle: true,
    packages: "external",
    target: "es2022",
    define: { INITIAL_PAGES: initialPages, BUILD, ...define },
    logLevel: "warning",
    plugins: [beside(TRINO, "./trino.js")],
    ...options,
  });
}

/** Leaves an import to be loaded at run time, from `path`. */
function beside(filter, path) {
  return { name: "beside", setup: ({ onResolve }) => onResolve({ filter }, () => ({ path, external: true })) };
}
const TRINO = /^\.\/cluster\.js$/;
const classicLoader = {
  name: "classic-loader",
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/trino\/load\.js$/ }, () => ({ path: resolve("pkg/src/trino/load-classic.ts") })),
};

await rm("pkg/dist", { recursive: true, force: true });
await Promise.all([
  bundle({ ...modules, worker: "pkg/src/worker.ts" }, { format: "esm" }),
  bundle(
    { cli: "pkg/src/cli/main.ts" },
    { format: "esm", platform: "node", plugins: [beside(/^\.\.\/index\.js$/, "./index.js")] },
  ),
  bundle(
    { "basalt.global": index },
    { format: "iife", globalName: "Basalt", plugins: [classicLoader], define: { "import.meta": "{}" } },
  ),
  // For `require` in the versions of Node that cannot load a module that way.
  bundle(modules, {
    format: "cjs",
    platform: "node",
    plugins: [beside(TRINO, "./trino.cjs")],
    supported: { "dynamic-import": false },
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.url": "ownUrl" },
    banner: { js: '"use strict";\nconst ownUrl = require("node:url").pathToFileURL(__filename);' },
  }),
]);
await chmod("pkg/dist/cli.js", 0o755);
await copyFile("pkg/generated/basalt.wasm", "pkg/dist/basalt.wasm");
