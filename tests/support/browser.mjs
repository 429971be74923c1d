import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
const CONTENT_TYPES = {
  ".css": "text/css",
  ".csv": "text/csv",
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};
const ISOLATION_HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

/**
 * A plain static server on loopback. `/` is `index.html` where there is one, or else an empty page. `routes` gives other
 * paths a function of the request and of `answer(type, body)`.
 */
export async function serve({ root = REPOSITORY, isolated = true, headers = {}, routes = {} } = {}) {
  const common = { ...(isolated ? ISOLATION_HEADERS : {}), ...headers };
  const server = createServer(async (request, response) => {
    const path = normalize(decodeURIComponent(new URL(request.url, "http://localhost").pathname));
    const answer = (type, body) => response.writeHead(200, { ...common, "Content-Type": type }).end(body);
    if (routes[path]) return routes[path](request, answer);
    const file = join(root, path === "/" ? "index.html" : path);
    const found = await stat(file).catch(() => undefined);
    if (found?.isFile()) {
      const type = CONTENT_TYPES[extname(file)] ?? "application/octet-stream";
      response.writeHead(200, { ...common, "Content-Type": type, "Content-Length": found.size });
      createReadStream(file, { highWaterMark: 1 << 20 }).pipe(response);
    } else if (path === "/") {
      answer("text/html", "<!doctype html><title>Basalt</title>");
    } else {
      response.writeHead(404, common).end();
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}

/** For the Chromium that $CHROMIUM names, which the Makefile sets. */
function launchOptions(args = []) {
  const executablePath = process.env.CHROMIUM;
  if (!executablePath) throw new Error("Set CHROMIUM to the path of Chromium, or run this through make.");
  return { executablePath, args: ["--disable-gpu", "--disable-quic", ...args] };
}

export function launch({ args } = {}) {
  return chromium.launch(launchOptions(args));
}

/** Without a profile's directory, a browser keeps a site's files in memory. */
export function launchWithProfile(directory) {
  return chromium.launchPersistentContext(directory, launchOptions());
}
