/**
 * Random expressions whose value SQL defines exactly.
 *
 * A scope is `{ random, columns, subquery? }`: `columns` are `{ sql, kind }`, and `subquery(kinds, shape)` gives the
 * text of a query that may read them, or nothing when the statement has read enough tables.
 */

import { ordinaryValue } from "./tables.mjs";

const KINDS = ["integer", "integer", "integer", "decimal", "double", "text", "text", "boolean", "date", "timestamp"];
const COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="];
const PATTERNS = ["a%", "%b", "%b%", "_", "a_c%", "%a%c%", "%", "", "ab", "%w1%", "%ó%"];

/** Mostly a kind that the scope has columns of. */
export function someKind({ random, columns }) {
  return columns.length > 0 && random.chance(0.9) ? random.pick(columns).kind : random.pick(KINDS);
}

export function literal(random, kind) {
  const value = ordinaryValue(kind, random.below(10));
  if (kind === "integer" || kind === "decimal" || kind === "boolean") return value[0] === "-" ? `(${value})` : value;
  return kind === "text" ? `'${value}'` : `'${value}'::${kind}`;
}

export function leaf({ random, columns }, kind) {
  const candidates = columns.filter((column) => column.kind === kind);
  if (candidates.length > 0 && random.chance(0.88)) return random.pick(candidates).sql;
  return random.chance(0.1) ? `NULL::${kind}` : literal(random, kind);
}

function operations(random, of) {
  const plusOrMinus = () => random.pick(["+", "-"]);
  return {
    integer: [
      () => `(${of("integer")} ${plusOrMinus()} ${of("integer")})`,
      () => `(${of("integer")}::BIGINT * ${of("integer")})`,
      () => `(${of("integer")} ${random.pick(["%", "//"])} ${random.pick([2, 3, -3, 7])})`,
      () => `abs(${of("integer")})`,
      () => `(- ${of("integer")})`,
      () => `length(${of("text")})`,
      // Cast, because DuckDB gives a part of a constant NULL another type.
      () => `extract(${random.pick(["year", "month", "day"])} FROM ${of(random.pick(["date", "timestamp"]))})::BIGINT`,
      () => `(${of("date")} - ${of("date")})`,
      () => `${of("decimal")}::BIGINT`,
    ],
    decimal: [
      () => `(${of("decimal")} ${plusOrMinus()} ${of(random.pick(["decimal", "integer"]))})`,
      () => `(${of("decimal")} * ${of(random.pick(["decimal", "integer"]))})`,
      () => `round(${of("decimal")}, 1)`,
      () => `${of(random.pick(["decimal", "integer"]))}::DECIMAL(20,1)`,
    ],
    double: [() => `(${of("double")} ${plusOrMinus()} ${of("double")})`, () => `(${of("double")} * 2)`],
    text: [
      () => `(${of("text")} || ${of("text")})`,
      () => `upper(${of("text")})`,
      () => `substring(${of("text")}, ${1 + random.below(3)}, ${random.below(4)})`,
      () => `${of(random.pick(["integer", "decimal", "date"]))}::VARCHAR`,
    ],
    date: [() => `(${of("date")} + ${random.below(40)})`, () => `${of("timestamp")}::DATE`],
    timestamp: [
      () => `(${of(random.pick(["date", "timestamp"]))} ${plusOrMinus()} INTERVAL 1 ${random.pick(["DAY", "MONTH"])})`,
    ],
  };
}

export function expression(scope, kind, depth) {
  const { random } = scope;
  if (depth <= 0) return leaf(scope, kind);
  if (kind === "boolean" && random.chance(0.7)) return predicate(scope, depth);
  const of = (inner) => expression(scope, inner, depth - 1);
  const when = () => `WHEN ${predicate(scope, depth - 1)} THEN ${of(kind)}`;
  return random.choose([
    [6, () => leaf(scope, kind)],
    [kind === "boolean" ? 0 : 5, () => random.pick(operations(random, of)[kind])()],
    [1, () => `CASE ${random.several(1, 2, when).join(" ")}${random.chance(0.7) ? ` ELSE ${of(kind)}` : ""} END`],
    [1, () => `${random.pick(["coalesce", "coalesce", "nullif", "least", "greatest"])}(${of(kind)}, ${of(kind)})`],
    [2, () => parenthesised(scope.subquery?.([kind], "one row")) ?? leaf(scope, kind)],
  ]);
}

const parenthesised = (sql) => sql && `(${sql})`;

export function predicate(scope, depth) {
  const { random } = scope;
  const kind = someKind(scope);
  const comparable = kind === "integer" && random.chance(0.15) ? "decimal" : kind;
  const of = (inner) => expression(scope, inner, depth - 1);
  const not = () => (random.chance(0.4) ? "NOT " : "");
  const constant = () => (random.chance(0.1) ? "NULL" : literal(random, comparable));
  const comparison = () =>
    `(${of(kind)} ${random.pick(COMPARISONS)} ${random.chance(0.5) ? constant() : of(comparable)})`;
  const overRows = (kinds, before) => {
    const rows = scope.subquery?.(kinds, "any rows");
    return rows ? `(${before()} (${rows}))` : comparison();
  };
  const joined = (word) => `(${random.several(2, 3, () => predicate(scope, depth - 1)).join(word)})`;
  const nested = depth > 0 ? 1 : 0;
  return random.choose([
    [7, comparison],
    [1, () => `(${of(kind)} IS ${not()}NULL)`],
    [1, () => `(${of(kind)} IS ${not()}DISTINCT FROM ${of(comparable)})`],
    [1, () => `(${of(kind)} ${not()}BETWEEN ${constant()} AND ${of(comparable)})`],
    [2, () => `(${of(kind)} ${not()}IN (${random.several(1, 5, constant).join(", ")}))`],
    [1, () => `(${of("text")} ${not()}LIKE '${random.pick(PATTERNS)}')`],
    [2 * nested, () => joined(" AND ")],
    [2 * nested, () => joined(" OR ")],
    [nested, () => `(NOT ${predicate(scope, depth - 1)})`],
    [3 * nested, () => overRows([kind], () => `${not()}EXISTS`)],
    [3 * nested, () => overRows([comparable], () => `${of(kind)} ${not()}IN`)],
    [nested, () => overRows([kind], () => `${of(kind)} ${random.pick(COMPARISONS)} ${random.pick(["ANY", "ALL"])}`)],
  ]);
}

/** A comparison between a column of each list; mostly an equality, as in real joins. */
export function link(random, left, right) {
  const pairs = left.flatMap((one) => right.filter((other) => other.kind === one.kind).map((other) => [one, other]));
  if (pairs.length === 0) return "true";
  const [one, other] = random.pick(pairs);
  const operator = random.chance(0.75) ? "=" : random.pick([...COMPARISONS, "IS NOT DISTINCT FROM"]);
  return `(${one.sql} ${operator} ${other.sql})`;
}

export function aggregate({ random, columns }, kind) {
  const scope = { random, columns };
  const call = (name, argument) => {
    const filter = random.chance(0.15) ? ` FILTER (WHERE ${predicate(scope, 0)})` : "";
    return `${name}(${argument !== "*" && random.chance(0.2) ? "DISTINCT " : ""}${argument})${filter}`;
  };
  const of = (inner) => expression(scope, inner, random.below(2));
  return random.choose([
    [2, () => call(random.pick(["min", "max"]), of(kind))],
    [["integer", "decimal", "double"].includes(kind) ? 3 : 0, () => call("sum", of(kind))],
    [kind === "integer" ? 3 : 0, () => call("count", random.chance(0.5) ? "*" : of(someKind(scope)))],
    [kind === "boolean" ? 2 : 0, () => call(random.pick(["bool_and", "bool_or"]), of(kind))],
  ]);
}
