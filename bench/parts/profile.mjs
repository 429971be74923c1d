import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SETS } from "../analytics/sets.mjs";
import { runInNode } from "../hosts/node.mjs";
import { milliseconds, table, threadCount } from "../report.mjs";
import { prepareWorkload } from "../tpch/workload.mjs";

const LONGEST_NAME = 130;

/** Milliseconds spent in each function itself, summed over threads, largest first. */
function selfTimes(profiles) {
  const totals = new Map();
  for (const { nodes, samples, timeDeltas } of profiles) {
    const names = new Map(nodes.map(({ id, callFrame }) => [id, callFrame.functionName || "(anonymous)"]));
    samples.forEach((id, at) => {
      totals.set(names.get(id), (totals.get(names.get(id)) ?? 0) + timeDeltas[at] / 1000);
    });
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

/** Drops the hashes and module paths that make Rust's symbol names too long to scan. */
function shorten(name) {
  const bare = name.replace(/\[[0-9a-f]{8,}\]|::h[0-9a-f]{16}$/g, "");
  return bare.replace(/(?:\b[a-z_0-9]+::)+(?=[A-Z]|[a-z_0-9]+::[a-z_0-9]+)/g, "").slice(0, LONGEST_NAME);
}

function chooseWorkload(options) {
  const set = SETS[options.parts[0]];
  if (!set) return prepareWorkload(options.scales[0], options);
  const { setup, queries } = set.make(options.rows);
  return { schema: setup.join(";"), files: [], sets: [queries.filter((_, at) => options.queries.includes(at + 1))] };
}

export async function printProfiles(options) {
  const [threads] = options.threads;
  const { schema, files, sets } = chooseWorkload(options);
  const results = await runInNode("profile", { engine: "basalt", threads, schema, files, queries: sets.flat() });
  let unnamed = false;
  for (const { id, runs, msPerRun, profiles } of results) {
    const times = selfTimes(profiles);
    const total = times.reduce((sum, [, ms]) => sum + ms, 0);
    const rows = times
      .slice(0, options.top)
      .map(([name, ms]) => [shorten(name), milliseconds(ms / runs), `${((100 * ms) / total).toFixed(1)}%`]);
    console.log(`## ${id}: ${milliseconds(msPerRun)} ms on ${threadCount(threads)}, ${runs} runs\n`);
    console.log(`${table(["Function", "Self ms", "Share"], rows)}\n`);
    unnamed ||= rows.some(([name]) => /^(wasm-function\[|\$func)\d/.test(name));
    for (const [thread, profile] of profiles.entries()) {
      await writeFile(join(options.out, `${id}-thread${thread}.cpuprofile`), JSON.stringify(profile));
    }
  }
  if (unnamed) console.error("The binary has no function names. Build it with: make build NAMES=1");
}
