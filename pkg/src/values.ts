/** An INTERVAL. Its parts are separate because months and days have no fixed length. */
export interface Interval {
  months: number;
  days: number;
  /** A `bigint` only beyond 2^53. */
  micros: number | bigint;
}

/** A SQL value in JavaScript. */
export type Value = Scalar | Value[] | { [field: string]: Value };

type Scalar = null | boolean | number | bigint | string | Date | Interval | Uint8Array;

/** What a `?` accepts: any value that a query gives. An array also binds to `IN ?`. */
export type Parameter =
  Scalar | Partial<Interval> | readonly Parameter[] | ArrayBufferView | { readonly [field: string]: Parameter };

/** A row, by column name. */
export type Row = Record<string, Value>;

/** The narrowest JavaScript value that holds `integer` exactly. */
export function narrowInteger(integer: bigint): number | bigint {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}
