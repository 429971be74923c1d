/** The value mapping: from a column's SQL type and the caller's options to its JavaScript values. */

import { convertBack, decimalNumbers, decimalText } from "./decimals.js";
import { BasaltError } from "./errors.js";
import { type Chunk, ColumnReader, readOnly } from "./layouts.js";
import { lists, structs } from "./nested.js";
import type { QueryOptions } from "./options.js";
import { PreciseDate } from "./precise-date.js";
import { narrowInteger, type Value } from "./values.js";

/** A typed array for numbers without a NULL, and otherwise a plain array. */
export type Column =
  | Value[]
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | Float32Array
  | Float64Array;

const SMALL_NUMBERS = {
  TINYINT: Int8Array,
  SMALLINT: Int16Array,
  INTEGER: Int32Array,
  UTINYINT: Uint8Array,
  USMALLINT: Uint16Array,
  UINTEGER: Uint32Array,
  FLOAT: Float32Array,
};
const MILLISECONDS_PER_DAY = 86_400_000;

type Stored = Float64Array | bigint[];

function map(stored: ArrayLike<number | bigint>, convert: (value: number | bigint) => Value): Value[] {
  const values = new Array<Value>(stored.length);
  for (let row = 0; row < values.length; row++) values[row] = convert(stored[row] as number | bigint);
  return values;
}

/** The values as rows hold them. */
export function decodeValues(type: string, chunks: readonly Chunk[], options: QueryOptions): Value[] | Float64Array {
  const reader = new ColumnReader(chunks);
  const decoded = decodeSlots(type, reader, options);
  const { validity } = reader;
  if (!validity) return decoded;
  const values = Array.isArray(decoded) ? decoded : map(decoded, (number) => number);
  for (let row = 0; row < values.length; row++) if (validity[row] === 0) values[row] = null;
  return values;
}

/** The value of a result with one row, if its type needs no conversion. */
export function decodeOnly(type: string, chunk: Chunk | undefined, options: QueryOptions): Value | undefined {
  const isNumber = type in SMALL_NUMBERS || type === "DOUBLE" || (type === "BIGINT" && !options.bigint);
  return chunk && (isNumber || type === "VARCHAR") ? readOnly(chunk) : undefined;
}

/** The values as `Result.column` gives them: in the type's own typed array where they all fit one. */
export function decodeColumn(type: string, chunks: readonly Chunk[], options: QueryOptions): Column {
  if (type in SMALL_NUMBERS && !options.asText) {
    const reader = new ColumnReader(chunks);
    if (!reader.validity) return reader.numbersIn(new SMALL_NUMBERS[type as keyof typeof SMALL_NUMBERS](reader.rows));
  }
  const values = decodeValues(type, chunks, options);
  if (!Array.isArray(values)) return values;
  const Wide = type === "BIGINT" ? BigInt64Array : type === "UBIGINT" ? BigUint64Array : undefined;
  if (!Wide || options.asText || options.bigint === "string" || values.includes(null)) return values;
  return new Wide((values as (number | bigint)[]).map(BigInt));
}

function decodeSlots(type: string, reader: ColumnReader, options: QueryOptions): Value[] | Float64Array {
  if (options.asText) return reader.strings();
  const decode = (type: string, chunks: readonly Chunk[]) => decodeValues(type, chunks, options);
  if (type.endsWith("[]")) return lists(reader, decode);
  if (/^(STRUCT|TUPLE)\(/.test(type)) return structs(reader, decode);
  switch (type) {
    case "VARCHAR":
    case "TIME":
    case "UUID":
    case "JSON":
      return reader.strings();
    case "BLOB":
      return reader.blobs();
    case "INTERVAL":
      return reader.intervals();
    case "BOOLEAN":
      return map(reader.numbers(), Boolean);
    case "BIGINT":
    case "UBIGINT":
    case "HUGEINT":
      return largeIntegers(reader.numbers(), options.bigint);
    case "DATE":
      return options.date === "string" ? reader.strings() : dates(reader, options.date);
    case "TIMESTAMP":
    case "TIMESTAMP WITH TIME ZONE":
      return timestamps(reader, 1000, options.timestamp);
    case "TIMESTAMP_NS":
      return timestamps(reader, 1_000_000, options.timestamp);
  }
  const scale = /^DECIMAL\(\d+,(\d+)\)$/.exec(type)?.[1];
  return scale === undefined ? reader.numbers() : decimals(reader, Number(scale), options.decimal);
}

function largeIntegers(stored: Stored, form: QueryOptions["bigint"]): Value[] | Float64Array {
  if (form === "string") return map(stored, String);
  if (form === "bigint") return map(stored, BigInt);
  if (!Array.isArray(stored)) return stored;
  const values = stored.map(narrowInteger);
  const allNumbers = form === "number" || values.every((value) => typeof value === "number");
  return allNumbers ? Float64Array.from(values, Number) : values;
}

function decimals(reader: ColumnReader, scale: number, form: QueryOptions["decimal"]): Value[] | Float64Array {
  const unscaled = reader.numbers();
  if (form !== "string") {
    const numbers = decimalNumbers(unscaled, scale);
    if (form === "number" || convertBack(numbers, unscaled, reader.validity)) return numbers;
  }
  return map(unscaled, (value) => decimalText(value, scale));
}

function dates(reader: ColumnReader, form: QueryOptions["date"]): Value[] | Float64Array {
  const milliseconds = (reader.numbers() as Float64Array).map((days) => days * MILLISECONDS_PER_DAY);
  if (form === "number") return milliseconds;
  if (form === "bigint") return map(milliseconds, BigInt);
  return requireValid(
    map(milliseconds, (time) => new Date(time as number)),
    reader,
    "date",
  );
}

/** `ticks` is how many of the stored units make a millisecond. */
function timestamps(reader: ColumnReader, ticks: number, form: QueryOptions["timestamp"]): Value[] | Float64Array {
  if (form === "string") return reader.strings();
  const stored = reader.numbers();
  if (form === "bigint") return map(stored, BigInt);
  if (form === "number") return Float64Array.from<number | bigint>(stored, (value) => Number(value) / ticks);
  const dates = map(stored, (value) => toDate(value, ticks));
  return requireValid(dates, reader, "timestamp");
}

function toDate(stored: number | bigint, ticks: number): Date {
  const rest = typeof stored === "bigint" ? Number(stored % BigInt(ticks)) : stored % ticks;
  const whole = typeof stored === "bigint" ? Number(stored / BigInt(ticks)) : (stored - rest) / ticks;
  if (rest === 0) return new Date(whole);
  const nanoseconds = rest * (1_000_000 / ticks);
  return rest > 0 ? new PreciseDate(whole, nanoseconds) : new PreciseDate(whole - 1, nanoseconds + 1_000_000);
}

/** SQL's dates reach further than JavaScript's, and an invalid `Date` would lose the value without a word. */
function requireValid(values: Value[], { validity }: ColumnReader, option: string): Value[] {
  if (values.some((value, row) => Number.isNaN((value as Date).getTime()) && validity?.[row] !== 0)) {
    const message = `A ${option} in the result is beyond what a Date can hold. Pass { ${option}: "string" }.`;
    throw new BasaltError("CONVERSION", message);
  }
  return values;
}
