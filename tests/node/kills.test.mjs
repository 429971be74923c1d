/** Kills a writing process again and again. `BASALT_KILLS=200` is the full run. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Database } from "../../pkg/dist/index.js";
import { audit, LEDGER } from "../support/ledger.mjs";
import { newPath, startProcess } from "../support/stored.mjs";

const KILLS = Number(process.env.BASALT_KILLS ?? 4);
const KILLS_PER_DATABASE = 10;
const CALLERS = 4;

/** Some entries are large, so that kills also land in long writes and in checkpoints. */
const writer = (options, round) => `
  import { writeSync } from "node:fs";
  import { enter } from "./ledger.mjs";
  writeSync(1, "opening\\n");
  const db = await Database.open(${JSON.stringify(options)});
  let next = 0;
  await Promise.all(Array.from({ length: ${CALLERS} }, async () => {
    for (;;) {
      const entry = next++;
      writeSync(1, entry + " unknown\\n");
      await enter(db, ${round}, entry, entry % 25 === 24 ? 100_000 : 10);
      writeSync(1, entry + " done\\n");
    }
  }));`;

async function writeUntilKilled(context, options, round) {
  const child = startProcess(context, writer(options, round));
  await child.nextLine();
  const outcomes = [];
  let timer;
  const doom = () => {
    if (!timer) timer = setTimeout(child.kill, Math.random() * 300);
  };
  // Every fifth dies about when it recovers from the last kill.
  if (round % 5 === 4) doom();
  for await (const line of child.lines) {
    const [entry, outcome] = line.split(" ");
    outcomes[entry] = outcome;
    if (outcome === "done") doom();
  }
  assert.deepEqual(await child.closed, [null, "SIGKILL"]);
  return outcomes;
}

for (const [index, key] of [undefined, "open sesame"].entries()) {
  const kills = Math.floor((KILLS + index) / 2);
  test(`${kills} kills lose no commit of ${key ? "an encrypted" : "a plain"} database`, async (context) => {
    let acknowledged = 0;
    for (let left = kills; left > 0; left -= KILLS_PER_DATABASE) {
      const options = { path: newPath(), key, migrations: [LEDGER] };
      const outcomes = [];
      for (let round = 0; round < Math.min(left, KILLS_PER_DATABASE); round++) {
        outcomes.push(await writeUntilKilled(context, options, round));
        // An audit closes in good order, so every other writer starts from a kill.
        if (round % 2 === 0 && round < left - 1) continue;
        const db = await Database.open(options);
        assert.deepEqual(await audit(db, outcomes).finally(() => db.close()), []);
      }
      acknowledged += outcomes.flat().filter((outcome) => outcome === "done").length;
      await Database.delete(options.path);
    }
    assert.ok(acknowledged >= kills / 2);
    context.diagnostic(`${acknowledged} acknowledged commits`);
  });
}
