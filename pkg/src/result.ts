import { toArrow } from "./arrow.js";
import { type Column, decodeColumn, decodeOnly, decodeValues } from "./columns.js";
import { BasaltError, describe } from "./errors.js";
import type { Chunk } from "./layouts.js";
import type { QueryOptions } from "./options.js";
import type { Row, Value } from "./values.js";
import type { Reader } from "./wire.js";

export interface Field {
  /** The column's key in a row. A repeated name gets a suffix: `a`, `a_1`. */
  readonly name: string;
  /** The SQL type, such as `DECIMAL(15,2)`. */
  readonly type: string;
}

export type Engine = "row" | "column" | "mixed" | "remote";

/** A result's columns. Statements that are run over and over share one. */
interface Header {
  /** As it came from the engine. */
  bytes: Uint8Array;
  fields: readonly Field[];
  /** Copying it gives every row its final shape at once, and makes even `__proto__` an ordinary key. */
  template: Row;
}

const NO_HEADER: Header = { bytes: new Uint8Array(4), fields: Object.freeze([]), template: {} };
const RECENT_HEADERS = 16;
const LONGEST_KEPT_HEADER = 1024;
const recentHeaders = [NO_HEADER];

function readHeader(reader: Reader): Header {
  for (const known of recentHeaders) if (reader.skipIfNext(known.bytes)) return known;
  const [written, bytes] = reader.withBytes(() =>
    Array.from({ length: reader.u32() }, () => ({ name: reader.text(), type: reader.text() })),
  );
  const fields = Object.freeze(withDistinctNames(written).map((field) => Object.freeze(field)));
  const header = { bytes, fields, template: Object.fromEntries(fields.map(({ name }) => [name, null])) };
  if (bytes.length <= LONGEST_KEPT_HEADER && recentHeaders.unshift(header) > RECENT_HEADERS) recentHeaders.pop();
  return header;
}

/** A statement's output as it came from the worker, not yet decoded. */
export class Output {
  header = NO_HEADER;
  /** For each column, its batches. */
  chunks: Chunk[][] = [];
  rowCount = 0;
  affectedRows = 0;
  engine: Engine = "column";

  readHeader(reader: Reader): void {
    this.header = readHeader(reader);
    this.#clearRows();
  }

  readBatch(reader: Reader): void {
    const rows = reader.u32();
    this.rowCount += rows;
    for (const column of this.chunks) column.push({ rows, open: reader.section() });
  }

  readSummary(reader: Reader): void {
    this.affectedRows = reader.f64();
    this.readEngine(reader);
  }

  readEngine(reader: Reader): void {
    this.engine = reader.text() as Engine;
  }

  /** Moves the rows so far into an output of their own. */
  takeRows(): Output {
    const taken = Object.assign(new Output(), this);
    this.#clearRows();
    return taken;
  }

  #clearRows(): void {
    this.chunks = [];
    for (let column = this.header.fields.length; column > 0; column--) this.chunks.push([]);
    this.rowCount = 0;
  }
}

function withDistinctNames(fields: Field[]): Field[] {
  const taken = new Set(fields.map((field) => field.name));
  if (taken.size === fields.length) return fields;
  const nextSuffix = new Map<string, number>();
  return fields.map(({ name, type }) => {
    let suffix = nextSuffix.get(name) ?? 0;
    while (suffix > 0 && taken.has(`${name}_${suffix}`)) suffix++;
    nextSuffix.set(name, suffix + 1);
    return { name: suffix === 0 ? name : `${name}_${suffix}`, type };
  });
}

/** A statement's answer. It holds compact columns, and makes JavaScript values of them when they are first read. */
export class Result<R = Row> {
  readonly fields: readonly Field[];
  readonly rowCount: number;
  /** Rows that the statement inserted, changed or deleted. */
  readonly affectedRows: number;
  /** The store that answered. */
  readonly engine: Engine;
  readonly #chunks: Chunk[][];
  readonly #template: Row;
  readonly #options: QueryOptions;
  readonly #columns: (Column | undefined)[] = [];
  #rows: R[] | undefined;

  /** @internal */
  constructor(output: Output, options: QueryOptions) {
    this.fields = output.header.fields;
    this.#template = output.header.template;
    this.rowCount = output.rowCount;
    this.affectedRows = output.affectedRows;
    this.engine = output.engine;
    this.#chunks = output.chunks;
    this.#options = options;
  }

  /** Plain objects, or arrays under `rowMode: "array"`. */
  get rows(): R[] {
    this.#rows ??= this.#buildRows();
    return this.#rows;
  }

  /** One column, by name or position, without building any row. */
  column(name: string | number): Column {
    const index = typeof name === "number" ? name : this.fields.findIndex((field) => field.name === name);
    const field = this.fields[index];
    if (!field) {
      const names = this.fields.map((field) => field.name).join(", ");
      throw new BasaltError("UNKNOWN_COLUMN", `The result has no column ${describe(name)}. Its columns are: ${names}.`);
    }
    this.#columns[index] ??= decodeColumn(field.type, this.#chunks[index] ?? [], this.#options);
    return this.#columns[index];
  }

  /** The result as an Arrow IPC stream of one record batch. */
  arrow(): Uint8Array<ArrayBuffer> {
    return toArrow(this.fields, this.#chunks, this.rowCount, this.#options);
  }

  toJSON(): Pick<Result<R>, "rows" | "fields" | "affectedRows" | "engine"> {
    return { rows: this.rows, fields: this.fields, affectedRows: this.affectedRows, engine: this.engine };
  }

  /** @internal Node's console would not show the rows, which are behind a getter. */
  [Symbol.for("nodejs.util.inspect.custom")](): unknown {
    return this.toJSON();
  }

  #values(field: Field, index: number): Value[] | Float64Array {
    return decodeValues(field.type, this.#chunks[index] ?? [], this.#options);
  }

  #buildRows(): R[] {
    const { fields } = this;
    const columns: ArrayLike<Value>[] = [];
    for (let index = 0; index < fields.length; index++) {
      const field = fields[index] as Field;
      const only = this.rowCount === 1 ? decodeOnly(field.type, this.#chunks[index]?.[0], this.#options) : undefined;
      columns.push(only === undefined ? this.#values(field, index) : [only]);
    }
    const rows = new Array<unknown>(this.rowCount);
    if (this.#options.rowMode === "array") {
      for (let row = 0; row < rows.length; row++) rows[row] = columns.map((column) => column[row]);
      return rows as R[];
    }
    const names: string[] = [];
    for (const { name } of fields) names.push(name);
    const template = this.#template;
    for (let row = 0; row < rows.length; row++) {
      const object = { ...template };
      for (let index = 0; index < names.length; index++) {
        object[names[index] as string] = (columns[index] as Value[])[row] as Value;
      }
      rows[row] = object;
    }
    return rows as R[];
  }
}
