/**
 * The frames between client and engine. src/engine/src/dispatch/wire.rs describes them and is the other half.
 *
 * Frames travel in bundles, so that calls made together cost one message. In a bundle, each frame follows eight bytes
 * that start with its `u32` length, and is padded to a multiple of eight.
 */

export const Request = {
  run: 0,
  prepare: 1,
  release: 2,
  more: 3,
  cancel: 4,
  load: 5,
  status: 6,
  begin: 7,
  split: 8,
  mount: 22,
  restore: 23,
  checkpoint: 24,
  changeKey: 25,
  backup: 26,
  changes: 27,
  follow: 28,
  reply: 9,
  export: 10,
  resume: 29,
  pipeline: 40,
  promote: 30,
  position: 31,
} as const;
export const Mode = { query: 0, stream: 1, script: 2, discard: 3, live: 4 } as const;
export const Flag = { progress: 1, dateText: 2, timestampText: 4, allText: 8, subscribes: 64, repeated: 128 } as const;
export const Tag = {
  null: 0,
  boolean: 1,
  integer: 2,
  double: 3,
  text: 4,
  blob: 5,
  timestamp: 6,
  interval: 7,
  list: 8,
  struct: 9,
  timestampNs: 10,
} as const;
export const Part = {
  fields: 0,
  batch: 1,
  summary: 2,
  progress: 3,
  paused: 4,
  bytesTaken: 5,
  done: 6,
  failed: 7,
  question: 8,
  update: 20,
  expect: 21,
  session: 28,
  pipelineStart: 40,
  pipelineReport: 41,
  pipelineCall: 42,
} as const;
export const Layout = { u8: 0, u16: 1, u32: 2, f64: 3, i64: 4, i128: 5, strings: 6, coded: 7, intervals: 8 } as const;

const encoder = new TextEncoder();
export const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const BUNDLE_HEADER_BYTES = 8;
/** Up to this length, a loop over ASCII is quicker than a call to the host's encoder or decoder. */
const SHORT_TEXT = 24;

export function padded(length: number): number {
  return length + (-length & 7);
}

export function forEachFrame(bundle: Uint8Array, visit: (start: number, end: number) => void): void {
  for (let at = 0; at < bundle.length; ) {
    let length = 0;
    for (let byte = 3; byte >= 0; byte--) length = length * 256 + (bundle[at + byte] as number);
    at += BUNDLE_HEADER_BYTES;
    visit(at, at + length);
    at += padded(length);
  }
}

export class Writer {
  #bytes = new Uint8Array(4096);
  #view = new DataView(this.#bytes.buffer);
  #length = 0;

  /** Makes room for `count` more bytes, and gives their offset. It may replace the buffer. */
  #claim(count: number): number {
    const offset = this.#length;
    this.#length += count;
    if (this.#length > this.#bytes.length) {
      const grown = new Uint8Array(Math.max(this.#length, 2 * this.#bytes.length));
      grown.set(this.#bytes);
      this.#bytes = grown;
      this.#view = new DataView(grown.buffer);
    }
    return offset;
  }

  u8(value: number): this {
    const offset = this.#claim(1);
    this.#view.setUint8(offset, value);
    return this;
  }

  /** Also writes a negative number, as an i32. */
  u32(value: number): this {
    const offset = this.#claim(4);
    this.#view.setUint32(offset, value, true);
    return this;
  }

  f64(value: number): this {
    const offset = this.#claim(8);
    this.#view.setFloat64(offset, value, true);
    return this;
  }

  /** Writes the low 64 bits. */
  i64(value: bigint): this {
    const offset = this.#claim(8);
    this.#view.setBigInt64(offset, value, true);
    return this;
  }

  bytes(value: Uint8Array): this {
    return this.u32(value.length).raw(value);
  }

  raw(value: Uint8Array): this {
    const offset = this.#claim(value.length);
    this.#bytes.set(value, offset);
    return this;
  }

  text(value: string): this {
    // A UTF-16 unit takes at most three bytes.
    const offset = this.#claim(4 + 3 * value.length);
    let written = 0;
    for (; written < value.length && value.length <= 4 * SHORT_TEXT && value.charCodeAt(written) < 0x80; written++) {
      this.#bytes[offset + 4 + written] = value.charCodeAt(written);
    }
    if (written < value.length) written = encoder.encodeInto(value, this.#bytes.subarray(offset + 4)).written;
    this.#view.setUint32(offset, written, true);
    this.#length = offset + 4 + written;
    return this;
  }

  /** Adds a frame to a bundle. If `write` throws, the bundle stays as it was. */
  frame(token: number, request: number, write?: (out: Writer) => void): void {
    const start = this.#claim(BUNDLE_HEADER_BYTES);
    try {
      this.f64(token).u8(request);
      write?.(this);
    } catch (error) {
      this.#length = start;
      throw error;
    }
    this.#view.setUint32(start, this.#length - start - BUNDLE_HEADER_BYTES, true);
    this.#claim(-this.#length & 7);
  }

  /** What has been written, which the next write overwrites. */
  take(): Uint8Array<ArrayBuffer> {
    const written = this.#bytes.subarray(0, this.#length);
    this.#length = 0;
    return written;
  }
}

interface ArrayType<T> {
  new (buffer: ArrayBuffer, offset: number, length: number): T;
  BYTES_PER_ELEMENT: number;
}

export class Reader {
  readonly #view: DataView<ArrayBuffer>;
  readonly #end: number;
  #offset: number;

  constructor(view: DataView<ArrayBuffer>, offset: number, end: number) {
    this.#view = view;
    this.#offset = offset;
    this.#end = end;
  }

  get hasMore(): boolean {
    return this.#offset < this.#end;
  }

  #advance(count: number): number {
    this.#offset += count;
    return this.#offset - count;
  }

  u8(): number {
    return this.#view.getUint8(this.#advance(1));
  }

  u16(): number {
    return this.#view.getUint16(this.#advance(2), true);
  }

  u32(): number {
    return this.#view.getUint32(this.#advance(4), true);
  }

  f64(): number {
    return this.#view.getFloat64(this.#advance(8), true);
  }

  /** Moves to where an array would start. */
  aligned(): this {
    this.#advance(-this.#offset & 7);
    return this;
  }

  /** Skips these very bytes, if they come next. */
  skipIfNext(bytes: Uint8Array): boolean {
    if (this.#offset + bytes.length > this.#end) return false;
    for (let at = 0; at < bytes.length; at++) if (this.#view.getUint8(this.#offset + at) !== bytes[at]) return false;
    this.#advance(bytes.length);
    return true;
  }

  /** What `read` gives, and a copy of the bytes that it took. */
  withBytes<T>(read: () => T): [T, Uint8Array] {
    const start = this.#offset;
    return [read(), new Uint8Array(this.#view.buffer.slice(start, this.#offset))];
  }

  text(length = this.u32()): string {
    const start = this.#advance(length);
    let text = "";
    for (let at = 0; at < length && length <= SHORT_TEXT && this.#view.getUint8(start + at) < 0x80; at++) {
      text += String.fromCharCode(this.#view.getUint8(start + at));
    }
    return text.length === length ? text : decoder.decode(new Uint8Array(this.#view.buffer, start, length));
  }

  /** A copy of the bytes that follow their length. */
  bytes(): Uint8Array<ArrayBuffer> {
    const start = this.#advance(this.u32());
    return new Uint8Array(this.#view.buffer.slice(start, this.#offset));
  }

  /** A view of the frame, not a copy. Arrays start at multiples of eight. */
  array<T>(type: ArrayType<T>, length: number): T {
    this.aligned();
    return new type(this.#view.buffer, this.#advance(length * type.BYTES_PER_ELEMENT), length);
  }

  /** The next frame of a bundle. */
  frame(): Reader {
    const length = this.#view.getUint32(this.#advance(BUNDLE_HEADER_BYTES), true);
    const start = this.#advance(padded(length));
    return new Reader(this.#view, start, start + length);
  }

  /** Skips a section that starts with its length, and gives a function that opens it. */
  section(): () => Reader {
    const start = this.#advance(this.u32());
    return () => new Reader(this.#view, start, this.#end);
  }
}
