import { mkdir, readFile, writeFile } from "node:fs/promises";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { drawRatios } from "./chart.mjs";
import { chromiumVersion } from "./hosts/chromium.mjs";
import { parseOptions, USAGE } from "./options.mjs";
import { ANALYTICS_PARTS, measureAnalytics } from "./parts/analytics.mjs";
import { measureCancellation } from "./parts/cancel.mjs";
import { measureCluster } from "./parts/cluster.mjs";
import { measureLargeFiles, measureLoading } from "./parts/files.mjs";
import { measureGaps } from "./parts/gaps.mjs";
import { measureChurn, measureFreshness, measureLatency, measureRouting } from "./parts/hybrid.mjs";
import { measureLive } from "./parts/live.mjs";
import { measureBackpressure, measureLogs } from "./parts/pipelines.mjs";
import { measureGrowth, measurePoints } from "./parts/points.mjs";
import { printProfiles } from "./parts/profile.mjs";
import { measureStartup } from "./parts/startup.mjs";
import { measureCommits, measureReopening } from "./parts/stored.mjs";
import { measureIntervalJoin, measureLongJoin, measureSkew } from "./parts/streams.mjs";
import { measureTpch } from "./parts/tpch.mjs";

/** The parts that do not run once for each scale. */
const SINGLE_PARTS = {
  gaps: measureGaps,
  files: measureLoading,
  "large-files": measureLargeFiles,
  logs: measureLogs,
  backpressure: measureBackpressure,
  cancel: measureCancellation,
  startup: measureStartup,
  points: measurePoints,
  growth: measureGrowth,
  latency: measureLatency,
  fresh: measureFreshness,
  router: measureRouting,
  churn: measureChurn,
  skew: measureSkew,
  interval: measureIntervalJoin,
  flat: measureLongJoin,
  live: measureLive,
  reopen: measureReopening,
  commits: measureCommits,
  cluster: measureCluster,
};

/** The chosen measurements by name. Each gives `{ data, markdown, failures? }`. */
function chooseMeasurements(options, baseline) {
  return options.parts.flatMap((part) => {
    if (part in SINGLE_PARTS) return [[part, () => SINGLE_PARTS[part](options)]];
    if (ANALYTICS_PARTS.includes(part)) return [[part, () => measureAnalytics(part, options, baseline?.results[part])]];
    return options.scales.map((scale) => {
      const name = `${part}-sf${scale}`;
      return [name, () => measureTpch(part, scale, options, baseline?.results[name])];
    });
  });
}

async function describeMachine({ parts }) {
  const usesChromium = parts.some((part) => !["node", "native", "cluster"].includes(part));
  const { dependencies } = JSON.parse(await readFile(new URL("./package.json", import.meta.url), "utf8"));
  return [
    `${availableParallelism()} cores of ${cpus()[0]?.model ?? process.arch}`,
    `Node ${process.versions.node}`,
    ...(usesChromium ? [`Chromium ${await chromiumVersion()}`] : []),
    ...Object.entries(dependencies).map(([name, version]) => `${name} ${version}`),
  ].join(", ");
}

async function runBenchmarks(options) {
  const baseline = options.baseline && JSON.parse(await readFile(options.baseline, "utf8"));
  const report = { machine: await describeMachine(options), options, results: {}, failures: [] };
  let document = "";
  const print = (paragraphs) => {
    const text = `${paragraphs.join("\n\n")}\n\n`;
    document += text;
    process.stdout.write(text);
  };

  print(["# Basalt's benchmarks", `${report.machine}. A ratio above 1 is in Basalt's favour; 2T is two threads.`]);
  for (const [name, measure] of chooseMeasurements(options, baseline)) {
    try {
      const { data, markdown, failures = [] } = await measure();
      report.results[name] = data;
      report.failures.push(...failures);
      print(markdown);
    } catch (error) {
      report.failures.push(`${name}: ${error.message}`);
    }
  }
  const failed = report.failures.length > 0;
  print(failed ? ["## Failures", report.failures.map((text) => `- ${text}`).join("\n")] : ["No answer was wrong."]);
  await writeFile(join(options.out, "results.md"), document);
  await writeFile(join(options.out, "results.json"), JSON.stringify(report, null, 2));
  await writeFile(join(options.out, "ratios.svg"), drawRatios(report.results));
  if (failed) process.exitCode = 1;
}

let options;
try {
  options = parseOptions(process.argv.slice(2));
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.help) {
  console.log(USAGE);
} else {
  await mkdir(options.out, { recursive: true });
  await (options.profile ? printProfiles(options) : runBenchmarks(options));
}
