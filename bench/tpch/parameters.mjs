/** Seeded substitution parameters, drawn from the ranges in clause 2.4 of the TPC-H specification. */

const words = (text) => text.trim().split(/\s+/);
const sequence = (first, last) => Array.from({ length: last - first + 1 }, (_, offset) => first + offset);

const NATIONS_BY_REGION = {
  AFRICA: ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
  AMERICA: ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
  ASIA: ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
  EUROPE: ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
  "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
};
const REGIONS = Object.keys(NATIONS_BY_REGION);
const NATIONS = Object.values(NATIONS_BY_REGION).flat();
const SEGMENTS = words("AUTOMOBILE BUILDING FURNITURE HOUSEHOLD MACHINERY");
const SHIP_MODES = ["REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"];
const TYPE_GRADES = words("STANDARD SMALL MEDIUM LARGE ECONOMY PROMO");
const TYPE_FINISHES = words("ANODIZED BURNISHED PLATED POLISHED BRUSHED");
const TYPE_METALS = words("TIN NICKEL BRASS STEEL COPPER");
const CONTAINER_SIZES = words("SM LG MED JUMBO WRAP");
const CONTAINER_KINDS = words("CASE BOX BAG JAR PKG PACK CAN DRUM");
const COLORS = words(`
  almond antique aquamarine azure beige bisque black blanched blue blush brown burlywood burnished chartreuse chiffon
  chocolate coral cornflower cornsilk cream cyan dark deep dim dodger drab firebrick floral forest frosted gainsboro
  ghost goldenrod green grey honeydew hot indian ivory khaki lace lavender lawn lemon light lime linen magenta maroon
  medium metallic midnight mint misty moccasin navajo navy olive orange orchid pale papaya peach peru pink plum powder
  puff purple red rose rosy royal saddle salmon sandy seashell sienna sky slate smoke snow spring steel tan thistle
  tomato turquoise violet wheat white yellow`);

function createDraws(seed) {
  let state = BigInt(seed);
  const next = () => {
    // The constants are those of Knuth's MMIX generator, whose high bits are the good ones.
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return Number(state >> 32n) / 2 ** 32;
  };
  // Neighbouring seeds would otherwise begin alike.
  next();
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  const pick = (items) => items[between(0, items.length - 1)];
  const distinct = (items, count) => {
    const left = [...items];
    return Array.from({ length: count }, () => left.splice(between(0, left.length - 1), 1)[0]);
  };
  return { between, pick, distinct };
}

/** For each query number, the values of its `:1`, `:2` and so on. */
export function drawParameters(seed) {
  const { between, pick, distinct } = createDraws(seed);
  const date = (year, month, day) => new Date(Date.UTC(year, month - 1, day)).toISOString().slice(0, 10);
  const yearStart = () => date(between(1993, 1997), 1, 1);
  /** Months count from January 1993, which is 1. */
  const monthStart = (first, last) => date(1993, between(first, last), 1);
  const brand = () => `Brand#${between(1, 5)}${between(1, 5)}`;
  const phrase = (...lists) => lists.map(pick).join(" ");
  const nationAndRegion = (region) => [pick(NATIONS_BY_REGION[region]), region];
  return {
    1: [between(60, 120)],
    2: [between(1, 50), pick(TYPE_METALS), pick(REGIONS)],
    3: [pick(SEGMENTS), date(1995, 3, between(1, 31))],
    4: [monthStart(1, 58)],
    5: [pick(REGIONS), yearStart()],
    6: [yearStart(), `0.0${between(2, 9)}`, between(24, 25)],
    7: distinct(NATIONS, 2),
    8: [...nationAndRegion(pick(REGIONS)), phrase(TYPE_GRADES, TYPE_FINISHES, TYPE_METALS)],
    9: [pick(COLORS)],
    10: [monthStart(2, 25)],
    11: [pick(NATIONS)],
    12: [...distinct(SHIP_MODES, 2), yearStart()],
    13: [pick(words("special pending unusual express")), pick(words("packages requests accounts deposits"))],
    14: [monthStart(1, 60)],
    15: [monthStart(1, 58)],
    16: [brand(), phrase(TYPE_GRADES, TYPE_FINISHES), ...distinct(sequence(1, 50), 8)],
    17: [brand(), phrase(CONTAINER_SIZES, CONTAINER_KINDS)],
    18: [between(312, 315)],
    19: [brand(), brand(), brand(), between(1, 10), between(10, 20), between(20, 30)],
    20: [pick(COLORS), yearStart(), pick(NATIONS)],
    21: [pick(NATIONS)],
    22: distinct(sequence(10, 34), 7),
  };
}

export function substitute(template, values) {
  return template.replace(/:(\d+)/g, (_, number) => values[number - 1]);
}
