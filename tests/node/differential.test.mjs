/** A quick slice of the differential tester; tests/differential/run.mjs takes any seeds. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { compareSeed, openBasalts } from "../differential/compare.mjs";
import { openPackage } from "../differential/engines.mjs";

const SEEDS = 40;

test("random queries on random tables agree with DuckDB", async (context) => {
  const basalts = await openBasalts(openPackage);
  context.after(() => Promise.all(Object.values(basalts).map((basalt) => basalt.close())));
  let compared = 0;
  for (let seed = 0; seed < SEEDS; seed++) {
    const outcome = await compareSeed(seed, basalts);
    assert.deepEqual(outcome.failures, []);
    compared += outcome.compared;
  }
  assert.ok(compared > 30 * SEEDS, `DuckDB answered only ${compared} queries`);
});
