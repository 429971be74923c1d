import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { CLI, listen, mockTrino, serveNotebook } from "../support/trino.mjs";

const START = "/trino/v1/statement";
const NEXT = `${START}/executing/0/slug/1`;
const OWN = { "Sec-Fetch-Site": "same-origin" };

/** Unlike fetch, this sends the path and the Host as they are given. */
async function send(notebook, method, path, headers) {
  const sent = request(notebook, { method, path, headers }).end(method === "POST" ? "SELECT 1" : undefined);
  return (await once(sent, "response"))[0];
}

test("the proxy serves only the notebook's origin, and only statements", async (context) => {
  const mock = await mockTrino(context);
  const notebook = await serveNotebook(context, mock.url);
  const { origin, port } = new URL(notebook);
  for (const [method, path, headers, status] of [
    ["POST", START, {}, 403],
    ["POST", START, { Origin: "https://other.example" }, 403],
    ["POST", START, { Origin: "null", ...OWN }, 403],
    ["POST", START, { Origin: origin, "Sec-Fetch-Site": "same-site" }, 403],
    ["POST", START, { Host: `other.example:${port}`, Origin: `http://other.example:${port}`, ...OWN }, 403],
    ["GET", NEXT, { "Sec-Fetch-Site": "cross-site" }, 403],
    ["OPTIONS", START, OWN, 404],
    ["GET", START, OWN, 404],
    ["GET", "/trino/v1/query", OWN, 404],
    ["GET", `${START}/executing/../../query`, OWN, 404],
    ["GET", `${START}/executing/%2e%2e/%2e%2e/query`, OWN, 404],
    ["PUT", NEXT, OWN, 404],
  ]) {
    const { statusCode } = (await send(notebook, method, path, headers)).resume();
    assert.equal(statusCode, status, `${method} ${path} ${JSON.stringify(headers)}`);
  }
  assert.deepEqual(mock.everyRequest, []);
  mock.steps = [{ data: [[1]] }];
  const answer = await send(notebook, "POST", START, { Origin: origin });
  assert.deepEqual(JSON.parse(await text(answer)).data, [[1]]);
  assert.equal(answer.headers["access-control-allow-origin"], undefined);
});

test("the proxy adds the user and the credentials, and passes on no cookies", async (context) => {
  const mock = await mockTrino(context, { prefix: "/gateway" });
  const notebook = await serveNotebook(context, mock.url.replace("//", "//ann@"), {
    BASALT_TRINO_AUTHORIZATION: "Bearer t",
  });
  mock.steps = [(response) => response.writeHead(429, { "Retry-After": "2", "Set-Cookie": "a=b" }).end()];
  const answer = await send(notebook, "POST", START, { ...OWN, Cookie: "c=d", "X-Trino-User": "basalt" });
  assert.deepEqual(
    [answer.statusCode, answer.headers["retry-after"], answer.headers["set-cookie"]],
    [429, "2", undefined],
  );
  const [{ headers, body }] = mock.requests;
  assert.deepEqual(
    [headers.authorization, headers["x-trino-user"], headers.cookie, body],
    ["Bearer t", "ann", undefined, "SELECT 1"],
  );
});

test("the proxy streams, and a cut or a cluster that is down shows", async (context) => {
  let upstream;
  const cluster = await listen(context, (_, response) => {
    upstream = response;
    response.write("first");
  });
  const notebook = await serveNotebook(context, cluster.url);
  const answer = await send(notebook, "GET", NEXT, OWN);
  assert.equal(String(await once(answer, "data")), "first");
  upstream.destroy();
  await assert.rejects(text(answer), /aborted/);
  cluster.close();
  const refused = await send(notebook, "GET", NEXT, OWN);
  assert.equal(refused.statusCode, 502);
  assert.match(await text(refused), /cannot reach/);
});

test("--trino takes an address without a password", () => {
  for (const address of ["localhost:8080", "http://ann:hunter2@127.0.0.1:8080"]) {
    const { status, stderr } = spawnSync(process.execPath, [CLI, "notebook", "--trino", address], { encoding: "utf8" });
    assert.equal(status, 2);
    assert.doesNotMatch(stderr, /hunter2/);
  }
});
