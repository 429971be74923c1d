/** Draws each query's ratio to DuckDB as a dot on a logarithmic scale, with a row for each set and number of threads. */

import { geometricMean, threadCount } from "./report.mjs";

const [LEFT, WIDTH, RIGHT, ROW_HEIGHT, TOP] = [230, 560, 60, 22, 12];
const TICKS = [0.5, 1, 1.5, 3, 5, 10, 30, 100];
const COLOURS = ["#c2410c", "#0e7490"];

function across(ratio) {
  const [least, most] = [TICKS[0], TICKS.at(-1)];
  return (LEFT + (WIDTH * Math.log(Math.max(least, Math.min(ratio, most)) / least)) / Math.log(most / least)).toFixed(
    1,
  );
}

/** `results` has each part's data by its name. Parts that are not sets of queries are left out. */
export function drawRatios(results) {
  const rows = Object.entries(results).flatMap(([name, data]) =>
    (data?.peers?.[0]?.queries ? data.ours : []).map(({ threads, queries }, at) => ({
      label: `${name}, ${threadCount(threads)}`,
      colour: COLOURS[at % COLOURS.length],
      ratios: Object.entries(queries).map(([id, { warmMs }]) => data.peers[0].queries[id]?.warmMs / warmMs),
    })),
  );
  const bottom = TOP + ROW_HEIGHT * rows.length;
  const rules = TICKS.map(
    (tick) =>
      `<path d="M${across(tick)} ${TOP}V${bottom}" stroke="${tick === 1 ? "#444" : "#ddd"}"/>` +
      `<text x="${across(tick)}" y="${bottom + 16}" text-anchor="middle">${tick}x</text>`,
  );
  const strips = rows.map(({ label, colour, ratios }, at) => {
    const dots = ratios.filter(Number.isFinite).map((ratio) => `<circle cx="${across(ratio)}" r="4"/>`);
    return (
      `<g transform="translate(0 ${TOP + ROW_HEIGHT * (at + 0.5)})"><text x="${LEFT - 12}" y="4" text-anchor="end">${label}</text>` +
      `<g fill="${colour}" opacity="0.55">${dots.join("")}</g>` +
      `<text x="${LEFT + WIDTH + 14}" y="4" font-weight="bold">${geometricMean(ratios).toFixed(1)}x</text></g>`
    );
  });
  const size = `viewBox="0 0 ${LEFT + WIDTH + RIGHT} ${bottom + 26}"`;
  const parts = ['<rect width="100%" height="100%" fill="white"/>', ...rules, ...strips];
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12">\n${parts.join("\n")}\n</svg>\n`;
}
