/** JavaScript values on their way into the engine. */

import { describe, invalidArgument } from "./errors.js";
import { PreciseDate } from "./precise-date.js";
import { Tag, type Writer } from "./wire.js";

const INTERVAL_PARTS = ["months", "days", "micros"];

export function writeParameters(out: Writer, params: readonly unknown[]): void {
  out.u32(params.length);
  for (let index = 0; index < params.length; index++) {
    const problem = writeParameter(out, params[index]);
    if (problem) throw invalidArgument(`Parameter ${index + 1} ${problem}.`);
  }
}

/** What is wrong with a value, to follow the words "Parameter 1"; or nothing, when it was written. */
type Problem = string | undefined;

export function writeParameter(out: Writer, value: unknown): Problem {
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value && !isBlob(value));
  if (!isList) return writeScalar(out, value);
  const items = value as ArrayLike<unknown>;
  out.u8(Tag.list).u32(items.length);
  for (let index = 0; index < items.length; index++) {
    const problem = writeScalar(out, items[index]);
    if (problem) return `is a list whose item ${index + 1} ${problem}`;
  }
  return undefined;
}

/** By tag and not by `instanceof`, which fails for values from another frame or from a test runner's sandbox. */
function hasTag(value: unknown, tag: string): boolean {
  return Object.prototype.toString.call(value) === `[object ${tag}]`;
}

function isBlob(value: unknown): value is Uint8Array {
  return hasTag(value, "Uint8Array");
}

function writeScalar(out: Writer, value: unknown): Problem {
  if (value === null) out.u8(Tag.null);
  else if (value === undefined) return "is undefined; pass null for NULL";
  else if (typeof value === "boolean") out.u8(Tag.boolean).u8(Number(value));
  else if (typeof value === "string") out.u8(Tag.text).text(value);
  else if (typeof value === "bigint") return writeInteger(out, value);
  else if (Number.isSafeInteger(value) && !Object.is(value, -0)) writeSafeInteger(out, value as number);
  else if (typeof value === "number") out.u8(Tag.double).f64(value);
  else if (isBlob(value)) out.u8(Tag.blob).bytes(value);
  else if (hasTag(value, "Date")) return writeDate(out, value as Date);
  else if (isInterval(value)) return writeInterval(out, value);
  else {
    return (
      `is ${describe(value)}, which has no SQL type. Pass null, a boolean, number, bigint, string, Date, ` +
      "Uint8Array, { months, days, micros }, or a flat array of those"
    );
  }
  return undefined;
}

function fits(bits: number, value: bigint): boolean {
  return BigInt.asIntN(bits, value) === value;
}

/** The same 128 bits as `writeInteger` writes, without the cost of a `bigint`. */
function writeSafeInteger(out: Writer, value: number): void {
  const sign = value < 0 ? -1 : 0;
  const high = Math.floor(value / 2 ** 32);
  out.u8(Tag.integer).u32(value).u32(high).u32(sign).u32(sign);
}

function writeInteger(out: Writer, value: bigint): Problem {
  if (!fits(128, value)) return "does not fit in the 128 bits of HUGEINT; pass it as a number or a string";
  out.u8(Tag.integer);
  out.i64(value).i64(value >> 64n);
  return undefined;
}

function writeDate(out: Writer, date: Date): Problem {
  if (Number.isNaN(date.getTime())) return "is an invalid Date";
  const nanoseconds = date instanceof PreciseDate ? date.nanoseconds : 0;
  out.u8(Tag.timestamp).i64(BigInt(date.getTime()) * 1000n + BigInt(Math.floor(nanoseconds / 1000)));
  return undefined;
}

function isInterval(value: unknown): value is Record<string, unknown> {
  const keys = hasTag(value, "Object") ? Object.keys(value as object) : [];
  return keys.length > 0 && keys.every((key) => INTERVAL_PARTS.includes(key));
}

function writeInterval(out: Writer, interval: Record<string, unknown>): Problem {
  out.u8(Tag.interval);
  for (const name of INTERVAL_PARTS) {
    const part = interval[name] ?? 0;
    const bits = name === "micros" ? 64 : 32;
    const whole = typeof part === "bigint" || Number.isInteger(part) ? BigInt(part as number) : undefined;
    if (whole === undefined || !fits(bits, whole)) {
      return `is an interval whose ${name} must be an integer of at most ${bits} bits, not ${describe(part)}`;
    }
    if (bits === 64) out.i64(whole);
    else out.u32(Number(whole));
  }
  return undefined;
}
