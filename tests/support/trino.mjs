/** A stand-in for Trino, which has the catalog `lake` and answers as a test's script says; and the notebook's server. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const CLI = fileURLToPath(new URL("../../pkg/dist/cli.js", import.meta.url));

const COLUMNS = [{ name: "n", type: "bigint", typeSignature: { rawType: "bigint", arguments: [] } }];

/** Gives the address of a server that lasts as long as the test. */
export async function listen(context, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => server.close().closeAllConnections();
  context.after(close);
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/** The pages of what Basalt asks before it runs a query. Each table has one BIGINT column, `n`. */
function metadata(sql) {
  if (sql === "SHOW CATALOGS") return [{}, { data: [["lake"], ["system"]] }];
  if (/^SHOW STATS/.test(sql)) return [{ error: { message: "No statistics" } }];
  if (/LIMIT 0$/.test(sql)) return [{ columns: COLUMNS }];
}

/**
 * Each of `steps` answers one request, the POST first. A step is a page, or a function of the response and of a
 * function that sends a page. A step that sends no page leaves the query where it was. `requests` are those of the script.
 */
export async function mockTrino(context, { prefix = "", advertised } = {}) {
  const mock = { steps: [], requests: [], everyRequest: [] };
  const queries = [];
  const server = await listen(context, async (request, response) => {
    const { method, url, headers } = request;
    const seen = { method, url, headers, body: await text(request) };
    mock.everyRequest.push(seen);
    if (!url.startsWith(`${prefix}/v1/statement`)) return response.writeHead(404).end();
    const id = method === "POST" ? queries.push(metadata(seen.body) ?? mock.steps) - 1 : Number(url.split("/").at(-3));
    const steps = queries[id];
    if (steps === mock.steps) mock.requests.push(seen);
    if (method === "DELETE") return response.writeHead(204).end();
    const step = steps.shift();
    const token = mock.everyRequest.length;
    const send = (page) => {
      const nextUri =
        steps.length > 0 ? `${advertised ?? mock.url}/v1/statement/executing/${id}/slug/${token}` : undefined;
      const body = JSON.stringify({ id: `q${id}`, nextUri, stats: { state: "RUNNING" }, ...page });
      // A test writes an integer that JavaScript cannot hold as "123n".
      response.writeHead(200, { "Content-Type": "application/json" }).end(body.replace(/"(-?\d+)n"/g, "$1"));
    };
    if (typeof step === "function") step(response, send);
    else send(step);
  });
  return Object.assign(mock, server, { url: server.url + prefix });
}

/** Runs `basaltdb notebook --trino`, and gives its address. */
export async function serveNotebook(context, trino, env) {
  const args = [CLI, "notebook", "--port", "0", "--trino", trino];
  const server = spawn(process.execPath, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  context.after(() => server.kill());
  return /http\S+/.exec(await once(server.stdout, "data"))[0];
}
