import { runInChromium } from "../hosts/chromium.mjs";
import { announce, median, ratio, table, whole } from "../report.mjs";

const ONE_BY_ONE = [{ prepared: false }, { prepared: true }];
const TOGETHER = ONE_BY_ONE.map((style) => ({ ...style, together: true }));
const SIZES = [10_000, 100_000, 1_000_000, 5_000_000];

export async function measurePoints() {
  const run = (engine, count, styles) => {
    announce(`statements by key on ${engine}`);
    return runInChromium("points", { engine, count, styles });
  };
  const inThread = await run("basalt-in-thread", 10_000, ONE_BY_ONE);
  const sqlJs = await run("sql.js", 10_000, ONE_BY_ONE);
  const worker = await run("basalt-worker", 2_000, ONE_BY_ONE);
  const together = await run("basalt-worker", 10_000, TOGETHER);
  const pglite = await run("pglite", 500, ONE_BY_ONE);
  const rows = ["text", "prepared"].flatMap((form, style) =>
    ["insert", "lookup", "update"].map((name) => {
      const [own, lite, alone, many, pg] = [inThread, sqlJs, worker, together, pglite].map((all) =>
        median(all[style][name]),
      );
      const besidePglite = [whole(pg), whole(alone), ratio(alone / pg), whole(many), ratio(many / pg)];
      return [`${name}, ${form}`, whole(lite), whole(own), ratio(own / lite), ...besidePglite];
    }),
  );
  const markdown = [
    "## Statements by key, in Chromium",
    "Statements per second, each a transaction of its own: the median of five rounds. Both peers run in the page. " +
      "PGlite has no prepared call, so it is given parameters.",
    table(
      ["Statement", "sql.js", "worker: false", "Ratio", "PGlite", "Worker", "Ratio", "500 in flight", "Ratio"],
      rows,
    ),
  ];
  return { data: { inThread, sqlJs, worker, together, pglite }, markdown };
}

export async function measureGrowth() {
  announce("lookups as the table grows");
  const data = await runInChromium("points", { engine: "basalt-in-thread", count: 20_000, sizes: SIZES });
  const rows = data.map(({ size, rates }) => [whole(size), (1e6 / median(rates)).toFixed(2)]);
  return { data, markdown: ["## Lookups as a table grows, in Chromium", table(["Rows", "Microseconds"], rows)] };
}
