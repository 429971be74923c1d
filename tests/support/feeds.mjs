/** Sources and servers for tests of pipelines. */

import { createHash } from "node:crypto";
import { createServer } from "node:http";

/** Serves WebSocket clients with `connected({ send, drop }, number)`, and other requests with `handle`. */
export async function serveFeeds(context, { connected, handle }) {
  const [server, sockets] = [createServer(handle), []];
  server.on("upgrade", (request, socket) => {
    const key = `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    const accept = createHash("sha1").update(key).digest("base64");
    socket.on("error", () => {});
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
    );
    const send = (text) => {
      const bytes = Buffer.from(text);
      const length = bytes.length < 126 ? [bytes.length] : [126, bytes.length >> 8, bytes.length & 255];
      socket.write(Buffer.concat([Buffer.from([0x81, ...length]), bytes]));
    };
    connected({ send, drop: () => socket.end() }, sockets.push(socket));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  context.after(() => {
    for (const socket of sockets) socket.destroy();
    server.closeAllConnections();
    server.close();
  });
  return `127.0.0.1:${server.address().port}`;
}

/** Answers with two events, and hangs up the first time. */
export function sendEvents(request, response) {
  const last = Number(request.headers["last-event-id"] ?? 0);
  response.writeHead(200, { "Content-Type": "text/event-stream", "Access-Control-Allow-Origin": "*" });
  response.write(
    `retry: 10\n: a comment\n\nevent: ping\ndata: {}\n\nid: ${last + 1}\r\ndata: {"n":\r\ndata: ${last + 1}}\r\n\r\n`,
  );
  response.write(`id: ${last + 2}\ndata:{"n":${last + 2}}\n\n`);
  if (last === 0) response.end('data: {"n":');
}

/** An async iterable that is given its items by hand, and stays open. */
export function manualFeed() {
  let controller;
  const stream = new ReadableStream({
    start(given) {
      controller = given;
    },
  });
  return { input: stream.values(), push: (...items) => items.map((item) => controller.enqueue(item)) };
}
