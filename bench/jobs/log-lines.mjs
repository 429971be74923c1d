/** Seeded lines of Apache's combined log format, with skewed clients, pages and browsers. */

const SYSTEMS = [
  "Windows NT 10.0; Win64; x64",
  "Macintosh; Intel Mac OS X 10_15_7",
  "X11; Linux x86_64",
  "Linux; Android 14; K",
];
const FOLDERS = ["products", "blog", "api/v2/orders", "static/img", "search", "docs/guide"];
const STATUSES = [200, 200, 200, 200, 200, 200, 200, 304, 304, 301, 404, 403, 201, 200, 200, 200, 200, 200, 200, 503];

/** Gives text of `count` lines at a time. `totals` keeps the answer to the benchmark's check. */
export function logWriter(seed) {
  let [state, time] = [seed, Date.UTC(2024, 1, 28)];
  const random = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
  const below = (count) => Math.floor(random() * count);
  const skewed = (count) => Math.floor(count ** random());
  const page = (id) => `/${FOLDERS[id % FOLDERS.length]}/${(id * 7919).toString(36)}${id % 3 ? ".html" : ""}`;
  const totals = { lines: 0, errors: 0, bytes: 0, seconds: 0, characters: 0 };
  function line() {
    time += below(600);
    const [, day, month, year, clock] = new Date(time).toUTCString().split(" ");
    const [client, browser, status] = [
      Math.imul(skewed(200_000), 2_654_435_761) >>> 0,
      skewed(400),
      STATUSES[below(20)],
    ];
    const ip =
      client % 20
        ? [24, 16, 8, 0].map((shift) => (client >>> shift) & 255).join(".")
        : `2001:db8::${(client >>> 16).toString(16)}`;
    const request = page(skewed(50_000)) + (below(5) ? "" : `?session=${below(1e9).toString(16)}`);
    const referrer = below(3) ? `https://www.example.com${page(skewed(5000))}` : "-";
    const agent =
      browser % 9
        ? `Mozilla/5.0 (${SYSTEMS[browser % 4]}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${90 + (browser >> 2)}.0.0.0 Safari/537.36`
        : `curl/8.${browser}`;
    const [verb, user, bytes] = [
      below(8) ? "GET" : "POST",
      below(10) ? "-" : `user${skewed(999)}`,
      status === 304 ? 0 : skewed(2e6),
    ];
    totals.lines++;
    totals.errors += Number(status >= 500);
    totals.bytes += bytes;
    totals.seconds += Math.floor(time / 1000 - 3600) % 86_400;
    totals.characters += (ip + user + verb + request + referrer + agent).length;
    return `${ip} - ${user} [${day}/${month}/${year}:${clock} +0100] "${verb} ${request} HTTP/1.1" ${status} ${bytes || "-"} "${referrer}" "${agent}"\n`;
  }
  return { totals, write: (count) => Array.from({ length: count }, line).join("") };
}

export const LOG_FILTERS = [
  { grok: "%{COMBINEDAPACHELOG}" },
  { date: { field: "timestamp", formats: "%d/%b/%Y:%H:%M:%S %z", target: "ts" } },
  { select: "clientip, auth, ts, verb, request, response, bytes, referrer, agent" },
];
