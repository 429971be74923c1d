// A Node process that writes a reading every 200 ms, and lets browsers follow its database.
// Usage: node examples/replica/server.mjs [directory] [port]

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { pipeline } from "node:stream/promises";
import { Database } from "basaltdb";

const [path = "readings.basalt", port = 8080] = process.argv.slice(2);
const packageFile = (name) => new URL(name, import.meta.resolve("basaltdb"));
const FILES = new Map([
  ["/", ["text/html", new URL("index.html", import.meta.url)]],
  ["/page.js", ["text/javascript", new URL("page.js", import.meta.url)]],
  ["/basalt/index.js", ["text/javascript", packageFile("index.js")]],
  ["/basalt/worker.js", ["text/javascript", packageFile("worker.js")]],
  ["/basalt/basalt.wasm", ["application/wasm", packageFile("basalt.wasm")]],
]);

const db = await Database.open({ path, migrations: ["CREATE TABLE readings (taken TIMESTAMP, megabytes DOUBLE)"] });
setInterval(() => db.query("INSERT INTO readings VALUES (?, ?)", [new Date(), process.memoryUsage.rss() / 1e6]), 200);

async function answer(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  if (pathname === "/changes") {
    // Whoever may read this stream may read every table: a real server checks who is asking.
    const closed = new AbortController();
    response.on("close", () => closed.abort());
    response.setHeader("Content-Type", "application/octet-stream").setHeader("Cache-Control", "no-store");
    const changes = db.changes({ after: searchParams.get("after"), signal: closed.signal });
    // A position that is refused fails the first read, in time for the status to say so.
    const reader = changes.getReader();
    response.write((await reader.read()).value);
    reader.releaseLock();
    await pipeline(changes, response);
  } else if (FILES.has(pathname)) {
    const [type, file] = FILES.get(pathname);
    response.setHeader("Content-Type", type).end(await readFile(file));
  } else {
    response.writeHead(404).end();
  }
}

const server = createServer((request, response) => {
  answer(request, response).catch((error) => {
    if (response.headersSent) response.destroy();
    else response.writeHead(error.code === "FOREIGN_HISTORY" ? 409 : 400).end(error.message);
  });
});
server.listen(port, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/`));
