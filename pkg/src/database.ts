import type { Connection } from "./connection.js";
import { closed, describe, invalidArgument } from "./errors.js";
import { Files } from "./files/files.js";
import { type LiveCallback, live, type Subscription } from "./live.js";
import type { Bytes } from "./messages.js";
import { connect } from "./open.js";
import {
  type AttachOptions,
  type ChangesOptions,
  checkAttachOptions,
  checkKey,
  checkOpenOptions,
  checkRestoreOptions,
  checkTransactionOptions,
  type EncryptionKey,
  type LiveOptions,
  type OpenOptions,
  type RegisterOptions,
  type RestoreOptions,
  resolveLiveOptions,
  type SignalOptions,
  type StreamOptions,
  type TransactionOptions,
  type ValueOptions,
} from "./options.js";
import { type Pipeline, Pipelines } from "./pipeline/run.js";
import type { PipelineOptions } from "./pipeline/types.js";
import { type Output, Result } from "./result.js";
import { runCall } from "./run.js";
import { Session } from "./session.js";
import type { Source } from "./sources.js";
import { type Fragment, sql, toFragment } from "./sql.js";
import { type Statement, splitScript } from "./statements.js";
import { backup, changes, type Filling, follow, position, restoreFrom } from "./storage/copies.js";
import { changeKeyCall, keepKey } from "./storage/key.js";
import { migrate } from "./storage/migrations.js";
import { deleteAt } from "./storage/path.js";
import { type RowSubscription, subscribe } from "./subscription.js";
import type { Parameter, Row, Value } from "./values.js";
import { Mode, Request, type Writer } from "./wire.js";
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

/** A database, in memory or stored. Any number of calls may be under way at once. */
export class Database extends Session {
  readonly #connection: Connection;
  readonly #defaults: ValueOptions;
  readonly #pipelines = new Pipelines();
  #closed: Promise<void> | undefined;

  private constructor(connection: Connection, defaults: ValueOptions) {
    super(connection, 0, defaults);
    this.#connection = connection;
    this.#defaults = defaults;
  }

  static async open(options: OpenOptions = {}): Promise<Database> {
    checkOpenOptions(options);
    return Database.#open({ ...options });
  }

  /** Verifies a backup, and opens it as a new database: stored if there is a `path`. */
  static async restore(source: Source, options: RestoreOptions = {}): Promise<Database> {
    checkRestoreOptions(options);
    const { path, key = null, backupKey = key, migrations, ...others } = options;
    if (path === undefined || !migrations) return Database.#open({ ...options }, restoreFrom(source, options));
    // The migrations may refuse the backup or fail, so they run in memory, before anything is replaced.
    const stored = { ...options, key: keepKey(key) ?? undefined };
    const migrated = await Database.#open({ ...others, migrations }, restoreFrom(source, { backupKey }));
    try {
      return await Database.#open(stored, restoreFrom(migrated.backup(), { ...others, backupKey: null }));
    } finally {
      await migrated.close();
    }
  }

  /** Removes a stored database that nobody has open, and says whether there was one. */
  static async delete(path: string | URL): Promise<boolean> {
    checkOpenOptions({ path: path ?? "" }, "Database.delete");
    return deleteAt(path);
  }

  static async #open(options: OpenOptions, restore?: Filling): Promise<Database> {
    const { bigint, decimal, date, timestamp, migrations } = options;
    const files = new Files(options);
    const connection = await connect(options, restore);
    connection.files = files;
    const db = new Database(connection, { bigint, decimal, date, timestamp });
    const announce = (version: number) => connection.transport.announce?.(version);
    if (migrations) await connection.closeOnFailure(migrate(db, migrations, announce));
    return db;
  }

  get info(): Info {
    return this.#connection.transport.info;
  }

  /**
   * Runs `body` in a transaction, which commits when it returns and is rolled back if it throws. Make its calls on
   * `tx`: meanwhile the database's own reads see the last commit, and its own writes wait.
   */
  async transaction<T>(body: (tx: Session) => T | Promise<T>, options: TransactionOptions = {}): Promise<T> {
    if (typeof body !== "function") throw invalidArgument(`transaction takes a function, not ${describe(body)}.`);
    checkTransactionOptions(options);
    let session = 0;
    try {
      await new Promise((resolve, reject) => {
        const write = (out: Writer) => out.u8(Number(options.readOnly ?? false));
        session = this.#connection.start({ request: Request.begin, write }, { resolve, reject });
      });
      const tx = new Session(this.#connection, session, this.#defaults);
      try {
        const result = await body(tx);
        await tx.flush();
        await tx.query("COMMIT");
        return result;
      } catch (error) {
        // It queues behind the transaction's other calls, so they all settle. The first failure is the one to report.
        await tx.query("ROLLBACK").catch(() => {});
        throw error;
      }
    } finally {
      if (session) this.#connection.release(session);
    }
  }

  /** Makes a file readable as `FROM 'name'`. Each statement reads it anew, and only as much of it as it needs. */
  register(name: string, source: Source, options?: RegisterOptions): Promise<void> {
    return this.#connection.files.register(name, source, options);
  }

  /** Says whether the name was registered. */
  async unregister(name: string): Promise<boolean> {
    return this.#connection.files.unregister(name);
  }

  /** Makes the tables of a Trino catalog readable as `name.schema.table`, until `detach` or `close`. */
  async attach(name: string, options: AttachOptions): Promise<void> {
    checkAttachOptions(options);
    const statement = sql`ATTACH '' AS ${sql.id(name)} (TYPE trino)`;
    // Later calls would wait behind the statement, so it is sent only once the cluster has answered.
    const cluster = await this.#connection.attachments.reach(name, options);
    const call = runCall(0, Mode.query, statement, { signal: options.signal });
    await this.#connection.request({ ...call, cluster });
  }

  async detach(name: string): Promise<void> {
    await this.query(sql`DETACH ${sql.id(name)}`);
  }

  /** Gives the new rows of a query over streams as they are committed, from this call on. It keeps none of them. */
  subscribe(
    statement: string | Fragment,
    params: readonly Parameter[] | undefined,
    options: StreamOptions & { rowMode: "array" },
  ): RowSubscription<Value[]>;
  subscribe<R = Row>(
    statement: string | Fragment,
    params?: readonly Parameter[],
    options?: StreamOptions,
  ): RowSubscription<R>;
  subscribe(
    statement: string | Fragment,
    params?: readonly Parameter[],
    options?: StreamOptions,
  ): RowSubscription<unknown> {
    return subscribe(this.#connection, [statement, params], options, this.#defaults);
  }

  /**
   * Calls back with a query's result: at once, and then whenever commits have changed it. Resolves after the first call.
   */
  live(
    statement: string | Fragment,
    params: readonly Parameter[] | undefined,
    callback: LiveCallback<Value[]>,
    options: LiveOptions & { rowMode: "array" },
  ): Promise<Subscription>;
  live<R = Row>(
    statement: string | Fragment,
    params: readonly Parameter[] | undefined,
    callback: LiveCallback<R>,
    options?: LiveOptions,
  ): Promise<Subscription>;
  async live<R>(
    statement: string | Fragment,
    params: readonly Parameter[] | undefined,
    callback: LiveCallback<R>,
    options?: LiveOptions,
  ): Promise<Subscription> {
    return live(this.#connection, toFragment(statement, params), callback, resolveLiveOptions(options, this.#defaults));
  }

  /** Starts to turn a file or a live feed into rows. Every failure, a wrong option too, rejects its `done`. */
  pipeline(options: PipelineOptions): Pipeline {
    return this.#pipelines.start(this.#connection, options);
  }

  /** Parses a script and gives its statements, without running any. */
  statements(script: string): Promise<Statement[]> {
    return splitScript(this.#connection, script);
  }

  /** One file with all that had been committed at this call, under the database's key. Writes go on meanwhile. */
  backup(options: SignalOptions = {}): ReadableStream<Bytes> {
    return backup(this.#connection, options);
  }

  /** Encrypts all that is stored under another key, or under none. */
  async changeKey(key: EncryptionKey | null): Promise<void> {
    checkKey(key);
    const connection = this.#connection;
    await (connection.transport.changeKey?.(keepKey(key)) ?? connection.request(changeKeyCall(key)));
  }

  /** The commits after a replica's position, and then each new one, as bytes for `follow`. It does not end. */
  changes(options: ChangesOptions = {}): ReadableStream<Bytes> {
    return changes(this.#connection, options);
  }

  /** Makes this a read-only replica, and applies another database's `changes` until they end. */
  follow(source: Source, options: SignalOptions = {}): Promise<void> {
    return follow(this.#connection, source, options);
  }

  /** Names the last commit, for `changes({ after })`. */
  position(): Promise<string> {
    return position(this.#connection);
  }

  /** Makes a replica an ordinary database, which takes writes. */
  async promote(): Promise<void> {
    await this.#connection.request({ request: Request.promote });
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
    const flushed = this.flush();
    await this.#connection.finish(closed(), Promise.allSettled([flushed, this.#pipelines.close()]));
    await flushed;
  }
}
