/** Stored databases in Chromium: reopening TPC-H, durable commits, and what encryption adds to each. */

import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { serve } from "../../tests/support/browser.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { WORK_DIRECTORY } from "../paths.mjs";
import { announce, median, megabytes, milliseconds, ratio, table, threadCount, whole } from "../report.mjs";
import { createChecker } from "../tpch/check.mjs";
import { prepareWorkload } from "../tpch/workload.mjs";

const PASSPHRASE = "correct horse battery staple";
const REOPENINGS = 3;
const ROUND_MILLISECONDS = 500;

/** Gives `body` a way to run jobs, each in a new browser that finds the site's storage as the last one left it. */
async function onOneSite(body) {
  const site = { profile: await mkdtemp(join(WORK_DIRECTORY, "profile-")), server: await serve() };
  try {
    return await body((job, settings) => runInChromium(job, settings, site));
  } finally {
    await site.server.close();
    await rm(site.profile, { recursive: true, force: true });
  }
}

export async function measureReopening(options) {
  const [[scale], threads] = [options.scales, options.threads.at(-1)];
  const { schema, files } = prepareWorkload(scale, { ...options, sets: 0 });
  const workload = prepareWorkload(scale, { ...options, queries: [6], sets: 0 });
  const [check, [[query]]] = [await createChecker(workload), workload.sets];
  const failures = [];
  const measure = (name, storage) =>
    onOneSite(async (run) => {
      announce(`TPC-H SF${scale}: ${name}`);
      const loaded = await run("reopen", { threads, schema, files, ...storage });
      const runs = [];
      while (storage && runs.length < REOPENINGS)
        runs.push(await run("reopen", { threads, sql: query.sql, ...storage }));
      for (const failure of runs.map(({ answer }) => check(query, answer)))
        if (failure) failures.push(`${name}: ${failure}`);
      const middle = (field) => median(runs.map((one) => one[field]));
      return { name, ...loaded, openMs: middle("openMs"), queryMs: middle("queryMs") };
    });
  const data = [
    await measure("In memory"),
    await measure("Stored", { path: "tpch" }),
    await measure("Stored, with a passphrase", { path: "tpch", key: PASSPHRASE }),
  ];
  const rows = data.map(({ name, loadMs, closeMs, storedBytes, openMs, queryMs }) => [
    name,
    ...[loadMs, closeMs].map(milliseconds),
    megabytes(storedBytes || undefined),
    ...[openMs, queryMs].map(milliseconds),
    ratio(data[0].loadMs / (openMs + queryMs)),
  ]);
  const markdown = [
    `## Reopening TPC-H SF${scale}, in Chromium on ${threadCount(threads)}`,
    `Each reopening is in a new browser, with the files in the system's cache; times are medians of ${REOPENINGS}. ` +
      "The ratio is of the CSV load into memory to the reopening and Q6 together.",
    table(["", "Load, ms", "Close, ms", "Stored MB", "Reopen, ms", "First Q6, ms", "Ratio"], rows),
  ];
  return { data, markdown, failures };
}

const COMMITTERS = {
  "A write and a flush, with no database": { bare: true },
  "PGlite, memfs2opfs": { pglite: "memfs2opfs://commits" },
  "PGlite, opfs-ahp": { pglite: "opfs-ahp://commits" },
  "PGlite, IndexedDB": { pglite: "idb://commits" },
  Basalt: {},
  "Basalt, encrypted": { key: PASSPHRASE },
  "Basalt, from a following tab": { follows: true },
  "Basalt, 100 callers": { callers: 100 },
  "Basalt, 100 callers, encrypted": { callers: 100, key: PASSPHRASE },
};

export async function measureCommits() {
  const data = {};
  for (const [name, settings] of Object.entries(COMMITTERS)) {
    announce(`durable commits: ${name}`);
    data[name] = median(await onOneSite((run) => run("commits", { ...settings, milliseconds: ROUND_MILLISECONDS })));
  }
  const peer = Math.max(...Object.keys(data).flatMap((name) => (COMMITTERS[name].pglite ? [data[name]] : [])));
  const rows = Object.entries(data).map(([name, rate]) => [name, whole(rate), ratio(rate / peer)]);
  const markdown = [
    "## Durable commits, in Chromium",
    "Inserts of one row per second, from one caller unless stated: the median of five rounds, on a profile on disk. " +
      "PGlite is called inside its worker, without relaxed durability. The ratio is to its fastest store.",
    table(["", "Commits per second", "Ratio"], rows),
  ];
  return { data, markdown };
}
