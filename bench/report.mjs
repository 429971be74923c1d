/** Numbers and Markdown tables. */

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** NaN if any value is missing: a mean must not improve because a query failed. */
export function geometricMean(values) {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}

const orDash = (format) => (value) => (Number.isFinite(value) ? format(value) : "–");

export const milliseconds = orDash((ms) => ms.toFixed(ms < 10 ? 2 : ms < 100 ? 1 : 0));
export const megabytes = orDash((bytes) => (bytes / 1e6).toFixed(bytes < 1e7 ? 2 : 0));
export const whole = (number) => Math.round(number).toLocaleString("en");
export const ratio = orDash((value) => `${value.toFixed(2)}x`);

export function threadCount(threads) {
  return threads === 1 ? "1 thread" : `${threads} threads`;
}

/** Padded, so that it also reads in a terminal. Columns after the first hold numbers, and align right. */
export function table(header, rows) {
  const widths = header.map((_, at) => Math.max(3, ...[header, ...rows].map((row) => String(row[at]).length)));
  const pad = (cell, at) => (at === 0 ? String(cell).padEnd(widths[at]) : String(cell).padStart(widths[at]));
  const rule = widths.map((width, at) => (at === 0 ? "-".repeat(width) : `${"-".repeat(width - 1)}:`));
  return [header, rule, ...rows].map((row) => `| ${row.map(pad).join(" | ")} |`).join("\n");
}

/** Progress goes to standard error, which leaves standard output as one Markdown document. */
export function announce(text) {
  console.error(`… ${text}`);
}
