import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

const MOST_BYTES = 2_600_000;
const skip = (process.env.BASALT_PROFILE ?? "release") !== "release" || Boolean(process.env.BASALT_NAMES);

test("the engine is at most 2.6 MB gzipped", { skip }, () => {
  const { length } = gzipSync(readFileSync(new URL("../../pkg/dist/basalt.wasm", import.meta.url)), { level: 9 });
  assert.ok(length <= MOST_BYTES, `it is ${length} bytes`);
});
