/** The interactive shell. */

import { appendFileSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { BasaltError, type Database } from "../index.js";
import { type Printing, reportFailure, runScript } from "./script.js";

const HISTORY_LINES = 1000;
const HELP = `End each statement with a semicolon. Ctrl-C cancels it; Ctrl-D or "exit" leaves.
  FROM 'trips.csv' LIMIT 5;      query a file
  SHOW TABLES;  DESCRIBE name;   see what there is
  EXPLAIN ANALYZE SELECT …;      see how a query ran`;

/** History is a convenience, so a home folder that cannot be read or written does not stop the shell. */
class History {
  readonly #path = process.env.BASALT_HISTORY ?? join(homedir(), ".basalt_history");

  newestFirst(): string[] {
    try {
      return readFileSync(this.#path, "utf8").split("\n").filter(Boolean).slice(-HISTORY_LINES).reverse();
    } catch {
      return [];
    }
  }

  add(line: string): void {
    try {
      appendFileSync(this.#path, `${line}\n`, { mode: 0o600 });
    } catch {}
  }
}

/** A semicolon inside a string, a quoted name or a comment ends nothing. */
async function isComplete(db: Database, text: string): Promise<boolean> {
  if (!/;\s*(--.*)?$/.test(text.trimEnd())) return false;
  return db.statements(text).then(
    // Once a statement has ended, a word after it starts another.
    async ({ length }) => (await db.statements(`${text}\nSHOW TABLES`).catch(() => [])).length > length,
    (error: unknown) => !(error instanceof BasaltError && /Unterminated|EOF/.test(error.message)),
  );
}

/** Without `keepsHistory` nothing that is typed reaches a file. */
export async function runShell(db: Database, printing: Printing, keepsHistory: boolean): Promise<void> {
  const history = keepsHistory ? new History() : undefined;
  const shell = createInterface({
    input: process.stdin,
    output: process.stderr,
    history: history?.newestFirst() ?? [],
    historySize: HISTORY_LINES,
  });
  let pending = "";
  let running: AbortController | undefined;
  let isOpen = true;
  const prompt = () => {
    shell.setPrompt(pending ? "     …> " : "basalt> ");
    if (isOpen) shell.prompt();
  };
  shell.on("close", () => {
    isOpen = false;
  });
  shell.on("SIGINT", () => {
    if (running) return running.abort();
    pending = "";
    shell.write(null, { ctrl: true, name: "e" });
    shell.write(null, { ctrl: true, name: "u" });
    prompt();
  });

  process.stderr.write(`Basalt. Type SQL and end it with a semicolon, or "help".\n`);
  prompt();
  for await (const line of shell) {
    const word = pending ? undefined : /^\s*[.\\]?(exit|quit|q|help)\s*;?\s*$/i.exec(line)?.[1]?.toLowerCase();
    if (word && word !== "help") break;
    if (word) process.stderr.write(`${HELP}\n`);
    else if (pending || line.trim()) {
      history?.add(line);
      pending += `${line}\n`;
      if (await isComplete(db, pending)) {
        running = new AbortController();
        await runScript(db, pending, printing, running.signal).catch(reportFailure);
        [pending, running] = ["", undefined];
      }
    }
    prompt();
  }
  shell.close();
}
