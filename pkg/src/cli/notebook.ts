/** Serves the built notebook on loopback, with the headers that give it threads. */

import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { PROXY_PATH, trinoProxy } from "./trino-proxy.js";

/** A browser keeps notebooks and tables by origin, so the port must be the same each time. */
const DEFAULT_PORT = 4747;
const CONTENT_TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/** Each address with its file. Nothing else can be asked for. */
async function listFiles(): Promise<Map<string, string>> {
  const packaged = (name: string) => fileURLToPath(new URL(name, import.meta.url));
  const site = packaged("notebook");
  const files = new Map([["/", join(site, "index.html")]]);
  for (const entry of await readdir(site, { recursive: true, withFileTypes: true })) {
    const file = join(entry.parentPath, entry.name);
    // The site's copy of the engine is packed empty, since the package has the same bytes.
    const content = file.endsWith(".wasm") ? packaged("basalt.wasm") : file;
    if (entry.isFile()) files.set(`/${relative(site, file).replaceAll(sep, "/")}`, content);
  }
  return files;
}

export async function serveNotebook(port = DEFAULT_PORT, trino?: URL): Promise<void> {
  const files = await listFiles();
  const proxy = trino && trinoProxy(trino, process.env.BASALT_TRINO_AUTHORIZATION);
  const server = createServer(async (request, response) => {
    if (proxy && request.url?.startsWith(`${PROXY_PATH}/`)) return proxy(request, response);
    const file = files.get(request.url?.split("?", 1)[0] ?? "");
    const body = file && (await readFile(file).catch(() => undefined));
    if (!body) return void response.writeHead(404).end();
    response.writeHead(200, {
      "Content-Type": CONTENT_TYPES[extname(file)] ?? "application/octet-stream",
      "Cache-Control": "no-cache",
      "Cross-Origin-Opener-Policy": "same-origin",
      "Cross-Origin-Embedder-Policy": "require-corp",
    });
    const announcement = `<head><meta name="trino" content="${PROXY_PATH}">`;
    response.end(proxy && file.endsWith(".html") ? body.toString().replace("<head>", announcement) : body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EADDRINUSE") throw error;
    throw new Error(`Port ${port} is in use, perhaps by another notebook. Choose another with --port.`);
  });
  console.log(`The notebook is at http://127.0.0.1:${(server.address() as AddressInfo).port}/  (Ctrl-C stops it)`);
}
