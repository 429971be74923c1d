/** `basaltdb/kysely`: a Kysely dialect. */

import {
  type DatabaseIntrospector,
  type DataTypeNode,
  DefaultQueryCompiler,
  type Dialect,
  type DialectAdapter,
  DialectAdapterBase,
  type Driver,
  type Kysely,
  type QueryCompiler,
} from "kysely";
import type { Database } from "../index.js";
import { BasaltDriver } from "./kysely-driver.js";
import { BasaltIntrospector } from "./kysely-introspector.js";

export interface BasaltDialectConfig {
  /** An open database stays open when Kysely is destroyed. One that a function opens is closed then. */
  database: Database | (() => Promise<Database>);
}

/** Kysely's names for types that Basalt spells otherwise. */
const TYPE_SPELLINGS: Record<string, string> = { serial: "integer auto_increment", bigserial: "bigint auto_increment" };

class BasaltCompiler extends DefaultQueryCompiler {
  protected override visitDataType({ dataType }: DataTypeNode): void {
    this.append(TYPE_SPELLINGS[dataType] ?? dataType);
  }
}

class BasaltAdapter extends DialectAdapterBase {
  override get supportsTransactionalDdl(): boolean {
    return true;
  }

  override get supportsReturning(): boolean {
    return true;
  }

  // Migrations run in a transaction, which has the database's only write lock.
  async acquireMigrationLock(): Promise<void> {}
  async releaseMigrationLock(): Promise<void> {}
}

export class BasaltDialect implements Dialect {
  readonly #config: BasaltDialectConfig;

  constructor(config: BasaltDialectConfig) {
    this.#config = config;
  }

  createDriver(): Driver {
    return new BasaltDriver(this.#config.database);
  }

  createQueryCompiler(): QueryCompiler {
    return new BasaltCompiler();
  }

  createAdapter(): DialectAdapter {
    return new BasaltAdapter();
  }

  createIntrospector(db: Kysely<unknown>): DatabaseIntrospector {
    return new BasaltIntrospector(db);
  }
}
