/** Sources that are JavaScript values: an array of objects, or an object of columns. The other half is records.rs. */

import { describe, invalidArgument } from "./errors.js";
import { writeParameter } from "./parameters.js";
import type { Input } from "./sources.js";
import { Writer } from "./wire.js";

export type Records = readonly object[] | Readonly<Record<string, ArrayLike<unknown>>>;

interface Column {
  name: string;
  /** The type that it has in a new table. */
  type: string;
  at(row: number): unknown;
}

/** The engine converts one column of a chunk without a pause. */
const CHUNK_ROWS = 4096;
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
/** Each holds the values of those before it. */
const NUMBER_TYPES = ["BIGINT", "HUGEINT", "DOUBLE"];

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
  const type = OBJECT_TYPES[tagOf(value)];
  return type === "JSON" && isInterval(value) ? "INTERVAL" : type;
}

/** Looks at every value. Those of several kinds are kept as text, as are numbers that no one type holds exactly. */
function inferType(rows: number, at: Column["at"]): string {
  let found: string | undefined;
  let fitsDouble = true;
  for (let row = 0; row < rows; row++) {
    const value = at(row);
    if (typeof value === "bigint") fitsDouble &&= Number.isSafeInteger(Number(value));
    const type = typeOf(value);
    if (type === undefined || type === found) continue;
    const ranks = [type, found ?? type].map((one) => NUMBER_TYPES.indexOf(one));
    if (found && ranks.includes(-1)) return "VARCHAR";
    found = NUMBER_TYPES[Math.max(...ranks)] ?? type;
  }
  return found === undefined || (found === "DOUBLE" && !fitsDouble) ? "VARCHAR" : found;
}

function columnsOfObjects(objects: readonly unknown[]): Column[] {
  const names = new Set<string>();
  for (let row = 0; row < objects.length; row++) {
    const object = objects[row];
    if (typeof object !== "object" || object === null || Array.isArray(object)) {
      throw invalidArgument(`Row ${row + 1} of the array to load is ${describe(object)}, not an object.`);
    }
    for (const name of Object.keys(object)) names.add(name);
  }
  return Array.from(names, (name) => {
    const isInherited = name in Object.prototype;
    const at = (row: number) => {
      const object = objects[row] as Record<string, unknown>;
      return isInherited && !Object.hasOwn(object, name) ? null : object[name];
    };
    return { name, type: inferType(objects.length, at), at };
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
    const at = (row: number) => values[row];
    return { name, type: type ?? inferType(rows, at), at };
  });
}

function writeColumn(out: Writer, { name, at }: Column, start: number, end: number): void {
  let row = start;
  while (row < end && typeof at(row) === "number") row++;
  const areNumbers = row === end;
  out.u8(Number(areNumbers));
  for (row = start; row < end; row++) {
    const value = at(row) ?? null;
    if (areNumbers) {
      out.f64(value as number);
      continue;
    }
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
    else columns.push({ name, type, at: () => null });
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
