// Starts a Trino coordinator and two workers on loopback. Trino is installed first, if it is missing.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const NODES = ["coordinator", "worker1", "worker2"];
const START_LIMIT_MS = 300_000;

/** Runs a statement through Trino's HTTP API, without Basalt. Gives its rows and the size of the responses. */
export async function askTrino(url, sql) {
  const headers = { "X-Trino-User": "tests" };
  let response = await fetch(`${url}/v1/statement`, { method: "POST", body: sql, headers });
  const answer = { rows: [], bytes: 0 };
  for (;;) {
    const text = await response.text();
    if (!response.ok) throw new Error(`Trino answered ${response.status}: ${text}`);
    answer.bytes += Buffer.byteLength(text);
    const { data = [], error, nextUri } = JSON.parse(text);
    if (error) throw new Error(error.message);
    for (const row of data) answer.rows.push(row);
    if (!nextUri) return answer;
    response = await fetch(nextUri, { headers });
  }
}

/** The queries that Trino remembers of a user, oldest first. */
export async function queriesOf(url, user) {
  const listing = `SELECT query, state, error_code FROM system.runtime.queries WHERE "user" = '${user}' ORDER BY created`;
  return (await askTrino(url, listing)).rows.map(([sql, state, error]) => ({ sql, state, error }));
}

function installTrino() {
  const options = { cwd: new URL("../..", import.meta.url), encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] };
  return execFileSync("sh", ["-c", '. scripts/tools.sh; need_trino >&2; printf %s "$TRINO"'], options);
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

function writeProperties(path, properties) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(
    path,
    Object.entries(properties)
      .map(([key, value]) => `${key}=${value}\n`)
      .join(""),
  );
}

function configure(folder, server) {
  // All of the plugins would take a minute to load.
  mkdirSync(join(folder, "plugin"));
  for (const name of ["tpch", "iceberg"]) symlinkSync(join(server, "plugin", name), join(folder, "plugin", name));
  writeProperties(join(folder, "etc/catalog/tpch.properties"), {
    "connector.name": "tpch",
    "tpch.double-type-mapping": "DECIMAL",
    "tpch.column-naming": "STANDARD",
  });
  mkdirSync(join(folder, "lake"));
  writeProperties(join(folder, "etc/catalog/iceberg.properties"), {
    "connector.name": "iceberg",
    "iceberg.catalog.type": "TESTING_FILE_METASTORE",
    "hive.metastore.catalog.dir": `file://${join(folder, "lake")}`,
  });
}

function startNode(name, { folder, home, port, optimise }) {
  const coordinator = name === "coordinator";
  const config = join(folder, `etc/${name}.properties`);
  writeProperties(config, {
    coordinator,
    ...(coordinator && { "node-scheduler.include-coordinator": false, "web-ui.enabled": false }),
    "node.id": name,
    "node.environment": "test",
    "node.bind-ip": "127.0.0.1",
    "node.internal-address": "127.0.0.1",
    "http-server.http.port": coordinator ? port : 0,
    "http-server.log.enabled": false,
    "discovery.uri": `http://127.0.0.1:${port}`,
    "plugin.dir": join(folder, "plugin"),
    "task.concurrency": 2,
    // How long a lost worker is waited for.
    "query.remote-task.max-error-duration": "15s",
  });
  const log = openSync(join(folder, `${name}.log`), "w");
  const flags = ["-Xmx2G", "-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData"];
  // On a few cores, the optimising compilers of three machines cost more than they gain.
  if (!optimise) flags.push("-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256M", "-Xmn256M");
  return spawn(
    join(home, "lib/jvm/bin/java"),
    [...flags, `-Dconfig=${config}`, "-cp", join(home, "opt/trino-server/lib/*"), "io.trino.server.TrinoServer"],
    { cwd: folder, stdio: ["ignore", log, log] },
  );
}

const hasEnded = (child) => child.exitCode !== null || child.signalCode !== null;

async function untilReady(url, folder, children) {
  const limit = Date.now() + START_LIMIT_MS;
  const log = (name) => readFileSync(join(folder, `${name}.log`), "utf8");
  for (;;) {
    const ended = NODES[children.findIndex(hasEnded)];
    if (ended || Date.now() > limit) {
      throw new Error(`Trino did not start:\n${log(ended ?? NODES[0]).slice(-4000)}`);
    }
    if (NODES.every((name) => log(name).includes("SERVER STARTED"))) {
      const active = "SELECT node_id FROM system.runtime.nodes WHERE state = 'active'";
      if ((await askTrino(url, active).catch(() => undefined))?.rows.length === NODES.length) return;
    }
    await sleep(500);
  }
}

/** The nodes stop with this process. `optimise` is for long queries, at the price of a slow start. */
export async function startCluster({ port, optimise = false } = {}) {
  const home = installTrino();
  port ??= await freePort();
  const url = `http://127.0.0.1:${port}`;
  const folder = mkdtempSync(join(tmpdir(), "basalt-trino-"));
  configure(folder, join(home, "opt/trino-server"));
  const children = NODES.map((name) => startNode(name, { folder, home, port, optimise }));
  const stop = () => {
    for (const child of children) child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once("exit", stop);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(1));
  await untilReady(url, folder, children);
  return { url, folder, workers: children.slice(1).map(({ pid }) => pid), stop };
}
