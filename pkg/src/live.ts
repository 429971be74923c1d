/** Live queries. The engine sends only the batches of a result that changed; the others are kept from the last one. */

import type { Call, Connection } from "./connection.js";
import { BasaltError, describe, invalidArgument } from "./errors.js";
import type { Chunk } from "./layouts.js";
import type { LiveOptions, QueryOptions } from "./options.js";
import { Output, Result } from "./result.js";
import { runCall } from "./run.js";
import type { Fragment } from "./sql.js";
import type { Row } from "./values.js";
import { Mode, Part, type Reader, Request } from "./wire.js";

const DEFAULT_REFRESH_MILLISECONDS = 1000;

/** How a result differs from the last one that the callback got. An updated row is removed and added. */
export interface Changes<R = Row> {
  readonly added: R[];
  readonly removed: R[];
}

/** The whole result of a live query, after one or more commits. */
export class LiveResult<R = Row> extends Result<R> {
  #changes: Changes<R> | (() => Changes<R>);

  /** @internal */
  constructor(output: Output, options: QueryOptions, changes: () => Changes<R>) {
    super(output, options);
    this.#changes = changes;
  }

  /** In the first result, all rows are added. */
  get changes(): Changes<R> {
    if (typeof this.#changes === "function") this.#changes = this.#changes();
    return this.#changes;
  }

  override toJSON(): ReturnType<Result<R>["toJSON"]> & { changes: Changes<R> } {
    return { ...super.toJSON(), changes: this.changes };
  }
}

/** While a promise that it returns is pending, changes are merged into the next call. */
export type LiveCallback<R = Row> = (result: LiveResult<R>) => unknown;

export interface Subscription {
  /** False if the query is run again after a change. `EXPLAIN` says why. */
  readonly incremental: boolean;
  /** No callback follows this call. The promise resolves when the engine has let go of the query. */
  unsubscribe(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** `fresh`, with the batches that the engine did not send again taken from `last`. */
function assemble(fresh: Output, last: Output | undefined, reader: Reader): Output {
  const pieces = Array.from({ length: reader.u32() }, () => [reader.u32(), reader.u32()] as const);
  const chunks = fresh.chunks.map((sent, column) => {
    let next = 0;
    const kept = last?.chunks[column] ?? [];
    return pieces.flatMap(([start, end]) => (start === end ? (sent[next++] as Chunk) : kept.slice(start, end)));
  });
  const rowCount = (chunks[0] ?? []).reduce((rows, chunk) => rows + chunk.rows, 0);
  return Object.assign(new Output(), fresh, { chunks, rowCount });
}

/** A text for each row, which is the same only for equal rows. */
function spell(output: Output): string[] {
  const exact = { rowMode: "array", bigint: "bigint", decimal: "string", timestamp: "bigint" } as const;
  const replacer = (_: string, value: unknown) =>
    typeof value === "bigint" || typeof value === "number" ? `${value}` : value;
  return new Result(output, exact).rows.map((row) => JSON.stringify(row, replacer));
}

/** The rows of `these` that `those` lacks, given the spellings of both. */
function without<R>(rows: R[], these: string[], those: string[]): R[] {
  const copies = new Map<string, number>();
  for (const row of those) copies.set(row, (copies.get(row) ?? 0) + 1);
  return rows.filter((_, index) => {
    const left = copies.get(these[index] as string) ?? 0;
    copies.set(these[index] as string, left - 1);
    return left <= 0;
  });
}

/**
 * For an update that comes without changes: the first, one with other columns, or the first from a new engine.
 * Gives nothing if the result is the same.
 */
function compare<R>(last: Output | undefined, next: Output, rowsOf: (output: Output) => R[]) {
  if (!last || JSON.stringify(last.header.fields) !== JSON.stringify(next.header.fields)) {
    return () => ({ added: rowsOf(next), removed: last ? rowsOf(last) : [] });
  }
  const [before, after] = [spell(last), spell(next)];
  if (before.length === after.length && before.every((row, index) => row === after[index])) return undefined;
  return () => ({ added: without(rowsOf(next), after, before), removed: without(rowsOf(last), before, after) });
}

function deferred<T>(): { promise: Promise<T>; resolve(value: T): void; reject(error: unknown): void } {
  let settlers = { resolve(_: T) {}, reject(_: unknown) {} };
  const promise = new Promise<T>((resolve, reject) => {
    settlers = { resolve, reject };
  });
  return { promise, ...settlers };
}

class Feed<R> {
  readonly #connection: Connection;
  readonly #callback: LiveCallback<R>;
  readonly #options: LiveOptions;
  readonly #ended = deferred<void>();
  readonly started = deferred<Subscription>();
  #token = 0;
  #incremental = false;
  #isOver = false;
  /** The result that the engine sent last, and the one that the callback got last. */
  #sent: Output | undefined;
  #shown: Output | undefined;
  /** The update that waits for the callback to be free. The engine sends no other meanwhile, unless it is a new one. */
  #next: { result: Output; changes: Output[] } | undefined;
  #isDelivering = false;
  #engines = 0;

  constructor(connection: Connection, query: Fragment, callback: LiveCallback<R>, options: LiveOptions) {
    this.#connection = connection;
    this.#callback = callback;
    this.#options = options;
    const idleTimeoutMs = options.refreshMs ?? DEFAULT_REFRESH_MILLISECONDS;
    const call: Call = {
      ...runCall(0, Mode.live, query, { ...options, idleTimeoutMs }),
      part: (part, reader, outputs) => this.#read(part, reader, outputs),
      restart: () => {
        this.#engines++;
        this.#next = undefined;
      },
    };
    this.#token = connection.start(call, { resolve: () => {}, reject: (error) => this.#end(error) });
  }

  #read(part: number, reader: Reader, outputs: Output[]): void {
    if (part === Part.expect) {
      const isExpected = reader.u8() !== 0;
      this.#connection.setAwaited(this.#token, isExpected || this.#isOver);
      return;
    }
    this.#incremental = reader.u8() !== 0;
    const [fresh, ...changes] = outputs.splice(0);
    this.#sent = assemble(fresh as Output, this.#sent, reader);
    this.#next = { result: this.#sent, changes };
    // The callback runs outside the receive loop, so that it may make calls and may throw.
    if (!this.#isDelivering) void this.#deliver().catch((error) => this.#fail(error));
  }

  async #deliver(): Promise<void> {
    this.#isDelivering = true;
    await undefined;
    const rowsOf = (output: Output) => new Result<R>(output, this.#options).rows;
    while (this.#next && !this.#isOver && !this.#options.signal?.aborted) {
      const [{ result, changes: sent }, engine, isFirst] = [this.#next, this.#engines, !this.#shown];
      const [added, removed] = sent;
      const changes =
        added && removed
          ? () => ({ added: rowsOf(added), removed: rowsOf(removed) })
          : compare(this.#shown, result, rowsOf);
      this.#next = undefined;
      const outcome = changes && this.#callback(new LiveResult(result, this.#options, changes));
      this.#shown = result;
      if (isFirst) this.started.resolve(this.#subscription());
      if (outcome) await outcome;
      if (!this.#isOver && engine === this.#engines) this.#connection.post(this.#token, Request.more);
    }
    this.#isDelivering = false;
  }

  #subscription(): Subscription {
    const isIncremental = () => this.#incremental;
    const unsubscribe = () => {
      this.#isOver = true;
      this.#connection.stop(this.#token, undefined);
      return this.#ended.promise;
    };
    return {
      get incremental() {
        return isIncremental();
      },
      unsubscribe,
      [Symbol.asyncDispose]: unsubscribe,
    };
  }

  #fail(error: unknown): void {
    this.#connection.stop(this.#token, error);
    this.#report(error);
  }

  #end(error: unknown): void {
    this.#ended.resolve();
    const isAskedFor = this.#options.signal?.aborted || (error instanceof BasaltError && error.code === "CLOSED");
    if (isAskedFor && this.#shown) this.#isOver = true;
    this.#report(error);
  }

  #report(error: unknown): void {
    if (this.#isOver) return;
    this.#isOver = true;
    const { onError = (error: unknown) => console.error("A live query has ended:", error) } = this.#options;
    if (this.#shown) queueMicrotask(() => onError(error));
    else this.started.reject(error);
  }
}

export async function live<R>(
  connection: Connection,
  query: Fragment,
  callback: LiveCallback<R>,
  options: LiveOptions,
): Promise<Subscription> {
  if (typeof callback !== "function") {
    throw invalidArgument(`live takes the SQL, its parameters and then a function, not ${describe(callback)}.`);
  }
  return new Feed(connection, query, callback, options).started.promise;
}
