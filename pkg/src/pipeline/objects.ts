/** Rows as JavaScript objects, to and from the JSON that stations keep untyped values in. */

import { describe, invalidArgument } from "../errors.js";
import { hasTag, isInterval } from "../parameters.js";
import { PreciseDate } from "../precise-date.js";
import { type Output, Result } from "../result.js";
import type { Row, Value } from "../values.js";

const DEEPEST = 500;

/** The SQL type of an object that JSON has only a string for. */
function typeOf(value: object): string | undefined {
  if (hasTag(value, "Date"))
    return value instanceof PreciseDate && value.nanoseconds % 1000 ? "TIMESTAMP_NS" : "TIMESTAMP";
  if (hasTag(value, "Uint8Array")) return "BLOB";
  return isInterval(value) && Object.keys(value).length === 3 ? "INTERVAL" : undefined;
}

function isOrdinaryNumber(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
}

/** Like `JSON.stringify`, but it loses no value. */
function toJson(value: unknown, depth: number): string {
  // Written out in full, a large number would pass for an exact integer.
  if (typeof value === "number" && !isOrdinaryNumber(value)) return value.toExponential();
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (depth > DEEPEST) throw invalidArgument(`A row holds itself, or nests more than ${DEEPEST} deep.`);
  switch (depth > 0 ? typeOf(value) : undefined) {
    case "BLOB":
      return `"${Array.from(value as Uint8Array, (byte) => `\\\\x${byte.toString(16).padStart(2, "0")}`).join("")}"`;
    case "INTERVAL": {
      const { months, days, micros } = value as Record<string, number>;
      if (depth === 1) return JSON.stringify(`${months} months ${days} days ${micros} microseconds`);
    }
  }
  if ("toJSON" in value && typeof value.toJSON === "function")
    return toJson(value.toJSON() ?? String(value), depth + 1);
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Array.from(value as unknown[], (item) => toJson(item, depth + 1)).join()}]`;
  }
  if (!hasTag(value, "Object")) throw invalidArgument(`A row has ${describe(value)}, which has no SQL type.`);
  let members = "";
  for (const [key, member] of Object.entries(value)) {
    if (member !== undefined) members += `,${JSON.stringify(key)}:${toJson(member, depth + 1)}`;
  }
  return `{${members.slice(1)}}`;
}

/** Objects as lines of JSON, with the types that those do not show. */
export class ObjectLines {
  readonly lines: string[] = [];
  /** A key that has had an ordinary value has the type "". */
  readonly #types = new Map<string, string>();

  /** Gives the line's length, and whether each key has kept its type. */
  add(row: unknown): [number, boolean] {
    let [isOrdinary, agrees] = [hasTag(row, "Object"), true];
    for (const key in isOrdinary ? (row as Row) : {}) {
      const value = (row as Row)[key];
      if (value === null || value === undefined) continue;
      isOrdinary &&= typeof value === "string" || typeof value === "boolean" || isOrdinaryNumber(value);
      const [type, known] = [(typeof value === "object" && typeOf(value)) || "", this.#types.get(key)];
      if (known === undefined) this.#types.set(key, type);
      else agrees &&= known === type;
    }
    const line = isOrdinary ? JSON.stringify(row) : toJson(row, 0);
    this.lines.push(line);
    return [line.length + 1, agrees];
  }

  /** Leaves the type of a key to its values. */
  forgetMixedTypes(row: Row): void {
    for (const [key, value] of Object.entries(row)) {
      const type = (typeof value === "object" && value !== null && typeOf(value)) || "";
      if (value !== null && value !== undefined && type !== this.#types.get(key)) this.#types.set(key, "");
    }
  }

  get types(): string[] {
    return [...this.#types].filter(([, type]) => type !== "").flat();
  }

  get text(): string {
    return this.lines.length > 0 ? `${this.lines.join("\n")}\n` : "";
  }
}

/** `written` is the same value, with its numbers as text. */
function withExactIntegers(value: unknown, written: unknown): unknown {
  if (typeof value === "number") {
    return !Number.isSafeInteger(value) && /^-?\d+$/.test(written as string) ? BigInt(written as string) : value;
  }
  if (typeof value !== "object" || value === null) return value;
  const [members, texts] = [value as Record<string, unknown>, written as Record<string, unknown>];
  for (const key of Object.keys(members)) members[key] = withExactIntegers(members[key], texts[key]);
  return value;
}

function fromJson(text: string): Value {
  if (text === "NaN" || text.endsWith("Infinity")) return Number(text);
  const value = JSON.parse(text);
  if (typeof value === "string" || !/\d{16}/.test(text)) return value;
  const quoted = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    token.startsWith('"') ? token : `"${token}"`,
  );
  return withExactIntegers(value, JSON.parse(quoted)) as Value;
}

/** With `hasOpenNames`, a row has only the keys that its own data had. */
export function toObjects(output: Output, hasOpenNames: boolean): Row[] {
  const { rows, fields } = new Result(output, {});
  for (const { name } of fields.filter(({ type }) => type === "JSON")) {
    for (const row of rows) {
      const text = row[name];
      if (text !== null) row[name] = fromJson(text as string);
      else if (hasOpenNames) delete row[name];
    }
  }
  return rows;
}
