import { createHash } from "node:crypto";

/** A generator whose draws follow from `seed` alone. */
export function seeded(seed) {
  let block = Buffer.from(String(seed));
  let used = Number.POSITIVE_INFINITY;
  function below(limit) {
    if (used >= block.length) {
      block = createHash("sha512").update(block).digest();
      used = 0;
    }
    used += 4;
    return block.readUInt32LE(used - 4) % limit;
  }
  const pick = (items) => items[below(items.length)];
  return {
    below,
    pick,
    chance: (probability) => below(1000) < 1000 * probability,
    /** From `least` to `most` results of `make`. */
    several: (least, most, make) => Array.from({ length: least + below(most - least + 1) }, (_, index) => make(index)),
    /** Calls one of `[weight, make]`. */
    choose(options) {
      const live = options.filter(([weight]) => weight > 0);
      let rest = below(live.reduce((sum, [weight]) => sum + weight, 0));
      for (const [weight, make] of live) {
        rest -= weight;
        if (rest < 0) return make();
      }
    },
  };
}
