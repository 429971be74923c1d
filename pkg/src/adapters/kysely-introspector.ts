import {
  type ColumnMetadata,
  type DatabaseIntrospector,
  type DatabaseMetadataOptions,
  type Kysely,
  type SchemaMetadata,
  sql,
  type TableMetadata,
} from "kysely";

/** Kysely exports these names from different paths in different versions. */
const MIGRATION_TABLES = ["kysely_migration", "kysely_migration_lock"];

/** Leaves out attached clusters, which may be slow to list, or down. */
const LOCAL = sql`('memory', 'temp')`;

interface Description {
  column_name: string;
  column_type: string;
  null: string;
  default: string | null;
  extra: string | null;
}

export class BasaltIntrospector implements DatabaseIntrospector {
  readonly #db: Kysely<unknown>;

  constructor(db: Kysely<unknown>) {
    this.#db = db;
  }

  async getSchemas(): Promise<SchemaMetadata[]> {
    return (
      await sql<SchemaMetadata>`SELECT schema_name AS name FROM (SHOW SCHEMAS) WHERE database_name IN ${LOCAL}`.execute(
        this.#db,
      )
    ).rows;
  }

  async getTables(options?: DatabaseMetadataOptions): Promise<TableMetadata[]> {
    const { rows } = await sql<{ schema: string; name: string; view: boolean }>`
      SELECT table_schema AS schema, table_name AS name, table_type = 'VIEW' AS view
      FROM information_schema.tables WHERE table_catalog IN ${LOCAL} AND table_catalog <> 'temp' ORDER BY ALL`.execute(
      this.#db,
    );
    const listed = rows.filter(({ name }) => options?.withInternalKyselyTables || !MIGRATION_TABLES.includes(name));
    return Promise.all(
      listed.map(async ({ schema, name, view }) => {
        return { schema, name, isView: view, isForeign: false, columns: await this.#columns(schema, name) };
      }),
    );
  }

  /** Part of the interface before Kysely 0.29. */
  async getMetadata(options?: DatabaseMetadataOptions): Promise<{ tables: TableMetadata[] }> {
    return { tables: await this.getTables(options) };
  }

  async #columns(schema: string, table: string): Promise<ColumnMetadata[]> {
    const { rows } = await sql<Description>`DESCRIBE ${sql.id(schema, table)}`.execute(this.#db);
    return rows.map((column) => ({
      name: column.column_name,
      dataType: column.column_type,
      isNullable: column.null === "YES",
      isAutoIncrementing: column.extra === "auto_increment",
      hasDefaultValue: column.default !== null || column.extra === "auto_increment",
    }));
  }
}
