// Writes the package's three run-time files. Each script is self-contained, so that it loads from any static server.
import { copyFile, readFile, rm } from "node:fs/promises";
import { build } from "esbuild";

// The worker creates the memory itself, and only the generated glue knows how much the module needs to start.
const glue = await readFile("pkg/generated/basalt.js", "utf8");
const [, initialPages] = glue.match(/new WebAssembly\.Memory\(\{\s*initial:\s*(\d+)/);

await rm("pkg/dist", { recursive: true, force: true });
await build({
  entryPoints: ["pkg/src/index.ts", "pkg/src/worker.ts"],
  outdir: "pkg/dist",
  bundle: true,
  format: "esm",
  target: "es2022",
  define: { INITIAL_PAGES: initialPages },
  logLevel: "warning",
});
await copyFile("pkg/generated/basalt.wasm", "pkg/dist/basalt.wasm");
