// Rewrites a WebAssembly file so that it compresses better. Locals and functions get other numbers, and it does the same.
//   node scripts/compact/main.mjs FILE
import { readFileSync, writeFileSync } from "node:fs";
import {
  clearAlignments,
  expect,
  forEachInstruction,
  join,
  list,
  number,
  OP,
  Reader,
  sized,
  withIndices,
} from "./binary.mjs";
import { renumberLocals } from "./locals.mjs";
import { orderByLikeness } from "./order.mjs";

const SECTION = { custom: 0, types: 1, functions: 3, exports: 7, start: 8, elements: 9, code: 10 };
const ONE_BYTE_INDICES = 128;

function sectionsOf(reader) {
  const sections = [];
  while (!reader.isDone) sections.push({ id: reader.byte(), bytes: reader.sized() });
  return sections;
}

const path = process.argv[2];
const original = readFileSync(path);
const file = new Reader(original);
const header = file.take(8);
const sections = sectionsOf(file);
const itemsOf = (id, item) => {
  const reader = new Reader(sections.find((section) => section.id === id).bytes);
  return reader.list((_, index) => item(reader, index));
};

const signatures = itemsOf(SECTION.types, (reader) => {
  expect(reader.byte() === 0x60, "a type that is not a function's");
  return { parameters: [...reader.sized()], results: reader.sized() };
});
const types = itemsOf(SECTION.functions, (reader) => reader.number());
const functions = itemsOf(SECTION.code, (reader, index) => {
  const { declarations, code } = renumberLocals(reader.sized(), signatures[types[index]].parameters);
  clearAlignments(code);
  const calls = [];
  forEachInstruction(code, (op, callee, start, end) => {
    if (op === OP.call || op === OP.refFunc) calls.push({ callee, start, end });
  });
  return { declarations, code, calls };
});

// Imported functions have the first indices, and the most called get the other short ones.
const imports = WebAssembly.Module.imports(new WebAssembly.Module(original));
const imported = imports.filter(({ kind }) => kind === "function").length;
const callCounts = functions.map(() => 0);
for (const { callee } of functions.flatMap(({ calls }) => calls))
  if (callee >= imported) callCounts[callee - imported]++;
const mostCalled = [...functions.keys()].sort((one, other) => callCounts[other] - callCounts[one]);
const order = orderByLikeness(
  functions.map(({ code }) => code),
  mostCalled.slice(0, Math.max(ONE_BYTE_INDICES - imported, 0)),
);
const newIndices = new Map(order.map((old, position) => [imported + old, imported + position]));
const moved = (index) => newIndices.get(index) ?? index;

function moveExport(reader) {
  const [name, kind, index] = [reader.sized(), reader.byte(), reader.number()];
  return join([sized(name), [kind], number(kind === 0 ? moved(index) : index)]);
}

function moveElements(reader) {
  const start = reader.at;
  const isPlain = reader.byte() === 0 && reader.byte() === 0x41 && reader.number() >= 0 && reader.byte() === OP.end;
  expect(isPlain, "table elements that are not a list of functions at a constant offset");
  return join([reader.bytes.subarray(start, reader.at), list(reader.list(() => number(moved(reader.number()))))]);
}

/** Of all names, only the functions' are kept. */
function moveNames(reader) {
  const FUNCTION_NAMES = 1;
  const names = new Reader(sectionsOf(reader).find(({ id }) => id === FUNCTION_NAMES).bytes);
  const entries = names.list(() => [moved(names.number()), names.sized()]).sort(([one], [other]) => one - other);
  return join([[FUNCTION_NAMES], sized(list(entries.map(([index, name]) => join([number(index), sized(name)]))))]);
}

function moveCalls({ declarations, code, calls }) {
  return sized(join([declarations, withIndices(code, calls, ({ callee }) => moved(callee))]));
}

function rewrite({ id, bytes }) {
  const reader = new Reader(bytes);
  switch (id) {
    case SECTION.functions:
      return list(order.map((old) => number(types[old])));
    case SECTION.exports:
      return list(itemsOf(id, moveExport));
    case SECTION.start:
      return number(moved(reader.number()));
    case SECTION.elements:
      return list(itemsOf(id, moveElements));
    case SECTION.code:
      return list(order.map((old) => moveCalls(functions[old])));
    case SECTION.custom: {
      const name = reader.sized();
      return name.toString() === "name" ? join([sized(name), moveNames(reader)]) : bytes;
    }
    default:
      return bytes;
  }
}

const compacted = join([header, ...sections.flatMap((section) => [[section.id], sized(rewrite(section))])]);
// Compiling checks the result, and throws with the place of any fault.
new WebAssembly.Module(compacted);
writeFileSync(path, compacted);
