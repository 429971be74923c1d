/** A result's rows: in the page while they are few, and in a temporary table when they are many. */

import { type Database, type Field, type Result, sql } from "basaltdb";
import { roleOf } from "../charts/choose";
import type { Controls } from "../work";

export const RESULT_PREFIX = "notebook_result_";
/** The engine's own spelling covers every type, and shows every digit of a decimal or a timestamp. */
export const AS_TEXT = { rowMode: "array", asText: true } as const;
const AS_NUMBERS = { bigint: "number", decimal: "number", date: "number", timestamp: "number" } as const;
const MOST_HELD_ROWS = 20_000;
const MOST_HELD_VALUES = 500_000;
const MOST_STORED_ROWS = 20_000_000;

export type TextRow = readonly (string | null)[];
/** Labels as text, and numbers and times (in milliseconds) as numbers. */
export type Values = ArrayLike<string | number | null>;

export interface Rows {
  readonly fields: readonly Field[];
  readonly count: number;
  /** Whether the query had more rows than these. */
  readonly isCut: boolean;
  readonly engine: string;
  /** Whether a cluster took part. */
  readonly isRemote?: boolean;
  /** The first rows, or all of them, which need no waiting. */
  readonly head: readonly TextRow[];
  slice(start: number, end: number): Promise<readonly TextRow[]>;
  values(column: number, controls: Controls): Promise<Values>;
  release(): void;
}

/** A time without an offset is in UTC. */
function parseTime(text: string): number {
  if (!text.includes(" ")) return Date.parse(text);
  return Date.parse(
    text
      .replace(" ", "T")
      .replace(/(?<=[+-]\d\d)$/, ":00")
      .replace(/(?<![+-]\d\d:\d\d)$/, "Z"),
  );
}

export function headValues({ fields, head }: Pick<Rows, "fields" | "head">, column: number): Values {
  const parse = { label: String, number: Number, time: parseTime }[roleOf(fields[column]?.type ?? "")];
  return head.map((row) => (row[column] == null ? null : parse(row[column])));
}

export function heldRows({ fields, engine }: Result<unknown>, head: readonly TextRow[], isCut = false): Rows {
  return {
    fields,
    engine,
    head,
    isCut,
    count: head.length,
    slice: async (start, end) => head.slice(start, end),
    values: async (column) => headValues({ fields, head }, column),
    release() {},
  };
}

/** Stops pulling once the page has as many rows as it should hold. */
export async function firstRows(db: Database, query: string, controls: Controls): Promise<Rows> {
  const head: TextRow[] = [];
  let last!: Result<TextRow>;
  for await (last of db.stream<TextRow>(query, [], { ...AS_TEXT, ...controls })) {
    const most = Math.min(MOST_HELD_ROWS, Math.ceil(MOST_HELD_VALUES / last.fields.length));
    for (const row of last.rows) {
      if (head.length === most) return heldRows(last, head, true);
      head.push(row);
    }
  }
  return heldRows(last, head);
}

let tables = 0;

/** Runs the query into a temporary table. `first` is what `firstRows` gave for it. */
export async function storedRows(db: Database, query: string, first: Rows, controls: Controls): Promise<Rows> {
  const table = sql.id("temp", `${RESULT_PREFIX}${++tables}`).text;
  const names = first.fields.map((_, at) => `c${at}`);
  const create = `CREATE TEMP TABLE ${table} AS FROM (${query}\n) q(${names}) LIMIT ${MOST_STORED_ROWS + 1}`;
  const { affectedRows } = await db.query(create, [], controls);
  const slice = async (start: number, end: number) =>
    (await db.query<TextRow>(`FROM ${table} LIMIT ? OFFSET ?`, [end - start, start], AS_TEXT)).rows;
  return {
    ...first,
    count: Math.min(affectedRows, MOST_STORED_ROWS),
    isCut: affectedRows > MOST_STORED_ROWS,
    // A second run need not give the rows of the first.
    head: await slice(0, Math.min(1000, first.count)),
    slice,
    async values(column, controls) {
      const asText = roleOf(first.fields[column]?.type ?? "") === "label";
      const options = { ...AS_NUMBERS, asText, ...controls };
      return (await db.query(`SELECT c${column} FROM ${table} LIMIT ${MOST_STORED_ROWS}`, [], options)).column(
        0,
      ) as Values;
    },
    release: () => db.send(`DROP TABLE IF EXISTS ${table}`),
  };
}
