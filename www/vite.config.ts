import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const PACKAGE = fileURLToPath(new URL("../pkg/dist", import.meta.url));

/** Browsers give a page shared memory, and so Basalt its threads, only under these headers. */
const ISOLATION_HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

export default defineConfig({
  // Relative links let the built site live under any path.
  base: "./",
  resolve: { alias: { basaltdb: `${PACKAGE}/index.js` } },
  worker: { format: "es" },
  server: { host: "127.0.0.1", headers: ISOLATION_HEADERS, fs: { allow: [".", PACKAGE] } },
});
