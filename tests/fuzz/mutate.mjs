/** Damages a file in the ways that find faults in parsers. */

const TOKENS = [
  ...[
    '"',
    '""',
    "\\",
    ",",
    ";",
    "\t",
    "|",
    "\n",
    "\r\n",
    "\r",
    " ",
    "#",
    "\0",
    "\ufeff",
    "é",
    "🙂",
    "-",
    "+",
    ".",
    "e999",
  ],
  ...[
    "{",
    "}",
    "[",
    "]",
    ":",
    "null",
    "true",
    "\\u",
    "\\ud800",
    "[".repeat(200),
    "9".repeat(40),
    "0.000000000000000000001",
  ],
  ...[
    "2024-02-30",
    "13/01/2024",
    "01/13/2024",
    " 23:59:60",
    "24:00:00",
    "0001-01-01",
    ".123456789",
    "+23:59",
    "1,234.5",
    "NaN",
  ],
].map((text) => Buffer.from(text));
const EDGES = [0, 1, 0x7f, 0x80, 0xff, 0x7fff, 0xffff, 0x10000, 0x7fffffff, 0x80000000, 0xfffffff8, 0xffffffff];

export function mutate(original, others, { below, pick, choose }, isText) {
  let bytes = Buffer.from(original);
  // A binary file has its structure at its two ends.
  const place = () => {
    const near = below(Math.min(bytes.length, 600) + 1);
    return isText ? below(bytes.length + 1) : pick([near, bytes.length - near, below(bytes.length + 1)]);
  };
  const splice = (at, removed, ...added) => {
    bytes = Buffer.concat([bytes.subarray(0, at), ...added, bytes.subarray(at + removed)]);
  };
  const piece = (of, at = below(of.length + 1)) => of.subarray(at, at + 1 + below(64));
  const overwrite = (at, added) => splice(at, added.length, added);
  // Moving a binary file's bytes mostly breaks the first offset that is read.
  const moving = isText ? 8 : 1;
  for (let count = 1 + below(pick([1, 3, 8])); count > 0; count--) {
    const at = place();
    choose([
      [10, () => overwrite(at, Buffer.of(bytes[at] ^ (1 << below(8))))],
      [
        isText ? 1 : 10,
        () => overwrite(at, Buffer.of(pick([below(256), bytes[at] + 1, bytes[at] - 1, bytes[at] + 2]))),
      ],
      [isText ? 0 : 8, () => overwrite(at - (at % 4), Buffer.from(Uint32Array.of(pick(EDGES)).buffer))],
      [isText ? 0 : 2, () => overwrite(at, Buffer.alloc(2 + below(9), 0xff))],
      [3, () => overwrite(at, piece(pick(others)))],
      [isText ? 24 : 0, () => splice(at, below(3), pick(TOKENS))],
      [moving, () => splice(at, 1 + below(16))],
      [moving, () => splice(at, 0, ...Array(pick([1, 2, 300])).fill(piece(bytes, at)))],
      [1, () => splice(at, bytes.length)],
    ]);
  }
  return bytes;
}
