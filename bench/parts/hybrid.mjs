import { runInChromium } from "../hosts/chromium.mjs";
import { announce, megabytes, milliseconds, ratio, table, threadCount } from "../report.mjs";
import { prepareWorkload } from "../tpch/workload.mjs";

const HEAVY = [
  "SELECT branch, name, sum(balance) FROM accounts GROUP BY ALL ORDER BY 3 DESC LIMIT 5",
  "SELECT sum(a.balance - b.balance) FROM accounts a JOIN accounts b ON a.scattered = b.id + 1",
  "SELECT id FROM accounts ORDER BY balance, scattered OFFSET 999999",
];
const between = (column) => `FROM accounts WHERE ${column} >= ? AND ${column} < ?`;
const ROUTED = [
  { name: "Sum by primary key", sql: `SELECT sum(balance) ${between("id")}` },
  { name: "Sum by index", sql: `SELECT sum(balance) ${between("scattered")}` },
  { name: "Groups by index", sql: `SELECT max(name), count(*) ${between("scattered")} GROUP BY branch % 4` },
  { name: "Sum without an index", sql: `SELECT sum(balance) ${between("id + branch")}` },
];

export async function measureLatency(options) {
  const data = [];
  for (const threads of options.threads) {
    announce(`updates beside heavy queries on ${threadCount(threads)}`);
    data.push(await runInChromium("hybrid", { measure: "latency", threads, rows: 1e6, queries: HEAVY, seconds: 5 }));
  }
  const rows = data.map(({ threads, finished, times }) => {
    const sorted = times.toSorted((a, b) => a - b);
    const at = (share) => milliseconds(sorted[Math.ceil(share * sorted.length) - 1]);
    return [threads, finished, times.length, at(0.5), at(0.99), at(1)];
  });
  const markdown = [
    "## Point updates beside analytics, in Chromium",
    "Milliseconds, while a grouping, a join and a sort of the same million rows run over and over.",
    table(["Threads", "Heavy queries", "Updates", "Median", "99th percentile", "Worst"], rows),
  ];
  return { data, markdown };
}

export async function measureFreshness({ scales: [scale], threads: [threads], repeats }) {
  announce("TPC-H after an update");
  const { schema, files, sets } = prepareWorkload(scale, { queries: [1, 6], sets: 0 });
  const data = await runInChromium("hybrid", {
    measure: "freshness",
    threads,
    repeats,
    files,
    schema: `${schema}; ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)`,
    queries: sets[0].map(({ id, sql }) => ({ id, sql })),
    update: "UPDATE lineitem SET l_quantity = l_quantity + 1, l_discount = 0.06 WHERE l_partkey % 100 = ?",
  });
  const rows = data.map(({ id, updated, updateMs, quietMs, firstMs, laterMs }) => {
    const beside = (ms) => [milliseconds(ms), ratio(ms / quietMs)];
    return [id, updated, milliseconds(updateMs), milliseconds(quietMs), ...beside(firstMs), ...beside(laterMs)];
  });
  const markdown = [
    `## TPC-H with 1% of lineitem just updated, at scale factor ${scale} on ${threadCount(threads)}`,
    "Milliseconds in Chromium. The table has its primary key, so the queries read a column copy. Here a lower ratio is better.",
    table(["Query", "Rows updated", "Update", "Quiet", "First run after", "Ratio", "Later runs", "Ratio"], rows),
  ];
  return {
    data,
    markdown,
    failures: data.filter(({ isFresh }) => !isFresh).map(({ id }) => `${id} missed the update.`),
  };
}

export async function measureRouting() {
  announce("the router's choices");
  const [sizes, shares] = [
    [100, 1e3, 1e4, 1e5, 1e6],
    [1e-6, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.5],
  ];
  const data = await runInChromium("hybrid", { measure: "routing", sizes, shares, queries: ROUTED });
  const regret = (one) => one[one.chosen] / Math.min(one.row, one.column);
  const summary = (name, cases) => {
    const good = cases.filter((one) => regret(one) <= 1.5).length;
    return [name, cases.length, `${((100 * good) / cases.length).toFixed(1)}%`, ratio(Math.max(...cases.map(regret)))];
  };
  const rows = ROUTED.map(({ name }) =>
    summary(
      name,
      data.filter((one) => one.name === name),
    ),
  );
  const markdown = [
    "## The router's choices, in Chromium",
    "Tables of 100 to 1,000,000 rows, of which a query wants between one and half. Each case is timed down both stores.",
    table(["Query", "Cases", "Within 1.5x of the faster store", "Worst"], [...rows, summary("All", data)]),
  ];
  return { data, markdown };
}

export async function measureChurn() {
  announce("ten million updates");
  const data = await runInChromium("hybrid", { measure: "churn", rows: 1e5, updates: 1e7 });
  const rows = data.map(({ done, memoryUsed, heapBytes }) => [
    done.toLocaleString("en"),
    megabytes(memoryUsed),
    megabytes(heapBytes),
  ]);
  const markdown = [
    "## Memory under updates, in Chromium",
    "A table of 100,000 rows with a column copy. Each update is a statement, and the text that they set keeps changing.",
    table(["Updates", "MB used", "MB of heap"], rows),
  ];
  return { data, markdown };
}
