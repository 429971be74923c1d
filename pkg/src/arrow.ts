/**
 * A result as an Arrow IPC stream of one record batch. The result's columns are on this side of the worker, and may
 * outlive it, so they are laid out here. The types are those of the engine's writer, src/formats/src/arrow/write.rs.
 */

import { BasaltError } from "./errors.js";
import { flatbuffer, type Table } from "./flatbuffer.js";
import { type Chunk, ColumnReader } from "./layouts.js";
import { listParts, structParts } from "./nested.js";
import type { QueryOptions } from "./options.js";
import type { Field } from "./result.js";
import { parseType, type TypeTree } from "./type-names.js";
import { padded } from "./wire.js";

/** The numbers are those of the format's Schema.fbs and Message.fbs. */
const Kind = {
  null: 1,
  int: 2,
  float: 3,
  binary: 4,
  utf8: 5,
  bool: 6,
  decimal: 7,
  date: 8,
  time: 9,
  timestamp: 10,
  interval: 11,
  list: 12,
  struct: 13,
} as const;
const Header = { schema: 1, recordBatch: 3 } as const;
const VERSION_5 = 4;
const MICROSECOND = 2;
const NANOSECOND = 3;
const MONTH_DAY_NANO = 2;

type Encode = (column: ColumnReader) => ArrayBufferView[];
/** The kind, its parameters, and what gives the buffers that follow the validity. */
type Mapping = readonly [number, Table, Encode];

const narrow =
  (type: new (values: ArrayLike<number>) => ArrayBufferView): Encode =>
  (column) => [new type(numbers(column) as Float64Array)];
const longs: Encode = (column) => [wideIntegers(numbers(column), 2)];
const decimals: Encode = (column) => [wideIntegers(numbers(column), 4)];
const bytes: Encode = (column) => column.bytes();
const TEXT: Mapping = [Kind.utf8, [], bytes];

const MAPPINGS: Record<string, Mapping> = {
  NULL: [Kind.null, [], () => []],
  BOOLEAN: [Kind.bool, [], (column) => [bits(numbers(column) as Float64Array)]],
  TINYINT: [Kind.int, [8, 1], narrow(Int8Array)],
  SMALLINT: [Kind.int, [16, 1], narrow(Int16Array)],
  INTEGER: [Kind.int, [32, 1], narrow(Int32Array)],
  BIGINT: [Kind.int, [64, 1], longs],
  UTINYINT: [Kind.int, [8, 0], narrow(Uint8Array)],
  USMALLINT: [Kind.int, [16, 0], narrow(Uint16Array)],
  UINTEGER: [Kind.int, [32, 0], narrow(Uint32Array)],
  UBIGINT: [Kind.int, [64, 0], longs],
  HUGEINT: [Kind.decimal, [38, 0], decimals],
  FLOAT: [Kind.float, [1], narrow(Float32Array)],
  DOUBLE: [Kind.float, [2], (column) => [numbers(column) as Float64Array]],
  BLOB: [Kind.binary, [], bytes],
  DATE: [Kind.date, [0], narrow(Int32Array)],
  TIME: [Kind.time, [MICROSECOND, 64], times],
  TIMESTAMP: [Kind.timestamp, [MICROSECOND], longs],
  "TIMESTAMP WITH TIME ZONE": [Kind.timestamp, [MICROSECOND, "UTC"], longs],
  TIMESTAMP_NS: [Kind.timestamp, [NANOSECOND], longs],
  INTERVAL: [Kind.interval, [MONTH_DAY_NANO], intervals],
  LIST: [Kind.list, [], () => []],
  STRUCT: [Kind.struct, [], () => []],
  TUPLE: [Kind.struct, [], () => []],
};

/** What lets a load tell a type from the one that it is written as. */
const METADATA: Record<string, Table> = {
  JSON: ["ARROW:extension:name", "arrow.json"],
  HUGEINT: ["basalt.type", "HUGEINT"],
  UUID: ["basalt.type", "UUID"],
  TUPLE: ["basalt.type", "TUPLE"],
};

/** NULLs become zero: their slots may hold values that the query has hidden. */
function numbers(column: ColumnReader): Float64Array | bigint[] {
  const values = column.numbers();
  column.validity?.forEach((valid, row) => {
    if (!valid) values[row] = Array.isArray(values) ? 0n : 0;
  });
  return values;
}

function bits(mask: ArrayLike<number>): Uint8Array {
  const packed = new Uint8Array(Math.ceil(mask.length / 8));
  for (let row = 0; row < mask.length; row++) {
    packed[row >> 3] = (packed[row >> 3] as number) | ((mask[row] as number) << (row & 7));
  }
  return packed;
}

/** Integers of `words` 32-bit words each. */
function wideIntegers(values: Float64Array | bigint[], words: 2 | 4): Int32Array {
  const out = new Int32Array(words * values.length);
  if (Array.isArray(values)) {
    const halves = new BigInt64Array(out.buffer);
    for (let at = 0; at < halves.length; at++) {
      halves[at] = words === 2 ? (values[at] as bigint) : (values[at >> 1] as bigint) >> (at & 1 ? 64n : 0n);
    }
    return out;
  }
  for (let row = 0; row < values.length; row++) {
    const [at, high] = [words * row, Math.floor((values[row] as number) / 2 ** 32)];
    out[at] = values[row] as number;
    out[at + 1] = high;
    if (high < 0) out.fill(-1, at + 2, at + words);
  }
  return out;
}

function times(column: ColumnReader): ArrayBufferView[] {
  const micros = Float64Array.from(column.strings(), (text, row) => {
    const [hours = 0, minutes = 0, seconds = 0] = column.validity?.[row] === 0 ? [] : text.split(":").map(Number);
    return (60 * hours + minutes) * 60e6 + Math.round(seconds * 1e6);
  });
  return [wideIntegers(micros, 2)];
}

function intervals(column: ColumnReader): ArrayBufferView[] {
  const out = new DataView(new ArrayBuffer(16 * column.rows));
  column.intervals().forEach(({ months, days, micros }, row) => {
    if (column.validity?.[row] === 0) return;
    const nanos = 1000n * BigInt(micros);
    if (nanos !== BigInt.asIntN(64, nanos)) {
      throw new BasaltError(
        "CONVERSION",
        "Arrow cannot hold an INTERVAL with over 292 years of hours. Cast it to VARCHAR.",
      );
    }
    out.setInt32(16 * row, months, true);
    out.setInt32(16 * row + 4, days, true);
    out.setBigInt64(16 * row + 8, nanos, true);
  });
  return [out];
}

function mappingOf(type: string, options: QueryOptions): Mapping {
  const form = type === "DATE" ? options.date : type.startsWith("TIMESTAMP") && options.timestamp;
  if (form === "string") return TEXT;
  const [, precision, scale] = /^DECIMAL\((\d+),(\d+)\)$/.exec(type) ?? [];
  return precision ? [Kind.decimal, [Number(precision), Number(scale)], decimals] : (MAPPINGS[type] ?? TEXT);
}

/** Gathers the arrays of a record batch, depth first. */
class RecordBatch {
  /** The length and the number of NULLs of each array. */
  readonly nodes: number[] = [];
  readonly buffers: ArrayBufferView[] = [];
  readonly #options: QueryOptions;

  constructor(options: QueryOptions) {
    this.#options = options;
  }

  /** Gives the column's field of the schema. */
  add(name: string, type: TypeTree, chunks: readonly Chunk[]): Table {
    const [kind, parameters, encode] = mappingOf(type.name, this.#options);
    const column = new ColumnReader(chunks);
    const { rows, validity } = column;
    this.nodes.push(rows, rows - (validity?.reduce((sum, valid) => sum + valid, 0) ?? rows));
    if (kind !== Kind.null) this.buffers.push(bits(validity ?? []), ...encode(column));
    const parts = kind === Kind.list ? this.#addOffsets(column) : kind === Kind.struct ? structParts(column) : [];
    const children = type.children.map((child, index) => this.add(child.name, child.type, parts[index]?.chunks ?? []));
    const metadata = METADATA[type.name];
    return [name, 1, kind, { table: parameters }, undefined, { tables: children }, metadata && { tables: [metadata] }];
  }

  #addOffsets(column: ColumnReader): { chunks: Chunk[] }[] {
    const { lengths, children } = listParts(column);
    const offsets = new Int32Array(lengths.length + 1);
    for (const [row, length] of lengths.entries()) offsets[row + 1] = (offsets[row] as number) + length;
    this.buffers.push(offsets);
    return children;
  }
}

function message(kind: number, header: Table, bodyBytes: number): ArrayBufferView[] {
  const metadata = flatbuffer([VERSION_5, kind, { table: header }, bodyBytes]);
  return [Int32Array.of(-1, metadata.length), metadata];
}

export function toArrow(
  fields: readonly Field[],
  chunks: Chunk[][],
  rows: number,
  options: QueryOptions,
): Uint8Array<ArrayBuffer> {
  const batch = new RecordBatch(options);
  const schema = fields.map(({ name, type }, index) =>
    batch.add(name, parseType(options.asText ? "VARCHAR" : type), chunks[index] ?? []),
  );
  let bodyBytes = 0;
  const places = batch.buffers.flatMap(({ byteLength }) => {
    bodyBytes += padded(byteLength);
    return [bodyBytes - padded(byteLength), byteLength];
  });
  const pieces = [
    ...message(Header.schema, [undefined, { tables: schema }], 0),
    ...message(Header.recordBatch, [rows, { pairs: batch.nodes }, { pairs: places }], bodyBytes),
    ...batch.buffers,
    Int32Array.of(-1, 0),
  ];
  const stream = new Uint8Array(pieces.reduce((sum, piece) => sum + padded(piece.byteLength), 0));
  let at = 0;
  for (const { buffer, byteOffset, byteLength } of pieces) {
    stream.set(new Uint8Array(buffer, byteOffset, byteLength), at);
    at += padded(byteLength);
  }
  return stream;
}
