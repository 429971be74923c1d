/**
 * Applies each migration once. Its transaction holds the write lock while it reads how many there have been and adds
 * its own row, so tabs that open together cannot both apply it, and an attempt of unknown outcome is safe to repeat.
 */

import type { Connection } from "../connection.js";
import type { Database } from "../database.js";
import { BasaltError } from "../errors.js";
import { Session } from "../session.js";

const TABLE = "main.basalt_migrations";
const CREATE = `CREATE TABLE IF NOT EXISTS ${TABLE} (version INTEGER PRIMARY KEY, applied_at TIMESTAMPTZ NOT NULL)`;
/** How often a migration is tried that waits for another tab's, or is cut off. A minute, by the default lock timeout. */
const ATTEMPTS = 12;
const BEGINS_OR_ENDS = /^(begin|start|commit|end|abort|rollback(?!.*\bto\b))\b/is;

export function outdated(version: number, known: number): BasaltError {
  const message = `The database has had ${version} migrations, and this program knows only ${known}.`;
  return new BasaltError("VERSION_MISMATCH", `${message} Reload the page, or run the newer version.`);
}

/** How many migrations the database has had. More than are `known` is an error. */
async function versionOf(session: Session, known: number): Promise<number> {
  try {
    const version = (await session.query<{ n: number }>(`SELECT count(*) AS n FROM ${TABLE}`)).rows[0]?.n ?? 0;
    if (version > known) throw outdated(version, known);
    return version;
  } catch (error) {
    if ((error as BasaltError).code === "UNKNOWN_TABLE") return 0;
    throw error;
  }
}

/** A tab that was frozen, or had no engine, may have missed the news of a later migration. */
export async function checkSchema(connection: Connection, scripts: readonly string[] | undefined): Promise<void> {
  if (scripts) await versionOf(new Session(connection, 0, {}), scripts.length);
}

/** A COMMIT in the middle would leave half of the script applied, and all of it recorded. */
async function runWhole(db: Database, tx: Session, script: string): Promise<void> {
  const control = (await db.statements(script)).find(({ text }) => BEGINS_OR_ENDS.test(text));
  if (control) {
    const message = `Remove ${control.text}: each migration is given a transaction of its own.`;
    throw new BasaltError("TRANSACTION", message, { line: control.line, column: control.column });
  }
  await tx.exec(script);
}

/** Gives the version that the database then has. */
async function applyNext(db: Database, tx: Session, scripts: readonly string[]): Promise<number> {
  const version = await versionOf(tx, scripts.length);
  const script = scripts[version];
  if (script === undefined) return version;
  await tx.query(CREATE);
  await tx.query(`INSERT INTO ${TABLE} VALUES (?, now())`, [version + 1]);
  await runWhole(db, tx, script).catch((cause: BasaltError) => {
    const { code, message, position, line, column } = cause;
    throw new BasaltError(code, `Migration ${version + 1} failed: ${message}`, { position, line, column, cause });
  });
  return version + 1;
}

/** `announce` hears of a new version, also if a later migration fails. */
export async function migrate(db: Database, scripts: readonly string[], announce: (version: number) => void) {
  let version: number | undefined;
  try {
    for (let failures = 0; version === undefined || version < scripts.length; ) {
      try {
        if (version === undefined) version = await versionOf(db, scripts.length);
        else version = await db.transaction((tx) => applyNext(db, tx, scripts));
      } catch (error) {
        const { code, message } = error as BasaltError;
        const wasCutOff = code === "OUTCOME_UNKNOWN" || (code === "TRANSACTION" && message.includes("was rolled back"));
        if (!(wasCutOff || code === "LOCK_TIMEOUT") || ++failures === ATTEMPTS) throw error;
      }
    }
  } finally {
    if (version) announce(version);
  }
}
