/** Writes the FlatBuffers in which Arrow keeps its metadata, front to back. */

/** The fields by number. Every scalar gets eight bytes, of which a reader takes as many as its type has. */
export type Table = readonly (number | Child | undefined)[];

/** `pairs` is a vector of structs of two 64-bit integers. */
type Child = string | { table: Table } | { tables: readonly Table[] } | { pairs: readonly number[] };

/** The length is a multiple of eight. */
export function flatbuffer(root: Table): Uint8Array {
  const out: number[] = [];
  const set = (at: number, value: number, bytes: number) => {
    for (let byte = 0; byte < bytes; byte++) out[at + byte] = Math.floor(value / 256 ** byte) % 256;
    return at;
  };
  const push = (value: number, bytes: number) => set(out.length, value, bytes);
  const alignTo = (remainder: number) => push(0, (remainder - out.length) & 7);
  const link = (at: number, child: Child) => set(at, write(child) - at, 4);

  function writeTable(fields: Table): number {
    alignTo(0);
    const vtable = push(4 + 2 * fields.length, 2);
    push(4 + 8 * fields.length, 2);
    for (const [index, field] of fields.entries()) push(field === undefined ? 0 : 4 + 8 * index, 2);
    alignTo(4);
    const start = push(out.length - vtable, 4);
    for (const field of fields) push(typeof field === "number" ? field : 0, 8);
    for (const [index, field] of fields.entries()) {
      if (field !== undefined && typeof field !== "number") link(start + 4 + 8 * index, field);
    }
    return start;
  }

  function write(child: Child): number {
    if (typeof child === "object" && "table" in child) return writeTable(child.table);
    alignTo(4);
    const start = out.length;
    if (typeof child === "string") {
      const bytes = new TextEncoder().encode(child);
      push(bytes.length, 4);
      for (const byte of [...bytes, 0]) out.push(byte);
    } else if ("pairs" in child) {
      push(child.pairs.length / 2, 4);
      for (const value of child.pairs) push(value, 8);
    } else {
      push(child.tables.length, 4);
      const slots = child.tables.map((table) => ({ table, at: push(0, 4) }));
      for (const { table, at } of slots) link(at, { table });
    }
    return start;
  }

  link(push(0, 4), { table: root });
  alignTo(0);
  return Uint8Array.from(out);
}
