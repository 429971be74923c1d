/** Sources that are JavaScript values: an array of objects, or an object of columns. The other half is records.rs. */

import { describe, invalidArgument } from "./errors.js";
import { writeParameter } from "./parameters.js";
import { PreciseDate } from "./precise-date.js";
import type { Input } from "./sources.js";
import { Writer } from "./wire.js";

export type Records = readonly object[] | Readonly<Record<string, ArrayLike<unknown>>>;

interface Column {
  name: string;
  /** The type that it has in a new table. */
  type: string;
  slice(start: number, end: number): ArrayLike<unknown>;
}

/** The engine converts one column of a chunk without a pause. */
const CHUNK_ROWS = 4096;
const Layout = { tagged: 0, numbers: 1, strings: 2, booleans: 3, dates: 4 } as const;
const CHUNK_BYTES = 1 << 20;
const DEEPEST_JSON = 1000;
const ARRAY_TYPES: Record<string, string> = {
  Int8Array: "TINYINT",
  Int16Array: "SMALLINT",
  Int32Array: "INTEGER",
  BigInt64Array: "BIGINT",
  Uint8Array: "UTINYINT",
  Uint8ClampedArray: "UTINYINT",
  Uint16Array: "USMALLINT",
  Uint32Array: "UINTEGER",
  BigUint64Array: "UBIGINT",
  Float32Array: "FLOAT",
  Float64Array: "DOUBLE",
};
const OBJECT_TYPES: Record<string, string> = { Date: "TIMESTAMP", Uint8Array: "BLOB", Object: "JSON", Array: "JSON" };
/** In each list, a type holds the values of those before it. */
const WIDENINGS = [
  ["BIGINT", "HUGEINT", "DOUBLE"],
  ["TIMESTAMP", "TIMESTAMP_NS"],
];

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function isRecords(source: unknown): source is Records {
  return Array.isArray(source) || (tagOf(source) === "Object" && !(Symbol.asyncIterator in (source as object)));
}

function isInterval(value: unknown): boolean {
  return Object.keys(value as object).join() === "months,days,micros";
}

/** Whether JSON would refuse or change something in it. One that holds itself is left for `writeParameter` to refuse. */
function isBeyondJson(value: unknown, depth = 0): boolean {
  if (typeof value === "number") return !Number.isFinite(value);
  if (typeof value !== "object" || value === null) return typeof value === "bigint";
  if (ArrayBuffer.isView(value) || depth === DEEPEST_JSON) return true;
  return Object.values(value).some((inner) => isBeyondJson(inner, depth + 1));
}

function typeOf(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isSafeInteger(value) ? "BIGINT" : "DOUBLE";
  if (typeof value === "string") return "VARCHAR";
  if (typeof value === "boolean") return "BOOLEAN";
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? "BIGINT" : "HUGEINT";
  if (value === null) return undefined;
  if (value instanceof Date)
    return value instanceof PreciseDate && value.nanoseconds % 1000 ? "TIMESTAMP_NS" : "TIMESTAMP";
  const type = OBJECT_TYPES[tagOf(value)];
  return type === "JSON" && isInterval(value) ? "INTERVAL" : type;
}

/** The type for values seen one by one. Those of several kinds are kept as text, as are numbers that no one type holds. */
class Inference {
  #found: string | undefined;
  #fitsDouble = true;

  observe(value: unknown): void {
    const found = this.#found;
    if (found === "VARCHAR" || (found === "DOUBLE" && typeof value === "number")) return;
    if (typeof value === "bigint") this.#fitsDouble &&= Number.isSafeInteger(Number(value));
    const type = typeOf(value);
    if (type === undefined || type === found) return;
    const types = WIDENINGS.find((list) => list.includes(type)) ?? [];
    const ranks = [type, found ?? type].map((one) => types.indexOf(one));
    this.#found = found && ranks.includes(-1) ? "VARCHAR" : (types[Math.max(...ranks)] ?? type);
  }

  get type(): string {
    return this.#found === undefined || (this.#found === "DOUBLE" && !this.#fitsDouble) ? "VARCHAR" : this.#found;
  }
}

function columnsOfObjects(objects: readonly unknown[]): Column[] {
  const inferences = new Map<string, Inference>();
  // Most objects have the keys of the one before, in the same order.
  const [lastNames, lastInferences]: [string[], Inference[]] = [[], []];
  for (let row = 0; row < objects.length; row++) {
    const object = objects[row] as Record<string, unknown>;
    if (typeof object !== "object" || object === null || Array.isArray(object)) {
      throw invalidArgument(`Row ${row + 1} of the array to load is ${describe(object)}, not an object.`);
    }
    let place = 0;
    for (const name in object) {
      if (lastNames[place] !== name) {
        if (!Object.hasOwn(object, name)) continue;
        if (!inferences.has(name)) inferences.set(name, new Inference());
        lastNames[place] = name;
        lastInferences[place] = inferences.get(name) as Inference;
      }
      (lastInferences[place++] as Inference).observe(object[name]);
    }
  }
  return Array.from(inferences, ([name, { type }]) => {
    const isInherited = name in Object.prototype;
    const slice = (start: number, end: number) => {
      const values = objects.slice(start, end);
      for (let row = 0; row < values.length; row++) {
        const object = values[row] as Record<string, unknown>;
        values[row] = isInherited && !Object.hasOwn(object, name) ? null : object[name];
      }
      return values;
    };
    return { name, type, slice };
  });
}

function columnsOfArrays(arrays: [string, ArrayLike<unknown>][], rows: number): Column[] {
  return arrays.map(([name, values]) => {
    const type = ARRAY_TYPES[tagOf(values)];
    if (!type && !Array.isArray(values)) {
      throw invalidArgument(`Column "${name}" is ${describe(values)}, not an array. To load one row, pass [row].`);
    }
    if (values.length !== rows) {
      throw invalidArgument(`Column "${name}" has ${values.length} values, but the first column has ${rows}.`);
    }
    const inference = new Inference();
    for (let row = 0; row < rows && !type; row++) inference.observe(values[row]);
    return { name, type: type ?? inference.type, slice: (start, end) => (values as unknown[]).slice(start, end) };
  });
}

/** Writes values of one simple kind, and NULLs, without a tag for each. Writes nothing if there are others. */
function writeAlike(out: Writer, values: ArrayLike<unknown>): boolean {
  const [validity, numbers] = [new Uint8Array(values.length), new Float64Array(values.length)];
  let layout: number | undefined;
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (value === null || value === undefined) continue;
    let own: number;
    if (typeof value === "number") {
      own = Layout.numbers;
      numbers[row] = value;
    } else if (typeof value === "string") {
      own = Layout.strings;
      numbers[row] = value.length;
    } else if (typeof value === "boolean") {
      own = Layout.booleans;
      numbers[row] = Number(value);
    } else if (value instanceof Date && !(value instanceof PreciseDate) && !Number.isNaN(value.getTime())) {
      own = Layout.dates;
      numbers[row] = value.getTime();
    } else return false;
    if (own !== layout && layout !== undefined) return false;
    layout = own;
    validity[row] = 1;
  }
  if (layout === undefined) return false;
  out.u8(layout).bytes(validity).bytes(new Uint8Array(numbers.buffer));
  if (layout === Layout.strings) out.text(Array.prototype.join.call(values, ","));
  return true;
}

function writeColumn(out: Writer, { name, slice }: Column, start: number, end: number): void {
  const values = slice(start, end);
  if (writeAlike(out, values)) return;
  out.u8(Layout.tagged);
  for (let row = start; row < end; row++) {
    const value = values[row - start] ?? null;
    const isJson = typeof value === "object" && value !== null && typeOf(value) === "JSON" && !isBeyondJson(value);
    const problem = writeParameter(out, isJson ? JSON.stringify(value) : value);
    if (problem) throw invalidArgument(`In row ${row + 1}, "${name}" ${problem}.`);
  }
}

/** The columns' names and types in turn, and the rows in chunks. `types` replace those that are inferred. */
export function openRecords(source: Records, types: Readonly<Record<string, string>> = {}): [string[], Input] {
  const arrays = Array.isArray(source) ? undefined : Object.entries(source as Record<string, ArrayLike<unknown>>);
  const rows = arrays ? (arrays[0]?.[1]?.length ?? 0) : (source as readonly object[]).length;
  const columns = arrays ? columnsOfArrays(arrays, rows) : columnsOfObjects(source as readonly object[]);
  if (rows > 0 && columns.length === 0) throw invalidArgument("The objects to load have no properties.");
  for (const [name, type] of Object.entries(types)) {
    const column = columns.find((known) => known.name === name);
    if (column) column.type = type;
    else if (rows > 0) throw invalidArgument(`The option "types" names "${name}", which the source does not have.`);
    else columns.push({ name, type, slice: () => [] });
  }

  let [start, step] = [0, 64];
  const read = async () => {
    const end = Math.min(rows, start + step);
    if (start === end) return new Uint8Array();
    const out = new Writer().u32(end - start);
    for (const column of columns) writeColumn(out, column, start, end);
    const chunk = out.take();
    step = Math.min(CHUNK_ROWS, Math.ceil(((end - start) * CHUNK_BYTES) / chunk.length));
    start = end;
    return chunk;
  };
  return [columns.flatMap(({ name, type }) => [name, type]), { size: rows, read }];
}
