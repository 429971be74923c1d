// Orders functions so that each follows those it most resembles: gzip sees only the last 32 KB.

const WINDOW = 30_000;
const PHRASE_BYTES = 6;
// A phrase that very many functions have says little about any of them, and is slow to count.
const MOST_HOLDERS = 2000;

/** A 24-bit hash of each distinct short sequence of bytes. */
function hashPhrases(code) {
  const hashes = new Set();
  for (let start = 0; start + PHRASE_BYTES <= code.length; start++) {
    let hash = 0;
    for (let at = start; at < start + PHRASE_BYTES; at++) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ code[at], 0x9e3779b1) + 1;
    }
    hashes.add(hash >>> 8);
  }
  return Uint32Array.from(hashes);
}

/** For each function, the phrases that others have too, and the share of it that one phrase is. The powers are by trial. */
function sharedPhrases(codes) {
  const hashes = codes.map(hashPhrases);
  const counts = new Uint32Array(2 ** 24);
  for (const own of hashes) for (const hash of own) counts[hash]++;
  const phrases = new Map();
  return hashes.map((own, holder) => {
    const shared = [];
    for (const hash of own) {
      if (counts[hash] < 2 || counts[hash] > MOST_HOLDERS) continue;
      if (!phrases.has(hash)) phrases.set(hash, { holders: [], weight: counts[hash] ** -0.3, inWindow: 0 });
      shared.push(phrases.get(hash));
      shared.at(-1).holders.push(holder);
    }
    return { shared, share: (own.length + 30) ** -0.8 };
  });
}

/** Returns the positions in `codes` in their new order, which begins with `first`. */
export function orderByLikeness(codes, first) {
  const functions = sharedPhrases(codes);
  const shares = Float64Array.from(functions, ({ share }) => share);
  // How much of each function is in the window.
  const scores = new Float64Array(codes.length);
  let windowBytes = 0;
  const slide = (index, step) => {
    windowBytes += step * codes[index].length;
    for (const phrase of functions[index].shared) {
      const change = Math.sign(phrase.inWindow + step) - Math.sign(phrase.inWindow);
      phrase.inWindow += step;
      if (change) for (const holder of phrase.holders) scores[holder] += change * phrase.weight * shares[holder];
    }
  };
  const best = () => {
    let found = 0;
    for (let index = 1; index < scores.length; index++) if (scores[index] > scores[found]) found = index;
    return found;
  };
  const order = [];
  for (let oldest = 0; order.length < codes.length; ) {
    const next = first[order.length] ?? best();
    order.push(next);
    scores[next] = -Infinity;
    slide(next, 1);
    while (windowBytes > WINDOW && order[oldest] !== next) slide(order[oldest++], -1);
  }
  return order;
}
