import { runInChromium } from "../hosts/chromium.mjs";
import { announce, median, megabytes, milliseconds, ratio, table, threadCount } from "../report.mjs";

/** Zipf exponents, each with the share of `--rows` that it gets; 0 is uniform. Skewed keys make far more pairs. */
const SKEWS = [
  [0, 0.2],
  [1, 0.05],
  [1.25, 0.02],
  [1.5, 0.02],
];
const WAYS = [
  { source: "SQL", output: "sum", batch: 50_000 },
  { source: "SQL", output: "view", batch: 50_000 },
  { source: "SQL", output: "view", batch: 2000 },
  { source: "SQL", output: "subscription", batch: 50_000 },
  { source: "arrays", output: "view", batch: 50_000 },
];

const millionsPerSecond = (rows, ms) => (rows / ms / 1000).toFixed(2);

export async function measureSkew({ rows, repeats, threads: counts }) {
  const threads = Math.max(...counts);
  announce("the stream join on Zipf keys");
  const cases = SKEWS.map(([exponent, share]) => ({ exponent, count: Math.ceil(rows * share), repeats }));
  const data = await runInChromium("streams", { threads, cases });
  const lines = data.map((runs, at) => {
    const of = (routing, joiners, figure) =>
      median(runs.filter((run) => run.routing === routing && run.joiners === joiners).map((run) => run[figure]));
    const both = (joiners, figure) => ["hash", "adaptive"].map((routing) => of(routing, joiners, figure));
    const [hashMs, ownMs] = both(threads, "ms");
    return [
      cases[at].exponent || "uniform",
      ...[8, 32].map((joiners) => both(joiners, "busiest").map(ratio).join(" / ")),
      [hashMs, ownMs].map((ms) => millionsPerSecond(2 * cases[at].count, ms)).join(" / "),
      both(threads, "writeMs").map(milliseconds).join(" / "),
      ratio(hashMs / ownMs),
    ];
  });
  const markdown = [
    `## The stream join on Zipf keys, in Chromium on ${threadCount(threads)}`,
    "Each cell has hashing alone, then the default routing. The busiest joiner's work is set against the mean. Times " +
      "are with a joiner for each thread, as by default; latency is from a write of 10,000 rows to its result.",
    table(["Exponent", "Busiest of 8", "Busiest of 32", "Million rows/s", "Mean latency, ms", "Ratio"], lines),
  ];
  return { data, markdown };
}

export async function measureIntervalJoin({ rows, threads }) {
  announce("a one-to-one interval join");
  const count = Math.ceil(rows / 5);
  const data = [];
  for (const one of threads) {
    const cases = [WAYS[0], ...WAYS].map((way) => ({ ...way, count }));
    data.push((await runInChromium("streams", { threads: one, cases })).slice(1).map(({ ms }) => ms));
  }
  const lines = WAYS.map(({ source, output, batch }, at) => [
    `from ${source} into a ${output}`,
    batch,
    ...data.map((times) => millionsPerSecond(2 * count, times[at])),
  ]);
  const markdown = [
    "## A one-to-one interval join, in Chromium",
    "Million input rows a second, writes included.",
    table(["Rows go", "Rows in a write", ...threads.map(threadCount)], lines),
  ];
  return { data, markdown };
}

export async function measureLongJoin({ rows, threads }) {
  announce("a long interval join");
  const cases = [{ ...WAYS[0], count: 5 * rows }];
  const [data] = await runInChromium("streams", { threads: Math.max(...threads), cases });
  const { memory, ms } = data;
  const lines = memory.map((now, at) => [
    ((10 * rows * (at + 1)) / memory.length).toLocaleString("en"),
    megabytes(now.memoryUsed),
    megabytes(now.heapBytes),
  ]);
  const [early, late] = [memory.slice(0, 5), memory.slice(-5)].map((part) =>
    Math.max(...part.map((now) => now.heapBytes)),
  );
  const markdown = [
    "## Memory during a long interval join, in Chromium",
    `${millionsPerSecond(10 * rows, ms)} million rows a second.`,
    table(["Rows so far", "In use, MB", "Heap, MB"], lines),
  ];
  return { data, markdown, failures: late > 1.25 * early ? ["The heap grew during a long interval join."] : [] };
}
