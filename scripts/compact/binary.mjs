// The parts of WebAssembly's binary format that the other files need. Anything unknown is an error, never a guess.

export const OP = {
  unreachable: 0x00,
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  br: 0x0c,
  brIf: 0x0d,
  brTable: 0x0e,
  return: 0x0f,
  call: 0x10,
  localGet: 0x20,
  localSet: 0x21,
  localTee: 0x22,
  globalGet: 0x23,
  refFunc: 0xd2,
};

export class Reader {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  byte() {
    return this.bytes[this.at++];
  }

  /** An unsigned LEB128 number. It also steps over a signed one. */
  number() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  take(length) {
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }

  sized() {
    return this.take(this.number());
  }

  list(item) {
    return Array.from({ length: this.number() }, item);
  }
}

export const number = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...number(value >>> 7)]);
export const join = (parts) => Buffer.concat(parts.map((part) => (Array.isArray(part) ? Buffer.from(part) : part)));
export const sized = (bytes) => join([number(bytes.length), bytes]);
export const list = (items) => join([number(items.length), ...items]);

export function expect(isKnown, what) {
  if (!isKnown) throw new Error(`The module has ${what}, which scripts/compact does not know.`);
}

const within = (value, first, last) => value >= first && value <= last;
const accessesMemory = (op) => within(op, 0x28, 0x3e);
const simdAccessesMemory = (simd) => simd <= 11 || within(simd, 84, 93);

/** Steps over what follows an opcode. */
function skipOperands(op, reader) {
  let [numbers, bytes] = [0, 0];
  if (op === 0xfc) {
    const bulk = reader.number();
    expect(bulk <= 17, `the instruction 0xfc ${bulk}`);
    numbers = bulk < 8 ? 0 : [8, 10, 12, 14].includes(bulk) ? 2 : 1;
  } else if (op === 0xfd) {
    const simd = reader.number();
    numbers = simdAccessesMemory(simd) ? 2 : 0;
    bytes = within(simd, 12, 13) ? 16 : within(simd, 21, 34) || within(simd, 84, 91) ? 1 : 0;
  } else if (op === 0xfe) numbers = reader.number() === 3 ? 1 : 2;
  else if (op === 0x11 || op === 0x1c || accessesMemory(op)) numbers = 2;
  else if (within(op, 0x02, 0x04) || within(op, 0x23, 0x26) || within(op, 0x3f, 0x42) || op === 0xd0) numbers = 1;
  else if (within(op, 0x43, 0x44)) bytes = op === 0x43 ? 4 : 8;
  else expect(within(op, 0x45, 0xc4) || WITHOUT_OPERANDS.has(op), `the instruction ${op}`);
  while (numbers--) reader.number();
  reader.at += bytes;
}

const WITHOUT_OPERANDS = new Set([OP.unreachable, 0x01, OP.else, OP.end, OP.return, 0x1a, 0x1b, 0xd1]);
const WITH_INDEX = new Set([OP.br, OP.brIf, OP.call, OP.localGet, OP.localSet, OP.localTee, OP.refFunc]);

/** Calls `visit(op, index, start, end)` for each instruction. The index, or a table's list of them, lies from start to end. */
export function forEachInstruction(code, visit) {
  for (const reader = new Reader(code); !reader.isDone; ) {
    const op = reader.byte();
    const start = reader.at;
    let index;
    if (WITH_INDEX.has(op)) index = reader.number();
    else if (op === OP.brTable) index = [...reader.list(() => reader.number()), reader.number()];
    else skipOperands(op, reader);
    visit(op, index, start, reader.at);
  }
}

/** Makes all loads and stores but the atomic ones claim no alignment. It is only a hint, which engines with SIMD ignore. */
export function clearAlignments(code) {
  forEachInstruction(code, (op, _, start) => {
    if (accessesMemory(op)) code[start] = 0;
    else if (op === 0xfd && simdAccessesMemory(code[start])) code[start + 1] = 0;
  });
}

/** A copy of `code` with `indexOf(place)` in each of `places`, which ascend. */
export function withIndices(code, places, indexOf) {
  const bytes = [];
  let at = 0;
  for (const place of places) {
    while (at < place.start) bytes.push(code[at++]);
    bytes.push(...number(indexOf(place)));
    at = place.end;
  }
  return join([bytes, code.subarray(at)]);
}
