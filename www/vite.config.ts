import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { defineConfig, type Plugin } from "vite";

const inSite = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const PACKAGE = inSite("../pkg/dist");

/** Browsers give a page shared memory, and so Basalt its threads, only under these headers. */
const ISOLATION_HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

/** Builds the service worker, and tells it which files make up the site. */
const offline: Plugin = {
  name: "offline",
  apply: "build",
  buildStart() {
    this.emitFile({ type: "chunk", id: inSite("src/offline.ts"), fileName: "offline.js" });
  },
  generateBundle: {
    order: "post",
    handler(_, { "offline.js": worker, ...others }) {
      const files = [...Object.keys(others), "logo.svg"];
      const name = createHash("sha256").update(files.join()).digest("hex").slice(0, 16);
      if (worker?.type === "chunk") worker.code = `const BUILD = ${JSON.stringify({ name, files })};\n${worker.code}`;
    },
  },
};

export default defineConfig({
  // Relative links let the built site live under any path.
  base: "./",
  plugins: [offline],
  resolve: { alias: { basaltdb: `${PACKAGE}/index.js` } },
  build: { chunkSizeWarningLimit: 1000, reportCompressedSize: false },
  server: { host: "127.0.0.1", headers: ISOLATION_HEADERS, fs: { allow: [".", PACKAGE] } },
});
