/** Lets the notebook, and no other page, reach one Trino coordinator, which sends no CORS headers itself. */

import {
  type IncomingHttpHeaders,
  type IncomingMessage,
  request as plain,
  type ServerResponse,
  validateHeaderValue,
} from "node:http";
import { request as secure } from "node:https";
import { pipeline } from "node:stream";
import { reasonOf, shown } from "../files/remote.js";

export const PROXY_PATH = "/trino";

const START = /^\/v1\/statement$/;
const NEXT = /^\/v1\/statement\/(queued|executing)(\/\w+){3}$/;
const PATHS: Record<string, RegExp> = { POST: START, GET: NEXT, DELETE: NEXT };
/** No cookies: a browser shares those among all of the machine's ports. */
const ASKED = /^(x-trino-.*|accept-encoding|content-length)$/;
const ANSWERED = /^(content-encoding|content-length|retry-after)$/;
const ONLY_DATA = { "content-type": "text/plain", "x-content-type-options": "nosniff", "cache-control": "no-store" };

function pick(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));
}

/** The host is checked because another site can make a name of its own resolve to this machine. */
function isFromNotebook({ headers: { host, origin, "sec-fetch-site": site }, socket }: IncomingMessage): boolean {
  const ownHosts = ["127.0.0.1", "localhost"].map((name) => new URL(`http://${name}:${socket.localPort}`).host);
  const own = `http://${host}`;
  const isVouchedFor = origin !== undefined || site !== undefined;
  return (
    ownHosts.includes(host ?? "") &&
    isVouchedFor &&
    (origin ?? own) === own &&
    (site ?? "same-origin") === "same-origin"
  );
}

/** The user in `cluster` and `authorization` are added here, so the page never has them. */
export function trinoProxy(cluster: URL, authorization: string | undefined) {
  const base = shown(cluster).replace(/\/+$/, "");
  const user = decodeURIComponent(cluster.username);
  // A value that cannot be sent should fail now, and not in a request.
  validateHeaderValue("X-Trino-User", user);
  validateHeaderValue("Authorization", authorization ?? "");
  const send = cluster.protocol === "https:" ? secure : plain;

  return (request: IncomingMessage, response: ServerResponse) => {
    const refuse = (status: number, reason: string) => void response.writeHead(status, ONLY_DATA).end(reason);
    const { method = "", url = "" } = request;
    const path = url.slice(PROXY_PATH.length);
    if (!isFromNotebook(request)) return refuse(403, "Only the notebook's own pages may use this proxy.");
    if (!PATHS[method]?.test(path)) return refuse(404, "Only Trino's statements pass through this proxy.");

    const headers = pick(request.headers, ASKED);
    if (authorization) Object.assign(headers, { authorization });
    if (user) headers["x-trino-user"] = user;
    else if (authorization) delete headers["x-trino-user"];
    const forwarded = send(base + path, { method, headers }, (answer) => {
      response.writeHead(answer.statusCode ?? 502, { ...pick(answer.headers, ANSWERED), ...ONLY_DATA });
      // If either end breaks, this breaks the other, so that a page that was cut short does not look whole.
      pipeline(answer, response, () => {});
    });
    forwarded.on("error", (error) => {
      if (response.headersSent) response.destroy();
      else refuse(502, `The notebook's proxy cannot reach ${base}: ${reasonOf(error)}`);
    });
    response.on("close", () => forwarded.destroy());
    request.pipe(forwarded);
  };
}
