import type { Connection } from "./connection.js";
import { BasaltError } from "./errors.js";
import { type QueryOptions, resolveQueryOptions, type ValueOptions } from "./options.js";
import { type Output, Result } from "./result.js";
import { runCall } from "./run.js";
import { type Fragment, toFragment } from "./sql.js";
import type { Parameter, Row, Value } from "./values.js";
import { Mode, Request, type Writer } from "./wire.js";

/** Frees the statements that were dropped without `close`. */
const abandoned = new FinalizationRegistry<[Connection, number]>(([connection, token]) => connection.release(token));

/** A statement that is parsed once and run many times. */
export class PreparedStatement<R = Row> {
  readonly #connection: Connection;
  readonly #defaults: ValueOptions;
  readonly #statement: Fragment;
  readonly #session: number;
  #token = 0;

  private constructor(connection: Connection, session: number, statement: Fragment, defaults: ValueOptions) {
    this.#connection = connection;
    this.#session = session;
    this.#statement = statement;
    this.#defaults = defaults;
  }

  /** @internal */
  static async create<R>(connection: Connection, session: number, statement: Fragment, defaults: ValueOptions) {
    const prepared = new PreparedStatement<R>(connection, session, statement, defaults);
    const sql = statement.text;
    await new Promise((resolve, reject) => {
      const call = { request: Request.prepare, sql, lasts: true, write: (out: Writer) => out.text(sql) };
      prepared.#token = connection.start(call, { resolve, reject });
    });
    abandoned.register(prepared, [connection, prepared.#token], prepared);
    return prepared;
  }

  /** Without `params`, a statement that was prepared from a fragment uses the fragment's values. */
  query(
    params: readonly Parameter[] | undefined,
    options: QueryOptions & { rowMode: "array" },
  ): Promise<Result<Value[]>>;
  query(params?: readonly Parameter[], options?: QueryOptions): Promise<Result<R>>;
  async query(params?: readonly Parameter[], options?: QueryOptions): Promise<Result<unknown>> {
    if (!this.#token) throw new BasaltError("CLOSED", "The prepared statement is closed. Prepare it again.");
    const resolved = resolveQueryOptions(options, this.#defaults);
    const statement = toFragment(this.#statement.text, params ?? this.#statement.params);
    const call = runCall(this.#session, Mode.query, statement, resolved, this.#token);
    const [output] = await this.#connection.request(call);
    return new Result(output as Output, resolved);
  }

  /** Frees the statement. Runs that have begun finish. */
  async close(): Promise<void> {
    if (abandoned.unregister(this)) this.#connection.release(this.#token);
    this.#token = 0;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
