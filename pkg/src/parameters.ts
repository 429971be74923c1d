/** JavaScript values on their way into the engine. */

import { describe, invalidArgument } from "./errors.js";
import { PreciseDate } from "./precise-date.js";
import { Tag, type Writer } from "./wire.js";

const INTERVAL_PARTS = ["months", "days", "micros"];
const MAX_NESTING = 32;
const TOO_DEEP = `holds itself, or nests arrays and objects more than ${MAX_NESTING} deep`;

export function writeParameters(out: Writer, params: readonly unknown[]): void {
  out.u32(params.length);
  for (let index = 0; index < params.length; index++) {
    const problem = writeParameter(out, params[index]);
    if (problem) throw invalidArgument(`Parameter ${index + 1} ${problem}.`);
  }
}

/** Writes the names and values of the options that are set, in turn. */
export function writeOptions(out: Writer, options: object): void {
  writeParameters(
    out,
    Object.entries(options).flatMap((option) => (option[1] === undefined ? [] : option)),
  );
}

/** What is wrong with a value, to follow the words "Parameter 1"; or nothing, when it was written. */
type Problem = string | undefined;

/** `depth` counts the arrays and objects around the value. */
export function writeParameter(out: Writer, value: unknown, depth = 0): Problem {
  if (typeof value !== "object") return writeScalar(out, value);
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value && !isBlob(value));
  if (!isList && (!isPlainObject(value) || isInterval(value))) return writeScalar(out, value);
  if (depth === MAX_NESTING) return TOO_DEEP;
  return isList ? writeList(out, value as ArrayLike<unknown>, depth + 1) : writeStruct(out, value as object, depth + 1);
}

function writeList(out: Writer, items: ArrayLike<unknown>, depth: number): Problem {
  out.u8(Tag.list).u32(items.length);
  for (let index = 0; index < items.length; index++) {
    const problem = writeParameter(out, items[index], depth);
    if (problem) return problem === TOO_DEEP ? problem : `is a list whose item ${index + 1} ${problem}`;
  }
  return undefined;
}

function writeStruct(out: Writer, struct: object, depth: number): Problem {
  const fields = Object.entries(struct);
  if (fields.length === 0 || Object.hasOwn(struct, "")) {
    return "is an object with no key or an empty one, which no STRUCT can be; for JSON, pass JSON.stringify(value)";
  }
  out.u8(Tag.struct).u32(fields.length);
  for (const [name, value] of fields) {
    const problem = writeParameter(out.text(name), value, depth);
    if (problem) return problem === TOO_DEEP ? problem : `is an object whose ${describe(name)} ${problem}`;
  }
  return undefined;
}

/** An instance of a class may keep its state out of sight, so only plain objects are structs. */
function isPlainObject(value: unknown): boolean {
  return hasTag(value, "Object") && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
}

/** By tag and not by `instanceof`, which fails for values from another frame or from a test runner's sandbox. */
export function hasTag(value: unknown, tag: string): boolean {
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
      "Uint8Array, { months, days, micros }, or an array or plain object of those"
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
  const time = BigInt(date.getTime()) * 1_000_000n + BigInt(nanoseconds);
  if (nanoseconds % 1000 === 0) out.u8(Tag.timestamp).i64(time / 1000n);
  else if (fits(64, time)) out.u8(Tag.timestampNs).i64(time);
  else return "has digits below the microsecond, but is outside the years 1678 to 2261 of TIMESTAMP_NS";
  return undefined;
}

export function isInterval(value: unknown): value is Record<string, unknown> {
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
