import { runInChromium } from "../hosts/chromium.mjs";
import { announce, median, ratio, table } from "../report.mjs";

const BATCH_ROWS = 1000;
const ROUNDS = 200;
const PEERS = [
  ["Perspective, from columns", "perspective", ROUNDS],
  ["Perspective, from Arrow", "perspective-arrow", ROUNDS],
  ["PGlite's live query", "pglite", 6],
];

/** The table has a twentieth of `--rows`, so 500,000 by default. */
export async function measureLive(options) {
  const usual = Math.max(100 * BATCH_ROWS, Math.round(options.rows / 20));
  const time = async (engine, keys, rounds, rows) => {
    announce(`a live grouped sum of ${rows} rows, with ${keys} keys, on ${engine}`);
    const times = await runInChromium("live", { engine, keys, rows, batchRows: BATCH_ROWS, rounds });
    return median(times.slice(rounds / 2));
  };
  const data = { peers: [], growth: [] };
  for (const keys of ["scattered", "consecutive"]) {
    const own = await time("basalt", keys, ROUNDS, usual);
    for (const [name, engine, rounds] of options.peer ? PEERS : []) {
      data.peers.push({ keys, name, own, peer: await time(engine, keys, rounds, usual) });
    }
    const [small, large] = [Math.round(usual / 5), usual * 10];
    const times = [await time("basalt", keys, ROUNDS, small), own, await time("basalt", keys, ROUNDS, large)];
    data.growth.push({ keys, rows: [small, usual, large], times });
  }
  const markdown = [
    "## A live grouped sum, in Chromium",
    `Milliseconds from writing ${BATCH_ROWS} upserts, among ${usual.toLocaleString("en")} keyed rows, until the page ` +
      "has all 500 new sums: the median of the later half of the rounds.",
    table(
      ["Keys", "Peer", "Its time", "Basalt", "Ratio"],
      data.peers.map(({ keys, name, own, peer }) => [keys, name, peer.toFixed(2), own.toFixed(2), ratio(peer / own)]),
    ),
    table(
      ["Basalt, by keys", ...data.growth[0].rows.map((rows) => `${rows.toLocaleString("en")} rows`)],
      data.growth.map(({ keys, times }) => [keys, ...times.map((ms) => ms.toFixed(2))]),
    ),
  ];
  return { data, markdown };
}
