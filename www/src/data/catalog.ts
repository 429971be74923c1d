import { type Database, type Field, type Fragment, sql } from "basaltdb";
import { RESULT_PREFIX } from "../results/rows";
import { Clusters } from "./clusters";

export interface Table {
  /** Its name, after those of its database and schema where SQL needs them. */
  readonly path: [string, ...string[]];
  readonly fields: readonly Field[];
  /** A view or a remote table has none. */
  readonly storage?: { readonly store: string; readonly rows: number; readonly bytes: number };
}

export interface SqlFunction {
  readonly name: string;
  readonly usage: string | null;
  readonly description: string | null;
}

interface Listed {
  schema: string;
  name: string;
  column_names: string[];
  column_types: string[];
  temporary: boolean;
}

const STORAGE = `
  SELECT name, rows, data_bytes + index_bytes + copy_bytes AS bytes,
         CASE WHEN engine <> 'row' THEN 'columns' WHEN copy_bytes > 0 THEN 'rows + columns' ELSE 'rows' END AS store
  FROM system.tables`;
const LOCAL_TABLES = "FROM (SHOW ALL TABLES) WHERE database IN ('memory', 'temp')";
const FUNCTIONS = "SELECT function_name AS name, usage, description FROM system.functions";
const PLAIN_NAME = /^[a-z_][a-z0-9_]*$/i;

export function nameOf({ path }: Pick<Table, "path">): Fragment {
  return sql.id(...path);
}

/** What the database holds, for the side panel and for completion. It sends `change` after each refresh. */
export class Catalog extends EventTarget {
  readonly #db: Database;
  readonly clusters: Clusters;
  /** The local ones. */
  tables: readonly Table[] = [];
  functions: readonly SqlFunction[] = [];
  /** Why the last refresh failed, if it did. */
  failure: unknown;
  #isRefreshing = false;
  #isStale = false;

  constructor(db: Database) {
    super();
    this.#db = db;
    this.clusters = new Clusters(db);
  }

  /** Requests made during a refresh are served together by one more. */
  async refresh(): Promise<void> {
    this.#isStale = true;
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    while (this.#isStale) {
      this.#isStale = false;
      this.failure = await this.#read().catch((error: unknown) => error);
      this.dispatchEvent(new Event("change"));
    }
    this.#isRefreshing = false;
  }

  /** A name as one would type it: in quotes only where it needs them. */
  async spell(table: Pick<Table, "path">): Promise<string> {
    const bare = table.path.join(".");
    const isPlain =
      table.path.every((part) => PLAIN_NAME.test(part)) &&
      (await this.#db.query(`DESCRIBE SELECT * FROM ${bare} LIMIT 1`).then(Boolean, () => false));
    return isPlain ? bare : nameOf(table).text;
  }

  async #read(): Promise<void> {
    const [listed, stored, functions] = await Promise.all([
      this.#db.query<Listed>(LOCAL_TABLES),
      this.#db.query<{ name: string } & NonNullable<Table["storage"]>>(STORAGE),
      this.#db.query<SqlFunction>(FUNCTIONS),
      this.clusters.refresh(),
    ]);
    const storage = new Map(stored.rows.map((row) => [row.name, row]));
    this.functions = functions.rows;
    this.tables = listed.rows
      .filter(({ name, temporary }) => !(temporary && name.startsWith(RESULT_PREFIX)))
      .map(({ schema, name, column_names, column_types, temporary }) => {
        const path: Table["path"] = schema === "main" ? [name] : [schema, name];
        const fields = column_names.map((name, at) => ({ name, type: column_types[at] ?? "" }));
        return { path, fields, storage: storage.get(temporary ? `temp.${name}` : path.join(".")) };
      });
  }
}
