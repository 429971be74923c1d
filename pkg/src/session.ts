import type { Connection } from "./connection.js";
import { Cursor, iterate } from "./cursor.js";
import { exportRows } from "./files/export.js";
import { type LoadReport, load } from "./load.js";
import {
  type ExportOptions,
  type LoadOptions,
  type QueryOptions,
  resolveQueryOptions,
  resolveStreamOptions,
  type StreamOptions,
  type ValueOptions,
} from "./options.js";
import { PreparedStatement } from "./prepared.js";
import type { Records } from "./records.js";
import { type Output, Result } from "./result.js";
import { runCall } from "./run.js";
import type { Source } from "./sources.js";
import { type Fragment, sql, toFragment } from "./sql.js";
import type { Parameter, Row, Value } from "./values.js";
import { Mode } from "./wire.js";

type Sql = string | Fragment;
type Params = readonly Parameter[];
type AsArrays = { rowMode: "array" };

/** The calls that run SQL: those of a database, or those of one transaction. They take effect in the order made. */
export class Session {
  readonly #connection: Connection;
  readonly #session: number;
  readonly #defaults: ValueOptions;
  /** Settles when every `send` so far has, and never rejects. */
  #sent: Promise<unknown> = Promise.resolve();
  #firstUnflushedFailure: { error: unknown } | undefined;

  /** @internal */
  constructor(connection: Connection, session: number, defaults: ValueOptions) {
    this.#connection = connection;
    this.#session = session;
    this.#defaults = defaults;
  }

  /** Runs one statement. Its parameters are `?`, or `$1`, `$2` and so on. */
  query(statement: Sql, params: Params | undefined, options: QueryOptions & AsArrays): Promise<Result<Value[]>>;
  query<R = Row>(statement: Sql, params?: Params, options?: QueryOptions): Promise<Result<R>>;
  async query(statement: Sql, params?: Params, options?: QueryOptions): Promise<Result<unknown>> {
    const resolved = resolveQueryOptions(options, this.#defaults);
    const [output] = await this.#connection.request(
      runCall(this.#session, Mode.query, toFragment(statement, params), resolved),
    );
    return new Result(output as Output, resolved);
  }

  /** A template tag that runs one statement. Values are bound, never pasted into the text. */
  async sql<R = Row>(strings: TemplateStringsArray, ...values: (Parameter | Fragment)[]): Promise<Result<R>> {
    return this.query<R>(sql(strings, ...values));
  }

  /** Runs statements in order, and stops at the first that fails. Those before it stay in effect. */
  async exec(script: Sql, options?: QueryOptions): Promise<Result[]> {
    const resolved = resolveQueryOptions(options, this.#defaults);
    const outputs = await this.#connection.request(
      runCall(this.#session, Mode.script, toFragment(script, []), resolved),
    );
    return outputs.map((output) => new Result(output, resolved));
  }

  async prepare<R = Row>(statement: Sql): Promise<PreparedStatement<R>> {
    return PreparedStatement.create<R>(this.#connection, this.#session, toFragment(statement, []), this.#defaults);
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
      return [runCall(this.#session, Mode.stream, toFragment(statement, params), resolved), resolved];
    });
    return iterate(cursor);
  }

  /** Runs a statement without giving its answer. It never throws: the next `flush` reports a failure. */
  send(statement: Sql, params?: Params): void {
    const run = async () =>
      this.#connection.request(runCall(this.#session, Mode.discard, toFragment(statement, params), {}));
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

  /** Gives a statement's rows as a file, which is computed as it is read. */
  export(statement: Sql, options?: ExportOptions): Promise<ReadableStream<Uint8Array<ArrayBuffer>>> {
    return exportRows(this.#connection, this.#session, statement, options);
  }

  /** Creates a table from a file, objects or columns, or appends to it. Either every row is loaded or none is. */
  load(table: string, source: Source | Records, options?: LoadOptions): Promise<LoadReport> {
    return load(this.#connection, this.#session, table, source, options);
  }
}
