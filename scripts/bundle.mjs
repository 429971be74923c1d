// Writes the package's run-time files. The client and the worker are self-contained, so they load from any static server.
import { createHash } from "node:crypto";
import { chmod, copyFile, readdir, readFile, rm } from "node:fs/promises";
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
const modules = { index, ...Object.fromEntries(ADAPTERS.map((name) => [name, `pkg/src/adapters/${name}.ts`])) };

function bundle(entryPoints, { define, ...options }) {
  return build({
    entryPoints,
    outdir: "pkg/dist",
    bundle: true,
    packages: "external",
    target: "es2022",
    define: { INITIAL_PAGES: initialPages, BUILD, ...define },
    logLevel: "warning",
    ...options,
  });
}

const clientBeside = {
  name: "client-beside",
  setup: ({ onResolve }) => onResolve({ filter: /^\.\.\/index\.js$/ }, () => ({ path: "./index.js", external: true })),
};

await rm("pkg/dist", { recursive: true, force: true });
await Promise.all([
  bundle({ ...modules, worker: "pkg/src/worker.ts" }, { format: "esm" }),
  bundle({ cli: "pkg/src/cli/main.ts" }, { format: "esm", platform: "node", plugins: [clientBeside] }),
  bundle({ "basalt.global": index }, { format: "iife", globalName: "Basalt", define: { "import.meta": "{}" } }),
  // For `require` in the versions of Node that cannot load a module that way.
  bundle(modules, {
    format: "cjs",
    platform: "node",
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.url": "ownUrl" },
    banner: { js: '"use strict";\nconst ownUrl = require("node:url").pathToFileURL(__filename);' },
  }),
]);
await chmod("pkg/dist/cli.js", 0o755);
await copyFile("pkg/generated/basalt.wasm", "pkg/dist/basalt.wasm");
