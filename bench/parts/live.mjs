import { runInChromium } from "../hosts/chromium.mjs";
import { announce, median, ratio, table } from "../report.mjs";

const BATCH_ROWS = 1000;
const PEERS = [
  ["Perspective, from columns", "perspective", 200],
  ["Perspective, from Arrow", "perspective-arrow", 200],
  ["PGlite's live query", "pglite", 10],
];

/** The table has a twentieth of `--rows`, so 500,000 by default. */
export async function measureLive(options) {
  const usual = Math.max(20 * BATCH_ROWS, Math.round(options.rows / 20));
  const time = async (engine, rounds, rows = usual) => {
    announce(`a live grouped sum of ${rows} rows on ${engine}`);
    const times = await runInChromium("live", { engine, rows, batchRows: BATCH_ROWS, rounds });
    return median(times.slice(rounds / 2));
  };
  const data = { own: await time("basalt", 200), peers: [], growth: [] };
  for (const [name, engine, rounds] of options.peer ? PEERS : []) data.peers.push([name, await time(engine, rounds)]);
  for (const rows of [Math.max(20 * BATCH_ROWS, usual / 5), 4 * usual, 10 * usual]) {
    data.growth.push([rows, await time("basalt", 200, rows)]);
  }
  data.growth.splice(1, 0, [usual, data.own]);
  const markdown = [
    "## A live grouped sum, in Chromium",
    `Milliseconds from writing ${BATCH_ROWS} upserts at random keys, among ${usual.toLocaleString("en")} rows, until ` +
      "the page has all 500 new sums: the median of the later half of the rounds.",
    table(
      ["Peer", "Its time", "Basalt", "Ratio"],
      data.peers.map(([name, ms]) => [name, ms.toFixed(2), data.own.toFixed(2), ratio(ms / data.own)]),
    ),
    table(
      ["Rows", "Basalt"],
      data.growth.map(([rows, ms]) => [rows.toLocaleString("en"), ms.toFixed(2)]),
    ),
  ];
  return { data, markdown };
}
