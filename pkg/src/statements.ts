import type { Connection } from "./connection.js";
import { type Output, Result } from "./result.js";
import { toFragment } from "./sql.js";
import { Request, type Writer } from "./wire.js";

/** One statement of a script. */
export interface Statement {
  /** Without its semicolon and the comments around it. */
  readonly text: string;
  /** A query gives rows and changes nothing, so it can be run again, exported or used as a subquery. */
  readonly kind: "query" | "explain" | "other";
  /** Where it starts in the script. Both count from 1, and the column counts characters. */
  readonly line: number;
  readonly column: number;
}

export async function splitScript(connection: Connection, script: string): Promise<Statement[]> {
  const sql = toFragment(script, []).text;
  const [output] = await connection.request({ request: Request.split, sql, write: (out: Writer) => out.text(sql) });
  return new Result<Statement>(output as Output, {}).rows;
}
