/** What Basalt adds to the time of a query that Trino answers. */

import { askTrino, startCluster } from "../../tests/cluster/cluster.mjs";
import { equalsComputed, findDifference } from "../answers.mjs";
import { announce, median, milliseconds, ratio, table, whole } from "../report.mjs";

/** The same text in both dialects. */
const aggregate = (schema) => `
  SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, sum(l_extendedprice * (1 - l_discount)) AS revenue,
         max(l_extendedprice) AS dearest, count(*) AS items
  FROM tpch.${schema}.lineitem WHERE l_shipdate <= DATE '1998-09-02'
  GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus`;

/** Counts the bytes of the answers as they pass. */
function countingFetch(traffic) {
  return async (url, init) => {
    const response = await fetch(url, init);
    const transform = (chunk, controller) => {
      traffic.bytes += chunk.length;
      controller.enqueue(chunk);
    };
    return new Response(response.body?.pipeThrough(new TransformStream({ transform })), response);
  };
}

async function compare(db, url, { clusterSchema, repeats }) {
  const traffic = { bytes: 0 };
  await db.attach("tpch", { type: "trino", url, fetch: countingFetch(traffic) });
  const ways = {
    "HTTP API": (sql) => askTrino(url, sql),
    async Basalt(sql) {
      traffic.bytes = 0;
      const { rows } = await db.query(sql, [], { rowMode: "array", decimal: "string" });
      return { rows, bytes: traffic.bytes };
    },
  };
  // Trino compiles its code as it runs, which would count against whichever came first.
  for (const run of Object.values(ways)) await run(aggregate(clusterSchema === "tiny" ? "tiny" : "sf1"));
  const runs = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
  for (let round = 0; round < repeats; round++) {
    for (const name of round % 2 ? Object.keys(ways).reverse() : Object.keys(ways)) {
      announce(`tpch.${clusterSchema} through ${name}, run ${round + 1}`);
      const start = performance.now();
      runs[name].push({ ...(await ways[name](aggregate(clusterSchema))), ms: performance.now() - start });
    }
  }
  return runs;
}

export async function measureCluster(options) {
  const { Database } = await import("../../pkg/dist/index.js");
  const running = process.env.BASALT_TRINO_URL;
  const cluster = running ? { url: running } : await startCluster({ optimise: true });
  const db = await Database.open();
  const runs = await compare(db, cluster.url, options).finally(() => Promise.all([db.close(), cluster.stop?.()]));

  const title = `An aggregate over Trino's tpch.${options.clusterSchema}.lineitem, from Node`;
  const failures = runs.Basalt.flatMap(({ rows }, at) => {
    const difference = findDifference(rows, runs["HTTP API"][at].rows, equalsComputed);
    return difference ? [`${title}: ${difference}`] : [];
  });
  const middle = (name, key) => median(runs[name].map((run) => run[key]));
  const rows = Object.entries(runs).map(([name, all]) => [
    name,
    milliseconds(middle(name, "ms")),
    all.map(({ ms }) => milliseconds(ms)).join(", "),
    all[0].rows.length,
    whole(middle(name, "bytes")),
  ]);
  const markdown = [
    `## ${title}`,
    table(["Through", "Median, ms", "Each run, ms", "Rows", "Bytes received"], rows),
    `Basalt takes ${ratio(middle("Basalt", "ms") / middle("HTTP API", "ms"))} of the direct time, planning included. ` +
      "The two take turns. Most of the bytes are Trino's reports of progress.",
  ];
  return { data: runs, markdown, failures };
}
