/** Joins the batches of one column, in whichever layouts they came, into flat arrays. Knows nothing of SQL types. */

import { BasaltError } from "./errors.js";
import { type Interval, narrowInteger } from "./values.js";
import { decoder, Layout, type Reader } from "./wire.js";

/** One column of one batch, still in its frame. */
export interface Chunk {
  rows: number;
  open(): Reader;
}

type NumberArray = {
  [row: number]: number;
  set(values: ArrayLike<number>): void;
  subarray(start: number, end: number): NumberArray;
};

interface Piece {
  start: number;
  rows: number;
  layout: number;
  /** At the first byte of the values. */
  reader: Reader;
}

/** Above this, strings are decoded one by one: their joined text could pass the longest string that a host allows. */
const JOINED_TEXT_BYTES = 1 << 24;

/** Use one of the reading methods, once. The slots of NULLs hold meaningless values. */
export class ColumnReader {
  readonly #pieces: Piece[] = [];
  readonly rows: number;
  /** A zero for each NULL, if there is any. */
  validity: Uint8Array | undefined;

  constructor(chunks: readonly Chunk[]) {
    this.rows = chunks.reduce((sum, chunk) => sum + chunk.rows, 0);
    let start = 0;
    for (const { rows, open } of chunks) {
      const reader = open();
      if (reader.u8()) {
        this.validity ??= new Uint8Array(this.rows).fill(1);
        this.validity.set(reader.array(Uint8Array, rows), start);
      }
      this.#pieces.push({ start, rows, layout: reader.u8(), reader });
      start += rows;
    }
  }

  /** Floats, or the integers that other types are stored as: `bigint`s only if some may be beyond 2^53. */
  numbers(): Float64Array | bigint[] {
    return this.#pieces.some(isWide) ? this.join(readBigInts) : this.numbersIn(new Float64Array(this.rows));
  }

  /** For numbers that all fit the array's type. */
  numbersIn<Numbers extends NumberArray>(numbers: Numbers): Numbers {
    for (const piece of this.#pieces) readNumbers(piece, numbers.subarray(piece.start, piece.start + piece.rows));
    return numbers;
  }

  strings(): string[] {
    return this.join((piece) => readStrings(piece, decodeStrings));
  }

  blobs(): Uint8Array[] {
    // Each row gets its own copy, because a Uint8Array can be changed.
    return this.join((piece) => readStrings(piece, splitBytes).map((bytes) => bytes.slice()));
  }

  /** Where each row's bytes start and the last one's end, and all those bytes. A NULL has none. */
  bytes(): [Int32Array, Uint8Array] {
    const offsets = new Int32Array(this.rows + 1);
    let total = 0;
    const pieces = this.#pieces.map((piece) => {
      const { ends, bytes, codes } = readEntries(piece);
      const sources = new Uint32Array(piece.rows);
      for (let row = 0; row < piece.rows; row++) {
        const entry = codes ? (codes[row] as number) : row;
        const source = entry === 0 ? 0 : (ends[entry - 1] as number);
        if (this.validity?.[piece.start + row] !== 0) total += (ends[entry] as number) - source;
        sources[row] = source;
        offsets[piece.start + row + 1] = total;
      }
      return { start: piece.start, bytes, sources, isInOrder: !codes && !this.validity };
    });
    if (total >= 2 ** 31) {
      throw new BasaltError("LIMIT_EXCEEDED", "A column holds 2 GiB of text or more. Use db.export or db.stream.");
    }
    const joined = new Uint8Array(total);
    for (const { start, bytes, sources, isInOrder } of pieces) {
      if (isInOrder) joined.set(bytes, offsets[start]);
      else copyRows(bytes, sources, joined, offsets.subarray(start));
    }
    return [offsets, joined];
  }

  intervals(): Interval[] {
    return this.join(({ rows, reader }) => {
      const months = reader.array(Int32Array, rows);
      const days = reader.array(Int32Array, rows);
      return Array.from(reader.array(BigInt64Array, rows), (micros, row) => ({
        months: months[row] as number,
        days: days[row] as number,
        micros: narrowInteger(micros),
      }));
    });
  }

  /** One value for each row, from what `read` gives for each batch. */
  join<T>(read: (piece: Piece) => ArrayLike<T>): T[] {
    const joined = new Array<T>(this.rows);
    for (const piece of this.#pieces) {
      const values = read(piece);
      for (let row = 0; row < piece.rows; row++) joined[piece.start + row] = values[row] as T;
    }
    return joined;
  }
}

/** The value in a chunk of one row, if it is a plain number or string. Arrays would cost several times as much. */
export function readOnly({ open }: Chunk): number | string | undefined {
  const reader = open();
  if (reader.u8()) return undefined;
  const layout = reader.u8();
  if (layout === Layout.f64) return reader.aligned().f64();
  if (layout === Layout.u8) return reader.f64() + reader.aligned().u8();
  if (layout === Layout.u16) return reader.f64() + reader.aligned().u16();
  if (layout === Layout.u32) return reader.f64() + reader.aligned().u32();
  if (layout !== Layout.strings || reader.u32() !== 1) return undefined;
  const length = reader.aligned().u32();
  return reader.aligned().text(length);
}

function isWide({ layout }: Piece): boolean {
  return layout === Layout.i64 || layout === Layout.i128;
}

/** In an array of integers a code may wrap round, and adding the base brings it back. */
function readNumbers<Numbers extends NumberArray>({ layout, rows, reader }: Piece, out: Numbers): Numbers {
  if (layout === Layout.f64) {
    out.set(reader.array(Float64Array, rows));
    return out;
  }
  const base = reader.f64();
  if (layout === Layout.u8) out.set(reader.array(Uint8Array, rows));
  else if (layout === Layout.u16) out.set(reader.array(Uint16Array, rows));
  else out.set(reader.array(Uint32Array, rows));
  if (base !== 0) for (let row = 0; row < rows; row++) out[row] = (out[row] as number) + base;
  return out;
}

function readBigInts(piece: Piece): ArrayLike<bigint> {
  const { layout, rows, reader } = piece;
  if (layout === Layout.i64) return reader.array(BigInt64Array, rows);
  if (layout !== Layout.i128) return Array.from(readNumbers(piece, new Float64Array(rows)), BigInt);
  const halves = reader.array(BigInt64Array, 2 * rows);
  return Array.from(
    { length: rows },
    (_, row) => ((halves[2 * row + 1] as bigint) << 64n) | BigInt.asUintN(64, halves[2 * row] as bigint),
  );
}

/** Strings end to end, and which of them each row is, unless there is one for each. */
function readEntries({ layout, rows, reader }: Piece): { ends: Uint32Array; bytes: Uint8Array; codes?: Uint32Array } {
  const ends = reader.array(Uint32Array, reader.u32());
  const bytes = reader.array(Uint8Array, ends.at(-1) ?? 0);
  return layout === Layout.strings ? { ends, bytes } : { ends, bytes, codes: reader.array(Uint32Array, rows) };
}

function copyRows(bytes: Uint8Array, sources: Uint32Array, out: Uint8Array, offsets: Int32Array): void {
  for (let row = 0; row < sources.length; row++) {
    const end = offsets[row + 1] as number;
    for (let from = sources[row] as number, to = offsets[row] as number; to < end; )
      out[to++] = bytes[from++] as number;
  }
}

function readStrings<T>(piece: Piece, split: (bytes: Uint8Array, ends: Uint32Array) => T[]): T[] {
  const { ends, bytes, codes } = readEntries(piece);
  const entries = split(bytes, ends);
  if (!codes) return entries;
  const values = new Array<T>(codes.length);
  for (let row = 0; row < codes.length; row++) values[row] = entries[codes[row] as number] as T;
  return values;
}

function splitBytes(bytes: Uint8Array, ends: Uint32Array): Uint8Array[] {
  return Array.from(ends, (end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

/** Decodes all the strings with one call, which costs far more than cutting the text up afterwards. */
function decodeStrings(bytes: Uint8Array, ends: Uint32Array): string[] {
  if (bytes.length > JOINED_TEXT_BYTES) return splitBytes(bytes, ends).map((string) => decoder.decode(string));
  const text = decoder.decode(bytes);
  const cuts = text.length === bytes.length ? ends : toUtf16Offsets(bytes, ends);
  const strings = new Array<string>(cuts.length);
  for (let index = 0, start = 0; index < cuts.length; index++) {
    const end = cuts[index] as number;
    strings[index] = text.substring(start, end);
    start = end;
  }
  return strings;
}

function toUtf16Offsets(bytes: Uint8Array, ends: Uint32Array): Uint32Array {
  let offset = 0;
  let units = 0;
  return ends.map((end) => {
    for (; offset < end; offset++) {
      const byte = bytes[offset] as number;
      // A character's first byte counts for it: two units if it has four bytes, else one.
      if ((byte & 0xc0) !== 0x80) units += byte >= 0xf0 ? 2 : 1;
    }
    return units;
  });
}
