import { Connection } from "./connection.js";
import { BasaltError, describe, invalidArgument } from "./errors.js";
import { InThread } from "./in-thread.js";
import {
  checkOpenOptions,
  checkTransactionOptions,
  type OpenOptions,
  type TransactionOptions,
  type ValueOptions,
} from "./options.js";
import { type Output, Result } from "./result.js";
import { runCall } from "./run.js";
import { Session } from "./session.js";
import { Fragment } from "./sql.js";
import { type Statement, splitScript } from "./statements.js";
import { Mode, Request, type Writer } from "./wire.js";
import { type Info, Workers } from "./workers.js";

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

/** A database in memory. Any number of calls may be under way at once. */
export class Database extends Session {
  readonly #connection: Connection;
  readonly #defaults: ValueOptions;
  #closed: Promise<void> | undefined;

  private constructor(connection: Connection, defaults: ValueOptions) {
    super(connection, 0, defaults);
    this.#connection = connection;
    this.#defaults = defaults;
  }

  static async open(options: OpenOptions = {}): Promise<Database> {
    checkOpenOptions(options);
    const connection = new Connection((listener) =>
      options.worker === false ? new InThread(listener) : new Workers(options.threads, listener),
    );
    await connection.open(options);
    const { bigint, decimal, date, timestamp } = options;
    return new Database(connection, { bigint, decimal, date, timestamp });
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

  /** Parses a script and gives its statements, without running any. */
  statements(script: string): Promise<Statement[]> {
    return splitScript(this.#connection, script);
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
    const drained = this.#connection.request(runCall(0, Mode.script, new Fragment("", []), {}));
    this.#connection.refuse(closed);
    const [flushed] = await Promise.allSettled([this.flush(), drained]);
    await this.#connection.close(closed);
    if (flushed.status === "rejected") throw flushed.reason;
  }
}
