import { Connection } from "./connection.js";
import { Cursor, iterate } from "./cursor.js";
import { BasaltError } from "./errors.js";
import { type LoadReport, load } from "./load.js";
import {
  checkOpenOptions,
  type LoadOptions,
  type OpenOptions,
  type QueryOptions,
  resolveQueryOptions,
  resolveStreamOptions,
  type StreamOptions,
  type ValueOptions,
} from "./options.js";
import { PreparedStatement } from "./prepared.js";
import { type Output, Result } from "./result.js";
import { runCall } from "./run.js";
import type { Source } from "./sources.js";
import { Fragment, sql, toFragment } from "./sql.js";
import type { Parameter, Row, Value } from "./values.js";
import { Mode, Request } from "./wire.js";
import type { Info } from "./workers.js";

/** What a database holds at one moment. Sizes are in bytes. */
export interface Status {
  /** Tables and running queries, as counted against `memoryLimit`. */
  memoryUsed: number;
  memoryLimit: number;
  /** The size of the WebAssembly memory, which never shrinks. */
  heapBytes: number;
  /** Statements, cursors and loads that the engine has accepted and not finished. */
  tasks: number;
  /** Prepared statements that are open. */
  statements: number;
  /** Calls for which the client still expects an answer. */
  waiters: number;
}

type Sql = string | Fragment;
type Params = readonly Parameter[];
type AsArrays = { rowMode: "array" };

/** A database in memory, run by workers. Any number of calls may be under way at once. */
export class Database {
  readonly #connection: Connection;
  readonly #defaults: ValueOptions;
  /** Settles when every `send` so far has, and never rejects. */
  #sent: Promise<unknown> = Promise.resolve();
  #firstUnflushedFailure: { error: unknown } | undefined;
  #closed: Promise<void> | undefined;

  private constructor(connection: Connection, defaults: ValueOptions) {
    this.#connection = connection;
    this.#defaults = defaults;
  }

  static async open(options: OpenOptions = {}): Promise<Database> {
    checkOpenOptions(options);
    const connection = new Connection(options.threads);
    await connection.open(options);
    const { bigint, decimal, date, timestamp } = options;
    return new Database(connection, { bigint, decimal, date, timestamp });
  }

  get info(): Info {
    return this.#connection.workers.info;
  }

  /** Runs one statement. Its parameters are `?`, or `$1`, `$2` and so on. */
  query(statement: Sql, params: Params | undefined, options: QueryOptions & AsArrays): Promise<Result<Value[]>>;
  query<R = Row>(statement: Sql, params?: Params, options?: QueryOptions): Promise<Result<R>>;
  async query(statement: Sql, params?: Params, options?: QueryOptions): Promise<Result<unknown>> {
    const resolved = resolveQueryOptions(options, this.#defaults);
    const [output] = await this.#connection.request(runCall(Mode.query, toFragment(statement, params), resolved));
    return new Result(output as Output, resolved);
  }

  /** A template tag that runs one statement. Values are bound, never pasted into the text. */
  async sql<R = Row>(strings: TemplateStringsArray, ...values: (Parameter | Fragment)[]): Promise<Result<R>> {
    return this.query<R>(sql(strings, ...values));
  }

  /** Runs statements in order, and stops at the first that fails. Those before it stay in effect. */
  async exec(script: Sql, options?: QueryOptions): Promise<Result[]> {
    const resolved = resolveQueryOptions(options, this.#defaults);
    const outputs = await this.#connection.request(runCall(Mode.script, toFragment(script, []), resolved));
    return outputs.map((output) => new Result(output, resolved));
  }

  async prepare<R = Row>(statement: Sql): Promise<PreparedStatement<R>> {
    return PreparedStatement.create<R>(this.#connection, toFragment(statement, []), this.#defaults);
  }

  /** Gives a query's rows in batches, each computed when the one before it is read. `break` frees the query. */
  stream(
    statement: Sql,
    params: Params | undefined,
    options: StreamOptions & AsArrays,
  ): AsyncIterableIterator<Result<Value[]>>;
  stream<R = Row>(statement: Sql, params?: Params, options?: StreamOptions): AsyncIterableIterator<Result<R>>;
  stream(statement: Sql, params?: Params, options?: StreamOptions): AsyncIterableIterator<Result<unknown>> {
    const cursor = new Cursor(this.#connection, () => {
      const resolved = resolveStreamOptions(options, this.#defaults);
      return [runCall(Mode.stream, toFragment(statement, params), resolved), resolved];
    });
    return iterate(cursor);
  }

  /** Runs a statement without giving its answer. It never throws: the next `flush` reports a failure. */
  send(statement: Sql, params?: Params): void {
    const run = async () => this.#connection.request(runCall(Mode.discard, toFragment(statement, params), {}));
    const failure = run().then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
    this.#sent = this.#sent.then(async () => {
      const failed = await failure;
      this.#firstUnflushedFailure ??= failed;
    });
  }

  /** Waits for everything sent so far, and rejects with the first failure since the last `flush`. */
  flush(): Promise<void> {
    const flushed = this.#sent.then(() => {
      const failure = this.#firstUnflushedFailure;
      this.#firstUnflushedFailure = undefined;
      if (failure) throw failure.error;
    });
    this.#sent = flushed.catch(() => {});
    return flushed;
  }

  /** Creates a table from CSV, or appends to it. Either every row is loaded or none is. */
  load(table: string, source: Source, options?: LoadOptions): Promise<LoadReport> {
    return load(this.#connection, table, source, options);
  }

  async status(): Promise<Status> {
    const [output] = await this.#connection.request({ request: Request.status });
    const [engine] = new Result<Omit<Status, "waiters">>(output as Output, { bigint: "number" }).rows;
    return { ...(engine as Omit<Status, "waiters">), waiters: this.#connection.waiters };
  }

  /** Waits for earlier writes, then ends the workers. Reads, cursors and loads still running fail with `CLOSED`. */
  close(): Promise<void> {
    if (this.#closed) return this.#closed.catch(() => {});
    this.#closed = this.#close();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    const closed = new BasaltError("CLOSED", "The database is closed. Open a new one with Database.open().");
    // An empty script takes its turn like any call, so its answer means that the earlier writes are done.
    const drained = this.#connection.request(runCall(Mode.script, new Fragment("", []), {}));
    this.#connection.refuse(closed);
    const [flushed] = await Promise.allSettled([this.flush(), drained]);
    await this.#connection.close(closed);
    if (flushed.status === "rejected") throw flushed.reason;
  }
}
