import { runInChromium } from "../hosts/chromium.mjs";
import { announce, median, milliseconds, table, threadCount } from "../report.mjs";

const ROWS = 10_000_000;
const SETUP = `CREATE TABLE big AS
  SELECT range AS id, range * 2654435761 % 4294967311 AS scattered FROM range(${ROWS})`;
const WORKLOADS = [
  { name: "Long scan", sql: "SELECT count(*) FROM big WHERE CAST(scattered AS VARCHAR) LIKE '%12%34%'" },
  { name: "Cross join", sql: "SELECT max(a.scattered % (b.id + 1)) FROM big a, big b", endless: true },
  { name: "Big sort", sql: `SELECT id FROM big ORDER BY scattered OFFSET ${ROWS - 1}` },
  { name: "Many groups", sql: "SELECT max(n) FROM (SELECT scattered, sum(id) AS n FROM big GROUP BY scattered) g" },
  { name: "Big join build", sql: "SELECT sum(a.id - b.id) FROM big a JOIN big b ON a.scattered = b.scattered + 1" },
];

export async function measureCancellation(options) {
  const results = [];
  for (const threads of options.threads) {
    announce(`cancelling on ${threadCount(threads)}`);
    results.push(...(await runInChromium("cancel", { threads, setup: SETUP, workloads: WORKLOADS })));
  }
  const rows = results.map(({ name, threads, fullMs, aborts }) => {
    const idle = aborts.map(({ idleMs }) => idleMs);
    const worstRejection = Math.max(...aborts.map(({ rejectedMs }) => rejectedMs));
    const times = [worstRejection, median(idle), Math.max(...idle)];
    return [name, threads, milliseconds(fullMs), aborts.length, ...times.map(milliseconds)];
  });
  const markdown = [
    "## Cancelling, in Chromium",
    `Milliseconds from \`abort()\`, over ${ROWS.toLocaleString("en")} rows, at points spread over the query's run. ` +
      "Idle means that no task is left and a new query has been answered.",
    table(["Query", "Threads", "Whole query", "Aborts", "Rejected, worst", "Idle, median", "Idle, worst"], rows),
  ];
  return { data: results, markdown };
}
