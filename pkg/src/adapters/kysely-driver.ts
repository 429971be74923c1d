import type { CompiledQuery, DatabaseConnection, Driver, QueryResult, TransactionSettings } from "kysely";
import type { Database, Parameter, Session } from "../index.js";

const WRITES = new Set(["InsertQueryNode", "UpdateQueryNode", "DeleteQueryNode", "RawNode"]);
const ROLLBACK = Symbol("rollback");

interface Cancellable {
  signal?: AbortSignal;
}

interface Transaction {
  session: Session;
  end(commits: boolean): Promise<void>;
}

/** Kysely begins and ends a transaction in separate calls, so the body of `db.transaction` waits for the second. */
function begin(db: Database, readOnly: boolean): Promise<Transaction> {
  return new Promise((begun, failed) => {
    const body = (session: Session) =>
      new Promise<void>((commit, rollBack) => {
        const end = (commits: boolean) => {
          if (commits) commit();
          else rollBack(ROLLBACK);
          return ended;
        };
        begun({ session, end });
      });
    const ended: Promise<void> = db.transaction(body, { readOnly }).catch((error: unknown) => {
      if (error !== ROLLBACK) throw error;
    });
    ended.catch(failed);
  });
}

class BasaltConnection implements DatabaseConnection {
  readonly #db: Database;
  transaction: Transaction | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  get session(): Session {
    return this.transaction?.session ?? this.#db;
  }

  async executeQuery<R>({ sql, parameters, query }: CompiledQuery, options?: Cancellable): Promise<QueryResult<R>> {
    const result = await this.session.query<R>(sql, parameters as Parameter[], { signal: options?.signal });
    return { rows: result.rows, numAffectedRows: WRITES.has(query.kind) ? BigInt(result.affectedRows) : undefined };
  }

  async *streamQuery<R>({ sql, parameters }: CompiledQuery, _chunkSize?: number, options?: Cancellable) {
    for await (const { rows } of this.session.stream<R>(sql, parameters as Parameter[], { signal: options?.signal })) {
      yield { rows };
    }
  }

  async end(commits: boolean): Promise<void> {
    const { transaction } = this;
    this.transaction = undefined;
    await transaction?.end(commits);
  }

  async controlSavepoint(command: string, name: string): Promise<void> {
    await this.session.query(`${command} "${name.replaceAll('"', '""')}"`);
  }
}

/** Each connection has its own transaction, so other queries stay outside it. Every isolation level is serializable. */
export class BasaltDriver implements Driver {
  readonly #source: Database | (() => Promise<Database>);
  #db!: Database;

  constructor(source: Database | (() => Promise<Database>)) {
    this.#source = source;
  }

  async init(): Promise<void> {
    this.#db = typeof this.#source === "function" ? await this.#source() : this.#source;
  }

  async acquireConnection(): Promise<DatabaseConnection> {
    return new BasaltConnection(this.#db);
  }

  async beginTransaction(connection: BasaltConnection, { accessMode }: TransactionSettings): Promise<void> {
    connection.transaction = await begin(this.#db, accessMode === "read only");
  }

  commitTransaction(connection: BasaltConnection): Promise<void> {
    return connection.end(true);
  }

  rollbackTransaction(connection: BasaltConnection): Promise<void> {
    return connection.end(false);
  }

  savepoint(connection: BasaltConnection, name: string): Promise<void> {
    return connection.controlSavepoint("SAVEPOINT", name);
  }

  rollbackToSavepoint(connection: BasaltConnection, name: string): Promise<void> {
    return connection.controlSavepoint("ROLLBACK TO", name);
  }

  releaseSavepoint(connection: BasaltConnection, name: string): Promise<void> {
    return connection.controlSavepoint("RELEASE", name);
  }

  releaseConnection(connection: BasaltConnection): Promise<void> {
    return connection.end(false);
  }

  async destroy(): Promise<void> {
    if (this.#db !== this.#source) await this.#db.close();
  }
}
