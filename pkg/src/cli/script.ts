/** Runs a script's statements in order, and prints what each gives. */

import { once } from "node:events";
import { BasaltError, type Database, type Field, type Progress, type Statement, type Value } from "../index.js";
import { type Format, isBinary } from "./arguments.js";
import { ProgressLine } from "./progress.js";
import { drawTable, printable } from "./table.js";

export interface Printing {
  format: Format;
  maxRows: number;
}

interface Controls {
  signal: AbortSignal;
  onProgress(progress: Progress): void;
}

const AS_TEXT = { rowMode: "array", asText: true } as const;
/** How much of a long line is shown on each side of a mistake. */
const CONTEXT_CHARACTERS = 50;

function countRows(count: number): string {
  return `${count.toLocaleString("en")} row${count === 1 ? "" : "s"}`;
}

async function tabulate(db: Database, { text, kind }: Statement, maxRows: number, controls: Controls): Promise<string> {
  const options = { ...AS_TEXT, ...controls };
  const batches = kind === "query" ? db.stream(text, [], options) : [await db.query(text, [], options)];
  let fields: readonly Field[] = [];
  let [count, written] = [0, 0];
  const rows: Value[][] = [];
  for await (const batch of batches) {
    if (kind === "explain") return `${String(batch.rows[0]?.[0]).split("\n").map(printable).join("\n")}\n`;
    if (rows.length < maxRows) for (const row of batch.rows.slice(0, maxRows - rows.length)) rows.push(row);
    [fields, count, written] = [batch.fields, count + batch.rowCount, batch.affectedRows];
  }
  if (fields.length === 0) return written > 0 ? `${countRows(written)} written\n` : "";
  const cut = count > rows.length ? `; the first ${rows.length} are shown, and --max-rows shows more` : "";
  return `${drawTable(fields, rows, process.stdout.columns || Infinity)}\n${countRows(count)}${cut}\n`;
}

/** Gives whether anything was printed. `isFull` says that the output is a file which can take no more. */
async function print(
  db: Database,
  statement: Statement,
  { format, maxRows }: Printing,
  signal: AbortSignal,
  isFull: boolean,
): Promise<boolean> {
  let hasPrinted = false;
  const progress = new ProgressLine();
  const controls = { signal, onProgress: progress.update };
  try {
    const chunks =
      format === "table"
        ? [await tabulate(db, statement, maxRows, controls)]
        : await db.export(statement.text, { format, ...controls });
    for await (const chunk of chunks) {
      if (isFull) throw new Error(`The format ${format} holds one result. Write the others with COPY … TO.`);
      hasPrinted = true;
      if (process.stdout.isTTY) progress.clear();
      if (!process.stdout.write(chunk)) await once(process.stdout, "drain", { signal });
    }
  } finally {
    progress.clear();
  }
  return hasPrinted;
}

/** The message, and the line of SQL with a mark under the mistake. `text` starts on the script's line `firstLine`. */
function explainFailure(error: unknown, text: string, firstLine: number): unknown {
  if (!(error instanceof BasaltError) || error.code === "CANCELLED") return error;
  const { position, line = 1 } = error;
  const label = `Line ${firstLine + line - 1}: `;
  if (position === undefined) return firstLine > 1 ? new Error(`${error.message}\n${label}${preview(text)}`) : error;
  const before = text.slice(0, position).split("\n").at(-1)?.slice(-CONTEXT_CHARACTERS) ?? "";
  const shown = label + printable(before.replaceAll("\t", " "));
  return new Error(`${error.message}\n${shown}${preview(text.slice(position))}\n${" ".repeat([...shown].length)}^`);
}

function preview(text: string): string {
  return text.slice(0, CONTEXT_CHARACTERS).split(/\r?\n/, 1)[0] ?? "";
}

/** Stops at the first failure. A script with a syntax error does not run at all. */
export async function runScript(db: Database, script: string, printing: Printing, signal: AbortSignal): Promise<void> {
  const statements = await db.statements(script).catch((error: unknown) => {
    throw explainFailure(error, script, 1);
  });
  let isFull = false;
  for (const statement of statements) {
    const hasPrinted: boolean = await print(db, statement, printing, signal, isFull).catch((error: unknown) => {
      throw explainFailure(error, statement.text, statement.line);
    });
    isFull ||= hasPrinted && isBinary(printing.format);
  }
}

export function reportFailure(error: unknown): void {
  const message = error instanceof Error ? error.message : String(error);
  process.stderr.write(`Error: ${message.split("\n").map(printable).join("\n")}\n`);
}
