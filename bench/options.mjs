import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { WORK_DIRECTORY } from "./paths.mjs";

const PARTS = [
  "chromium",
  "node",
  "native",
  "groupby",
  "join",
  "events",
  "dashboard",
  "unseen",
  "ticks",
  "late",
  "shuffled",
  "gaps",
  "files",
  "large-files",
  "logs",
  "backpressure",
  "cancel",
  "startup",
  "points",
  "growth",
  "latency",
  "fresh",
  "router",
  "churn",
  "skew",
  "interval",
  "flat",
  "live",
  "reopen",
  "commits",
  "cluster",
];
const HOSTS = ["chromium", "node", "firefox"];
const MOST_QUERIES = 100;

export const USAGE = `Usage: make bench ARGS="…", or node bench/run.mjs … once the package is built

  --parts LIST     any of ${PARTS.join(", ")} (default: all)
  --scale LIST     TPC-H scale factors (default: 1,0.01)
  --queries LIST   query numbers, such as 1,6,17-20 (default: all); only their tables are loaded
  --rows N         rows in the tables of the generated sets, such as dashboard (default: 10000000)
  --host NAME      where those sets run: ${HOSTS.join(", ")} (default: chromium)
  --schema NAME    the schema of Trino's tpch catalog for cluster, such as tiny or sf1 (default: sf10)
  --threads LIST   Basalt's thread counts (default: 1,2)
  --repeats N      warm runs of each query, after its first (default: 5)
  --sets N         further sets of substitution parameters (default: 3)
  --seed N         chooses those sets (default: 1)
  --all-peers      also time native DuckDB, and on the generated sets DuckDB-Wasm's threaded build
  --no-peer        do not time DuckDB; answers are still checked
  --baseline FILE  take DuckDB's times from an earlier run's JSON; implies --no-peer
  --quick          short for --parts node --scale 1 --sets 0 --no-peer; other flags override it
  --profile        print self time per function in Node, on the first of --parts, --scale and --threads
  --top N          functions shown per profile (default: 15)
  --out DIRECTORY  where results.md, results.json and profiles go (default: target/bench)
`;

const FULL = { parts: PARTS.join(), scale: "1,0.01", sets: "3" };
const QUICK = { parts: "node", scale: "1", sets: "0", "no-peer": true };
const COMMON = {
  rows: "10000000",
  queries: `1-${MOST_QUERIES}`,
  host: HOSTS[0],
  schema: "sf10",
  threads: "1,2",
  repeats: "5",
  seed: "1",
  top: "15",
  out: WORK_DIRECTORY,
};

export function parseOptions(args) {
  const texts = [
    "parts",
    "scale",
    "queries",
    "threads",
    "repeats",
    "sets",
    "seed",
    "baseline",
    "top",
    "out",
    "rows",
    "host",
    "schema",
  ];
  const switches = ["no-peer", "all-peers", "quick", "profile", "help"];
  const options = Object.fromEntries([
    ...texts.map((name) => [name, { type: "string" }]),
    ...switches.map((name) => [name, { type: "boolean" }]),
  ]);
  const given = parseArgs({ args, options }).values;
  const values = { ...COMMON, ...(given.quick || given.profile ? QUICK : FULL), ...given };
  const list = (name, parse) => [...new Set(values[name].split(",").flatMap((item) => parse(item)))];
  return {
    parts: list("parts", (item) => oneOf("parts", item, PARTS)),
    scales: list("scale", scale),
    queries: list("queries", queryRange),
    host: oneOf("host", values.host, HOSTS),
    clusterSchema: values.schema,
    allPeers: values["all-peers"],
    threads: list("threads", (item) => integer("threads", item, 1)),
    rows: integer("rows", values.rows, 100),
    repeats: integer("repeats", values.repeats, 1),
    sets: integer("sets", values.sets, 0),
    seed: integer("seed", values.seed, 0),
    top: integer("top", values.top, 1),
    peer: !values["no-peer"] && !values.baseline,
    baseline: values.baseline,
    profile: values.profile,
    help: values.help,
    out: resolve(values.out),
  };
}

function integer(flag, text, least, most = Number.POSITIVE_INFINITY) {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  const range = Number.isFinite(most) ? `from ${least} to ${most}` : `of at least ${least}`;
  throw new Error(`--${flag} takes whole numbers ${range}, not "${text}".`);
}

function oneOf(flag, text, choices) {
  if (choices.includes(text)) return text;
  throw new Error(`--${flag} takes ${choices.join(", ")}, not "${text}".`);
}

function scale(text) {
  if (Number(text) > 0) return Number(text);
  throw new Error(`--scale takes positive numbers, not "${text}".`);
}

function queryRange(text) {
  const [from, to = from] = text.split("-");
  const first = integer("queries", from, 1, MOST_QUERIES);
  const last = integer("queries", to, first, MOST_QUERIES);
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}
