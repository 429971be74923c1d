// Writes the package's three run-time files. Each script is self-contained, so that it loads from any static server.
import { createHash } from "node:crypto";
import { copyFile, readdir, readFile, rm } from "node:fs/promises";
import { build } from "esbuild";

// The worker creates the memory itself, and only the generated glue knows how much the module needs to start.
const glue = await readFile("pkg/generated/basalt.js", "utf8");
const [, initialPages] = glue.match(/new WebAssembly\.Memory\(\{\s*initial:\s*(\d+)/);

// Tabs share a database only if they run the very same code.
const sources = (await readdir("pkg/src", { recursive: true })).filter((name) => name.endsWith(".ts")).sort();
const hash = createHash("sha256").update(await readFile("pkg/generated/basalt.wasm"));
for (const name of sources) hash.update(await readFile(`pkg/src/${name}`));
const { version } = JSON.parse(await readFile("package.json", "utf8"));

await rm("pkg/dist", { recursive: true, force: true });
await build({
  entryPoints: ["pkg/src/index.ts", "pkg/src/worker.ts"],
  outdir: "pkg/dist",
  bundle: true,
  format: "esm",
  target: "es2022",
  define: { INITIAL_PAGES: initialPages, BUILD: JSON.stringify(`${version}+${hash.digest("hex").slice(0, 16)}`) },
  logLevel: "warning",
});
await copyFile("pkg/generated/basalt.wasm", "pkg/dist/basalt.wasm");
