/** What the attached clusters hold. A lake can have thousands of tables, so each level is asked for when it is needed. */

import { BasaltError, type Database, type Field, sql } from "basaltdb";
import type { Controls } from "../work";
import type { Table } from "./catalog";

export type Path = Table["path"];

/** Every Trino has this catalog, which lists the others. */
const SYSTEM = "system";
const PREFIX = "trino_";
const PART = String.raw`(?:"(?:[^"]|"")+"|[\p{L}\p{N}_]+)`;
const DOTTED_NAME = new RegExp(String.raw`${PART}(?:\.${PART})*\.?`, "gu");

export class Clusters {
  readonly #db: Database;
  /** For completion, which asks at each key. */
  readonly #known = new Map<string, Promise<readonly Table[]>>();
  /** The names of the attached databases. */
  names: readonly string[] = [];

  constructor(db: Database) {
    this.#db = db;
  }

  /** Attaches each catalog of the cluster at `url`, under its own name unless Basalt has a use for that. */
  async attachAll(url: string): Promise<void> {
    const attach = async (name: string, catalog: string) => {
      if (!this.names.includes(name)) await this.#db.attach(name, { type: "trino", url, catalog });
    };
    await attach(PREFIX + SYSTEM, SYSTEM);
    const listed = await this.#db.sql`SELECT catalog_name FROM ${sql.id(PREFIX + SYSTEM, "metadata", "catalogs")}`;
    for (const catalog of Array.from(listed.column(0), String).filter((name) => name !== SYSTEM)) {
      await attach(catalog, catalog).catch((error: unknown) => {
        if (!(error instanceof BasaltError && error.code === "ALREADY_EXISTS")) throw error;
        return attach(PREFIX + catalog, catalog);
      });
    }
  }

  /** Asks no cluster. */
  async refresh(): Promise<void> {
    const names = Array.from((await this.#db.query("SHOW DATABASES")).column(0), String);
    this.names = names.filter((name) => !["memory", "temp", "system"].includes(name)).sort();
    this.#known.clear();
  }

  /** A result that is "mixed" may have come from several local stores, which only its plan tells. */
  async isReadBy(query: string, engine: string, controls: Controls): Promise<boolean> {
    if (engine !== "mixed" || this.names.length === 0) return engine === "remote";
    return String((await this.#db.query(`EXPLAIN ${query}`, [], controls)).column(0)[0]).includes("Remote query on ");
  }

  /** A database's schemas, or a schema's tables. */
  async children(path: Path): Promise<Path[]> {
    const query =
      path.length === 1
        ? sql`SELECT schema_name FROM (SHOW SCHEMAS FROM ${sql.id(...path)})`
        : sql`SHOW TABLES FROM ${sql.id(...path)}`;
    return Array.from((await this.#db.query(query)).column(0), (name): Path => [...path, String(name)]);
  }

  async fields(path: Path): Promise<Field[]> {
    const { rows } = await this.#db.sql<{ column_name: string; column_type: string }>`DESCRIBE ${sql.id(...path)}`;
    return rows.map(({ column_name: name, column_type: type }) => ({ name, type }));
  }

  /** By the cluster's statistics, if it has any. Nothing is counted. */
  async rowCount(path: Path): Promise<number | undefined> {
    const stats = await this.#db.sql<{ row_count: number | null }>`SHOW STATS FOR ${sql.id(...path)}`.catch(() => {});
    return stats?.rows.find(({ row_count }) => row_count !== null)?.row_count ?? undefined;
  }

  /** The attached databases, and what is directly inside each of them, their schemas or their tables that `text` names. */
  async namedIn(text: string): Promise<Table[]> {
    const found: Table[] = this.names.map((name) => ({ path: [name], fields: [] }));
    for (const name of new Set(text.toLowerCase().match(DOTTED_NAME))) {
      if (!name.includes(".")) continue;
      const parts = (name.match(new RegExp(PART, "gu")) ?? []).map((part) =>
        part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part,
      );
      // A part is looked into only if the level above lists it, so that a half-typed name costs no request.
      let level: readonly Table[] = found.filter(({ path }) => path.length === 1);
      for (const part of parts.slice(0, 3)) {
        const entry = level.find(({ path }) => path.at(-1) === part);
        if (!entry) break;
        level = await this.#inside(entry.path);
        found.push(...level);
      }
    }
    // A table with its columns takes the place of its bare name.
    const byPath = new Map(
      found.sort((a, b) => a.fields.length - b.fields.length).map((t) => [JSON.stringify(t.path), t]),
    );
    return [...byPath.values()];
  }

  #inside(path: Path): Promise<readonly Table[]> {
    const key = JSON.stringify(path);
    const read = async () =>
      path.length === 3
        ? [{ path, fields: await this.fields(path) }]
        : (await this.children(path)).map((child) => ({ path: child, fields: [] }));
    const inside = this.#known.get(key) ?? read().catch(() => []);
    this.#known.set(key, inside);
    return inside;
  }
}
