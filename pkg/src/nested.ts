/** Lists and structs. They arrive as columns of their items or fields, which are decoded as any column is. */

import type { Chunk, ColumnReader } from "./layouts.js";
import type { Value } from "./values.js";
import type { Reader } from "./wire.js";

type Decode = (type: string, chunks: readonly Chunk[]) => ArrayLike<Value>;

/** A list's items or one field, over all batches. */
interface Child {
  name: string;
  type: string;
  chunks: Chunk[];
}

function readChildren(reader: Reader, children: Child[]): void {
  const rows = reader.u32();
  for (let index = 0, count = reader.u32(); index < count; index++) {
    const child = { name: reader.text(), type: reader.text(), chunks: children[index]?.chunks ?? [] };
    child.chunks.push({ rows, open: reader.section() });
    children[index] = child;
  }
}

export function listParts(column: ColumnReader): { lengths: number[]; children: Child[] } {
  const children: Child[] = [];
  const lengths = column.join(({ rows, reader }) => {
    readChildren(reader, children);
    return reader.array(Uint32Array, rows);
  });
  return { lengths, children };
}

export function structParts(column: ColumnReader): Child[] {
  const children: Child[] = [];
  column.join(({ reader }) => {
    readChildren(reader, children);
    return [];
  });
  return children;
}

export function lists(column: ColumnReader, decode: Decode): Value[] {
  const { lengths, children } = listParts(column);
  const [items = []] = children.map(({ type, chunks }) => decode(type, chunks));
  let next = 0;
  return lengths.map((length) => {
    const list = new Array<Value>(length);
    for (let index = 0; index < length; index++) list[index] = items[next++] as Value;
    return list;
  });
}

export function structs(column: ColumnReader, decode: Decode): Value[] {
  const fields = structParts(column).map(({ name, type, chunks }) => ({ name, values: decode(type, chunks) }));
  // Unlike an assignment, `fromEntries` makes even `__proto__` an ordinary key.
  const struct = (row: number) => Object.fromEntries(fields.map(({ name, values }) => [name, values[row] as Value]));
  return Array.from({ length: column.rows }, (_, row) => struct(row));
}
