import type { Interval, Value } from "basaltdb";

/** Longer values are cut, since laying them out would stall the page. */
const LONGEST_VALUE = 2000;

export function formatValue(value: Value): string {
  if (value === null) return "NULL";
  if (value instanceof Uint8Array) return shorten(formatBytes(value.subarray(0, LONGEST_VALUE)));
  if (value instanceof Date) return value.toISOString();
  return typeof value === "object" ? formatInterval(value) : shorten(String(value));
}

function shorten(text: string): string {
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}

function formatBytes(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => `\\x${byte.toString(16).padStart(2, "0").toUpperCase()}`).join("");
}

function formatInterval({ months, days, micros }: Interval): string {
  const parts = Object.entries({ month: months, day: days, second: Number(micros) / 1e6 });
  const shown = parts.filter(([, amount]) => amount !== 0).map(([unit, amount]) => formatCount(amount, unit));
  return shown.join(" ") || "0 seconds";
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString("en", { maximumFractionDigits: 6 })} ${noun}${Math.abs(count) === 1 ? "" : "s"}`;
}

export function formatDuration(ms: number): string {
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

export function isNumericType(type: string): boolean {
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\))$/.test(type);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
