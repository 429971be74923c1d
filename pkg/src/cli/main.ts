#!/usr/bin/env node
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { Database } from "../index.js";
import { readCommand, type SqlCommand, USAGE, UsageError } from "./arguments.js";
import { serveNotebook } from "./notebook.js";
import { reportFailure, runScript } from "./script.js";
import { runShell } from "./shell.js";

const Exit = { failed: 1, usage: 2, interrupted: 130 } as const;
const interruption = new AbortController();

async function open({ database: path, threads }: SqlCommand): Promise<Database> {
  if (path && (await stat(path).catch(() => undefined))?.isFile()) {
    throw new UsageError(`${path} is a file, and a database is a directory. To query it: basaltdb "FROM '${path}'"`);
  }
  const key = (path && process.env.BASALT_KEY) || undefined;
  return Database.open({ path, key, threads, allowPaths: true, allowUrls: true });
}

function decodeScript(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("The script is not valid UTF-8. Save it in that encoding.");
  }
}

async function runSql(command: SqlCommand): Promise<void> {
  const input = command.file ? createReadStream(command.file) : process.stdin.isTTY ? undefined : process.stdin;
  const script = command.sql ?? (input && decodeScript(await buffer(input)));
  const db = await open(command);
  try {
    // What is typed into an encrypted database must not end up in a plain file.
    if (script === undefined) return await runShell(db, command, !process.env.BASALT_KEY);
    process.once("SIGINT", () => interruption.abort());
    await runScript(db, script, command, interruption.signal);
    // Only an open transaction can be rolled back.
    if (await db.query("ROLLBACK").then(Boolean, () => false)) {
      throw new Error("The script ends inside a transaction, which was rolled back. End it with COMMIT.");
    }
  } finally {
    await db.close();
  }
}

async function main(): Promise<void> {
  const command = readCommand(process.argv.slice(2), process.stdout.isTTY === true);
  if (command.name === "sql") return runSql(command);
  if (command.name === "notebook") return serveNotebook(command.port, command.trino);
  if (command.name === "help") return console.log(USAGE);
  console.log(JSON.parse(await readFile(new URL("../../package.json", import.meta.url), "utf8")).version);
}

// A reader that has had enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => interruption.abort(error));

main().catch((error: unknown) => {
  const { aborted, reason } = interruption.signal;
  if (reason?.code === "EPIPE") return;
  if (aborted && reason.name === "AbortError") {
    process.exitCode = Exit.interrupted;
    return;
  }
  reportFailure(reason ?? error);
  if (error instanceof UsageError) console.error("See basaltdb --help.");
  process.exitCode = error instanceof UsageError ? Exit.usage : Exit.failed;
});
