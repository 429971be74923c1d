import assert from "node:assert/strict";
import { test } from "node:test";
import { equalsComputed, equalsPublished, findDifference } from "../../bench/answers.mjs";

test("decimals must be exact, and floats close", () => {
  assert.ok(equalsComputed("100.50", "100.5000"));
  assert.ok(equalsComputed("100", "100.00"));
  assert.ok(equalsComputed(0.1 + 0.2, 0.3));
  assert.ok(equalsComputed(null, null));
  assert.ok(!equalsComputed("1", "100"));
  assert.ok(!equalsComputed("55909065222.827693", "55909065222.827692"));
  assert.ok(!equalsComputed(100.5, "100.5"));
  assert.ok(!equalsComputed(0.3000001, 0.3));
  assert.ok(!equalsComputed(null, 0));
});

test("published numbers hold to the digits shown", () => {
  assert.ok(equalsPublished("53758257134.8700", "53758257134.87"));
  assert.ok(equalsPublished(25.522, "25.52"));
  assert.ok(!equalsPublished("53758257134.88", "53758257134.87"));
  assert.ok(!equalsPublished(25.526, "25.52"));
  assert.ok(!equalsPublished("1478494", "1478493"));
});

test("only rows with equal sort keys may change places", () => {
  const rows = (text) => text.split(" ").map((row) => [...row]);
  const expected = rows("a2 b2 c1");
  assert.equal(findDifference(rows("b2 a2 c1"), expected, equalsComputed, [1]), undefined);
  assert.match(findDifference(rows("b2 a2 c1"), expected, equalsComputed), /^row 1/);
  assert.match(findDifference(rows("a2 c1 b2"), expected, equalsComputed, [1]), /^row 2/);
  assert.match(findDifference(rows("a2 b2"), expected, equalsComputed), /^2 rows instead of 3/);
});
