/** Folders and servers for tests of files. */

import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A folder with these files, which is removed when the test ends. */
export async function folderWith(context, files = {}) {
  const root = await realpath(await mkdtemp(join(tmpdir(), "basalt-files-")));
  context.after(() => rm(root, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), content);
  }
  return root;
}

/**
 * Serves `files` by path on loopback: bytes, or `{ redirect }`. It counts what it sends, and its other members may be
 * changed to imitate other servers.
 */
export async function serveFiles(files, habits = {}) {
  const site = { files, requests: [], sent: 0, takesRanges: true, headers: { ETag: '"1"' }, ...habits };
  const server = createServer((request, response) => {
    const file = files[request.url.split("?")[0]];
    site.requests.push(request);
    site.onRequest?.(request);
    if (!file || request.method !== "GET") return response.writeHead(404, site.headers).end();
    if (file.redirect) return response.writeHead(302, { ...site.headers, Location: file.redirect }).end();
    const [range, first, last] = (site.takesRanges && /^bytes=(\d+)-(\d*)$/.exec(request.headers.range)) || [];
    const [start, end] = range
      ? [Number(first), Math.min(file.length, last ? Number(last) + 1 : Infinity)]
      : [0, file.length];
    if (range && start >= end) return response.writeHead(416, site.headers).end();
    const position = range ? { "Content-Range": `bytes ${start}-${end - 1}/${file.length}` } : {};
    response.writeHead(range ? 206 : 200, { ...site.headers, ...position, "Content-Length": end - start });
    site.sent += end - start;
    response.end(file.subarray(start, end));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  site.url = `http://127.0.0.1:${server.address().port}`;
  site.close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  return site;
}
