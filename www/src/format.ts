import type { Value } from "basaltdb";

/** Longer values are cut, since laying them out would stall the page. */
const LONGEST_VALUE = 2000;

export function formatValue(value: Value): string {
  const text = String(value ?? "NULL");
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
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
