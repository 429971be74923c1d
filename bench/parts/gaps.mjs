/** QuestDB's test of gap filling: a day in buckets of a millisecond, streamed to the page. */

import { equalsComputed, findDifference } from "../answers.mjs";
import { runInChromium } from "../hosts/chromium.mjs";
import { announce, megabytes, milliseconds, table, threadCount } from "../report.mjs";

export async function measureGaps(options) {
  const threads = options.threads.at(-1);
  const title = `A day filled to the millisecond, in Chromium on ${threadCount(threads)}`;
  announce(title);
  const results = [
    ...(await runInChromium("gaps", { threads, rows: options.rows, limits: ["LIMIT -1", ""] })),
    ...(await runInChromium("gaps", { threads, rows: 10 * options.rows, limits: [""] })),
  ];
  const count = (number) => number.toLocaleString("en");
  const name = ({ rows, limit }) => `${count(rows)} rows, ${limit || "all streamed"}`;
  const same = (actual, expected) =>
    Number.isInteger(expected) ? actual === expected : equalsComputed(actual, expected);
  const failures = results.flatMap((result) => {
    const difference = findDifference([Object.values(result.answer)], [Object.values(result.expected)], same);
    return difference ? [`${title}: ${name(result)}: ${difference}`] : [];
  });
  const rows = results.map((result) => [
    name(result),
    count(result.answer.rows),
    milliseconds(result.ms),
    megabytes(result.heapBytes),
  ]);
  const markdown = [
    `## ${title}`,
    table(["Input", "Rows read", "First run, ms", "Wasm heap, MB"], rows),
    "QuestDB reports 22.75 s for 100 million rows on 8 workers, and 1.33 s for 10 million through `LIMIT -1`, on other " +
      "hardware. For `LIMIT -1`, Basalt aggregates all rows but fills only the last morsel.",
  ];
  return { data: results, markdown, failures };
}
