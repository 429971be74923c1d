/** Replays tests/sql on the WebAssembly build, which is 32-bit and has its own SIMD. `BASALT_SQL` picks files by path. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { open } from "../support/database.mjs";
import { check, parseRecords } from "../support/slt.mjs";

const ROOT = new URL("../sql/", import.meta.url);
const CONFIGURATIONS = [{ threads: 1 }, { worker: false, tuning: "tiny" }, { threads: 2, tuning: "tiny" }];

const isWanted = (path) => path.endsWith(".slt") && path.includes(process.env.BASALT_SQL ?? "");

for (const path of readdirSync(ROOT, { recursive: true }).filter(isWanted).sort()) {
  test(path, async (context) => {
    const records = parseRecords(readFileSync(new URL(path, ROOT), "utf8"));
    const failures = [];
    for (const options of CONFIGURATIONS) {
      const db = await open(context, options);
      for (const record of records) {
        await check(db, record).catch(({ message }) =>
          failures.push(`${JSON.stringify(options)} ${record.sql}\n${message}`),
        );
      }
    }
    assert.equal(failures.length, 0, failures.join("\n\n"));
  });
}
