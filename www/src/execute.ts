import { BasaltError, type Database, type Field, type Progress, type Value } from "basaltdb";
import type { Statement } from "./dialect";

/** A cell stops pulling at whichever of these it reaches first. */
const MOST_ROWS = 100_000;
const MOST_VALUES = 1_000_000;

/** The engine's own spelling covers every type, and shows every digit of a decimal or a timestamp. */
const FOR_DISPLAY = { rowMode: "array", asText: true } as const;

export interface Controls {
  readonly signal: AbortSignal;
  onProgress(progress: Progress): void;
}

export interface Outcome {
  readonly fields: readonly Field[];
  readonly rows: readonly (readonly Value[])[];
  /** Whether the query had more rows than these. */
  readonly truncated: boolean;
  readonly affectedRows: number;
}

/** A failure, with its place in the cell where the engine gave one. */
export class CellError extends Error {
  readonly position: number | undefined;

  constructor(cause: BasaltError, statementOffset: number) {
    super(cause.message, { cause });
    this.position = cause.position === undefined ? undefined : statementOffset + cause.position;
  }
}

async function locateErrors<T>(offset: number, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    throw error instanceof BasaltError ? new CellError(error, offset) : error;
  }
}

export function execute(db: Database, { text, offset, kind }: Statement, controls: Controls): Promise<Outcome> {
  return locateErrors(offset, kind === "query" ? pullRows(db, text, controls) : runWhole(db, text, controls));
}

async function runWhole(db: Database, text: string, controls: Controls): Promise<Outcome> {
  const { fields, rows, affectedRows } = await db.query(text, [], { ...FOR_DISPLAY, ...controls });
  return { fields, rows, affectedRows, truncated: false };
}

async function pullRows(db: Database, text: string, controls: Controls): Promise<Outcome> {
  let fields: readonly Field[] = [];
  const rows: Value[][] = [];
  for await (const batch of db.stream(text, [], { ...FOR_DISPLAY, ...controls })) {
    fields = batch.fields;
    const most = Math.min(MOST_ROWS, Math.ceil(MOST_VALUES / fields.length));
    for (const row of batch.rows) {
      if (rows.length === most) return { fields, rows, affectedRows: 0, truncated: true };
      rows.push(row);
    }
  }
  return { fields, rows, affectedRows: 0, truncated: false };
}

/** With `analyze`, the query runs to its end and the plan shows rows and time for each operator. */
export async function explain(db: Database, query: Statement, analyze: boolean, controls: Controls): Promise<string> {
  const prefix = analyze ? "EXPLAIN ANALYZE " : "EXPLAIN ";
  const statement = { text: prefix + query.text, offset: query.offset - prefix.length, kind: "explain" } as const;
  return planOf(await execute(db, statement, controls));
}

export function planOf({ rows }: Outcome): string {
  return String(rows[0]?.[0]);
}
