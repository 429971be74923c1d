/** The generated queries of tests/differential, on remote and mixed tables. `BASALT_SEEDS=100-199` runs other seeds. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { randomAnalyticQuery } from "../differential/analytics.mjs";
import { randomQuery } from "../differential/queries.mjs";
import { seeded } from "../differential/random.mjs";
import { randomDataset } from "../differential/tables.mjs";
import { answerOf, differenceOf, inSchema, mirror, openLake } from "./lake.mjs";

const [FIRST, LAST] = (process.env.BASALT_SEEDS ?? "2-3").split("-").map(Number);
const QUERIES_PER_SEED = 20;

for (let seed = FIRST; seed <= LAST; seed++) {
  test(`seed ${seed}`, async (context) => {
    const [{ db }, random, failures] = [await openLake(context), seeded(seed), []];
    const dataset = randomDataset(random);
    for (const [index, { name, setUp }] of dataset.tables.entries()) {
      await db.exec(setUp.join(";"));
      if (index < 2 || seed % 3 !== 0) await mirror(db, name);
    }
    for (let compared = 0; compared < QUERIES_PER_SEED; ) {
      const { sql, ordered } = (seed % 2 ? randomAnalyticQuery : randomQuery)(random, dataset);
      const local = await answerOf(db, sql).catch(() => undefined);
      if (!local) continue;
      compared++;
      const problem = await inSchema(db, "there", () => answerOf(db, sql)).then(
        (remote) => differenceOf(remote, local, ordered),
        // SQL does not say on which rows an expression is evaluated.
        ({ code, message }) => !(dataset.extreme && ["OVERFLOW", "CONVERSION"].includes(code)) && `${code}: ${message}`,
      );
      if (problem) failures.push(`${sql}\n  ${problem}`);
    }
    assert.equal(failures.length, 0, failures.join("\n\n"));
  });
}
