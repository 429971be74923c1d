import assert from "node:assert/strict";
import { test } from "node:test";
import { FORMATS, fuzz } from "../fuzz/fuzz.mjs";

for (const format of FORMATS) {
  test(`damaged ${format} gives rows or an ordinary error`, async () => {
    const faults = [];
    const onFault = ({ seed, fault }) => faults.push(`${seed}: ${fault}`);
    const { loaded } = await fuzz({ format, seed: 1, isOver: (cases) => cases === 200, onFault });
    assert.deepEqual(faults, []);
    assert.ok(loaded > 0 && loaded < 200);
  });
}
