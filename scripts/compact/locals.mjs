// Numbers a function's locals so that the same few lines give the same bytes in every function: the stack frame is
// always in one local, and the busiest values of each type are in the first of that type's places.
// Only the names of values change, so an optimising compiler makes the same machine code.
import { expect, forEachInstruction, list, number, OP, Reader, withIndices } from "./binary.mjs";

const [I32, I64, F32, F64, V128, FUNCREF, EXTERNREF] = [0x7f, 0x7e, 0x7d, 0x7c, 0x7b, 0x70, 0x6f];
// Few functions have more parameters than this. Unused locals fill the gaps, and are few so that frames stay small.
const FRAME = 6;
const FIRST_PLACE = { [I32]: 7, [I64]: 14, [F32]: 18, [F64]: 18, [V128]: 20, [FUNCREF]: 7, [EXTERNREF]: 7 };

/** The writes to a local that reach the same reads, with those reads. It can move to another local as a whole. */
class Value {
  mergedInto = null;
  conflicts = new Set();
  accesses = [];
  place = -1;

  constructor(local) {
    this.local = local;
  }

  get whole() {
    let value = this;
    while (value.mergedInto) value = value.mergedInto;
    if (value !== this) this.mergedInto = value;
    return value;
  }
}

/** Cuts code into blocks with no branch inside, in order, each with its accesses to locals. */
function basicBlocks(code) {
  const create = () => ({
    accesses: [],
    predecessors: new Set(),
    entering: new Map(),
    written: new Map(),
    leaving: [],
  });
  const blocks = [create()];
  const labels = [{ target: create() }];
  const branch = (depth) => labels.at(-1 - depth).target.predecessors.add(blocks.at(-1));
  const enter = (block, from) => {
    if (from) block.predecessors.add(from);
    blocks.push(block);
    return block;
  };
  forEachInstruction(code, (op, index, start, end) => {
    const current = blocks.at(-1);
    switch (op) {
      case OP.localGet:
      case OP.localSet:
      case OP.localTee:
        return current.accesses.push({ local: index, isWrite: op !== OP.localGet, start, end });
      case OP.block:
        return labels.push({ target: create() });
      case OP.loop:
        return labels.push({ target: enter(create(), current), isLoop: true });
      case OP.if:
        labels.push({ target: create(), ifFalse: current });
        return enter(create(), current);
      case OP.else:
        branch(0);
        enter(create(), labels.at(-1).ifFalse);
        labels.at(-1).ifFalse = null;
        return;
      case OP.end: {
        const { target, isLoop, ifFalse } = labels.pop();
        if (ifFalse) target.predecessors.add(ifFalse);
        return isLoop || enter(target, current);
      }
      case OP.br:
      case OP.brIf:
      case OP.brTable:
        for (const depth of [index].flat()) branch(depth);
        return enter(create(), op === OP.brIf && current);
      case OP.return:
      case OP.unreachable:
        return enter(create());
    }
  });
  return blocks;
}

/** Gives each access its value, by following every read back to the writes that reach it. */
function traceValues(blocks) {
  const open = [];
  for (const block of blocks) {
    for (const access of block.accesses) {
      const known = !access.isWrite && (block.written.get(access.local) ?? block.entering.get(access.local));
      access.value = known || new Value(access.local);
      if (!known) (access.isWrite ? block.written : block.entering).set(access.local, access.value);
    }
    for (const value of block.entering.values()) open.push([block, value]);
  }
  for (const [block, value] of open) {
    for (const before of block.predecessors) {
      before.leaving.push(value);
      const same = before.written.get(value.local) ?? before.entering.get(value.local);
      if (!same) {
        before.entering.set(value.local, value);
        open.push([before, value]);
      } else if (same.whole !== value.whole) same.whole.mergedInto = value.whole;
    }
  }
}

/** Two values cannot share a local if one is written while the other is still needed. */
function findConflicts(block) {
  const needed = new Set(block.leaving.map((value) => value.whole));
  for (const { value, isWrite } of block.accesses.toReversed()) {
    if (!isWrite) needed.add(value);
    else {
      needed.delete(value);
      for (const other of needed) {
        other.conflicts.add(value);
        value.conflicts.add(other);
      }
    }
  }
}

function declare(types) {
  const runs = [];
  for (const type of Array.from(types, (type) => type ?? I32)) {
    if (runs.at(-1)?.type === type) runs.at(-1).count++;
    else runs.push({ type, count: 1 });
  }
  return list(runs.map(({ type, count }) => [...number(count), type]));
}

/** Returns a function's new declarations and code. `parameters` are the types of its first locals, which stay put. */
export function renumberLocals(body, parameters) {
  const reader = new Reader(body);
  const oldTypes = [...parameters, ...reader.list(() => Array(reader.number()).fill(reader.byte())).flat()];
  const code = body.subarray(reader.at);
  const blocks = basicBlocks(code);
  traceValues(blocks);
  const accesses = blocks.flatMap((block) => block.accesses);
  for (const access of accesses) {
    access.value = access.value.whole;
    access.value.accesses.push(access);
  }
  for (const block of blocks) if (block.accesses.length) findConflicts(block);
  // What is read before it is written is an argument, or the zero that a local starts with.
  const initial = [...blocks[0].entering.values()].map((value) => value.whole);
  for (const value of initial) {
    if (value.local < parameters.length) value.place = value.local;
    else for (const other of initial) value.conflicts.add(other);
  }

  const types = [...parameters];
  const settle = (value, first) => {
    if (value.place >= 0) return;
    const type = oldTypes[value.local];
    expect(type in FIRST_PLACE, `a local of type ${type}`);
    const taken = new Set(Array.from(value.conflicts, (other) => other.place));
    let place = Math.max(first ?? FIRST_PLACE[type], parameters.length);
    while (taken.has(place) || (types[place] ?? type) !== type) place++;
    value.place = place;
    types[place] = type;
  };
  // A function with a frame begins by reading the stack pointer.
  if (code[0] === OP.globalGet && accesses.length) settle(accesses[0].value, FRAME);
  const density = ({ accesses }) => accesses.length / (accesses.at(-1).start - accesses[0].start + 4);
  const values = [...new Set(accesses.map((access) => access.value))];
  for (const value of values.sort((one, other) => density(other) - density(one))) settle(value);
  return {
    declarations: declare(types.slice(parameters.length)),
    code: withIndices(code, accesses, (access) => access.value.place),
  };
}
