import type { Committed } from "./pipeline/types.js";

interface Place {
  position: number;
  line: number;
  column: number;
}

/** The engine counts columns in characters, and JavaScript indexes strings in UTF-16 units. */
export function locate(text: string, line: number, column: number): Place {
  let offset = 0;
  for (let passed = 1; passed < line; passed++) offset = text.indexOf("\n", offset) + 1;
  for (let passed = 1; passed < column; passed++) offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  return { line, column, position: Math.min(offset, text.length) };
}

/** Every failure of Basalt. Programs should look at `code`, which is stable; the message is for people. */
export class BasaltError extends Error {
  override readonly name = "BasaltError";
  readonly code: string;
  /** Where in the SQL the mistake is, as an index into that string. */
  readonly position: number | undefined;
  /** The same place as a line and a column, which both start at 1. */
  readonly line: number | undefined;
  readonly column: number | undefined;
  /** How much of each of its inputs a pipeline had committed. */
  declare readonly committed?: Committed[];

  constructor(
    code: string,
    message: string,
    options: Partial<Place> & { cause?: unknown; committed?: Committed[] } = {},
  ) {
    super(message, options);
    this.code = code;
    this.position = options.position;
    this.line = options.line;
    this.column = options.column;
    if (options.committed) this.committed = options.committed;
  }
}

export function invalidArgument(message: string): BasaltError {
  return new BasaltError("INVALID_ARGUMENT", message);
}

export function closed(): BasaltError {
  return new BasaltError("CLOSED", "The database is closed. Open a new one with Database.open().");
}

export function cancelled(signal: AbortSignal): BasaltError {
  return new BasaltError("CANCELLED", "The call was cancelled through its signal.", { cause: signal.reason });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Names a wrong value in a message, without printing more than a little of it. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  return `an instance of ${value.constructor?.name ?? "Object"}`;
}

/** An error of the host's as one of ours. */
export function asFailure(what: string, cause: unknown): BasaltError {
  return cause instanceof BasaltError ? cause : new BasaltError("IO", `${what}: ${messageOf(cause)}`, { cause });
}
