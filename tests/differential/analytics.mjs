/** Random queries with windows, holistic aggregates, grouping sets and range joins. Each has exactly one right answer. */

import { leaf, predicate, someKind } from "./expressions.mjs";

const DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"];
const EXCLUSIONS = ["", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"];
const INEQUALITIES = ["<", "<=", ">", ">="];

/** Gives `{ sql, ordered }`. */
export function randomAnalyticQuery(random, { tables, scans }) {
  const [table, other] = [random.pick(tables), random.pick(tables)];
  const scope = scopeOf(random, table, "a");
  const sql = random.choose([
    [5, () => windows(scope, table)],
    [1, () => firstRows(scope, table)],
    [3, () => groups(scope, table)],
    [scans > 1 ? 2 : 0, () => rangeJoin(scope, table, other)],
  ]);
  return { sql, ordered: false };
}

/** Zero and minus zero tie without being the same, so floats are left out where the choice between ties would show. */
function scopeOf(random, table, alias) {
  const columns = table.columns.filter(({ kind }) => kind !== "double");
  return { random, columns: columns.map(({ name, kind }) => ({ sql: `${alias}.${name}`, kind })) };
}

const list = (items) => items.join(", ");
const names = (columns) => columns.map(({ sql }) => sql);
const someColumns = ({ random, columns }, least, most) => random.several(least, most, () => random.pick(columns));
const sortKeys = ({ random }, columns) => list(columns.map(({ sql }) => sql + random.pick(DIRECTIONS)));
/** Only rows that are the same throughout tie in this order. */
const totalOrder = (scope) => sortKeys(scope, [...someColumns(scope, 0, 2), ...scope.columns]);

function partitionBy(scope) {
  const keys = names(someColumns(scope, 0, 2));
  return keys.length > 0 ? `PARTITION BY ${list(keys)} ` : "";
}

/** An aggregate whose result does not depend on the order in which it meets the rows. */
function aggregateCall(scope, { ordered }) {
  const { random } = scope;
  const [any, small] = [leaf(scope, someKind(scope)), `(${leaf(scope, "integer")} % 100)::INTEGER`];
  const distinct = random.chance(0.25) ? "DISTINCT " : "";
  const filter = random.chance(0.2) ? ` FILTER (WHERE ${predicate(scope, 0)})` : "";
  return random.choose([
    [4, () => `${random.pick(["count", "min", "max"])}(${distinct}${any})${filter}`],
    [1, () => `count(*)${filter}`],
    [3, () => `sum(${distinct}${leaf(scope, random.pick(["integer", "decimal"]))})${filter}`],
    [3, () => `${random.pick(["avg", "median", "mad", "bit_and", "bit_or", "bit_xor"])}(${distinct}${small})${filter}`],
    [1, () => `sum(${distinct}${small} / 4)${filter}`],
    [1, () => `quantile_disc(${any}, ${random.pick([0, 0.25, 0.5, 0.75, 1])})${filter}`],
    [1, () => `quantile_cont(${small}, ${random.pick([0, 0.25, 0.75, 1])})${filter}`],
    [
      ordered ? 3 : 0,
      () => `${random.pick(["first", "last", "any_value"])}(${any} ORDER BY ${totalOrder(scope)})${filter}`,
    ],
    [ordered ? 1 : 0, () => `string_agg(${small}, '/' ORDER BY ${totalOrder(scope)})${filter}`],
    [1, () => `${random.pick(["arg_min", "arg_max"])}(${small}, ${small})${filter}`],
  ]);
}

function frame(random, units) {
  const offset = (side) => `${random.pick([0, 1, 1, 2, 5, 40])} ${side}`;
  const bounds = [
    "UNBOUNDED PRECEDING",
    offset("PRECEDING"),
    "CURRENT ROW",
    offset("FOLLOWING"),
    "UNBOUNDED FOLLOWING",
  ];
  const start = random.below(4);
  const end = Math.max(start, 1 + random.below(4));
  const last = end === 1 || end === 3 ? offset(end === 1 ? "PRECEDING" : "FOLLOWING") : bounds[end];
  return `${units} BETWEEN ${bounds[start]} AND ${last}${random.pick(EXCLUSIONS)}`;
}

/** Calls that tell rows apart all share one total order, so that they agree on which of two equal rows is which. */
function windows(scope, table) {
  const { random } = scope;
  const strict = `${partitionBy(scope)}ORDER BY ${totalOrder(scope)}`;
  const loose = () => `${partitionBy(scope)}ORDER BY ${sortKeys(scope, someColumns(scope, 1, 2))}`;
  const numeric = () => `${partitionBy(scope)}ORDER BY a.c0::BIGINT${random.pick(DIRECTIONS)}`;
  const value = () => random.pick(scope.columns).sql;
  const nulls = () => random.pick(["", "", " IGNORE NULLS"]);
  const rows = () => `(${strict} ${frame(random, "ROWS").replace(/ EXCLUDE (GROUP|TIES)/, "")})`;
  const aggregate = () => aggregateCall(scope, { ordered: false });
  const peers = (spec, units) => `(${spec} ${frame(random, units)})`;
  const call = () =>
    random.choose([
      [2, () => `${random.pick(["rank", "dense_rank", "percent_rank", "cume_dist"])}() OVER (${loose()})`],
      [1, () => `${random.pick(["row_number()", "ntile(3)", "ntile(7)"])} OVER (${strict})`],
      [2, () => `${random.pick(["lag", "lead"])}(${value()}, ${random.below(4)}${nulls()}) OVER (${strict})`],
      [2, () => `${random.pick(["first_value", "last_value"])}(${value()}${nulls()}) OVER ${rows()}`],
      [1, () => `nth_value(${value()}, ${1 + random.below(3)}${nulls()}) OVER ${rows()}`],
      [3, () => `${aggregate()} OVER ${rows()}`],
      [2, () => `${aggregate()} OVER (${random.chance(0.5) ? loose() : partitionBy(scope)})`],
      [2, () => `${aggregate()} OVER ${peers(loose(), "GROUPS")}`],
      [2, () => `${aggregate()} OVER ${peers(numeric(), "RANGE")}`],
    ]);
  return `SELECT ${list([...names(scope.columns), ...random.several(1, 3, call)])} FROM ${table.name} a`;
}

function firstRows(scope, table) {
  const number = `row_number() OVER (${partitionBy(scope)}ORDER BY ${totalOrder(scope)})`;
  const test = `${scope.random.pick(["<=", "<", "="])} ${scope.random.below(4)}`;
  return `SELECT ${list(names(scope.columns))}, ${number} AS n FROM ${table.name} a QUALIFY n ${test}`;
}

function groups(scope, table) {
  const { random } = scope;
  const keys = [...new Set(names(someColumns(scope, 0, 3)))];
  const outputs = [...keys, ...random.several(1, 3, () => aggregateCall(scope, { ordered: true }))];
  if (keys.length === 0) return `SELECT ${list(outputs)} FROM ${table.name} a`;
  const subsets = random.several(1, 3, () => `(${list(keys.filter(() => random.chance(0.5)))})`);
  const all = list(keys);
  const sets = random.pick([
    all,
    all,
    `ROLLUP (${all})`,
    `CUBE (${all})`,
    `GROUPING SETS ((${all}), ${list(subsets)})`,
  ]);
  if (random.chance(0.3)) outputs.push(`grouping(${all})`);
  return `SELECT ${list(outputs)} FROM ${table.name} a GROUP BY ${sets}`;
}

function rangeJoin(scope, table, other) {
  const { random } = scope;
  const right = scopeOf(random, other, "b");
  const inequality = () => {
    const kind = someKind(scope);
    return `${leaf(scope, kind)} ${random.pick(INEQUALITIES)} ${leaf(right, kind)}`;
  };
  const kind = random.pick(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN"]);
  const outputs = /SEMI|ANTI/.test(kind) ? "a.c0, a.c1" : "a.c0, a.c1, b.c0, b.c1";
  return `SELECT ${outputs} FROM ${table.name} a ${kind} ${other.name} b ON ${random.several(1, 3, inequality).join(" AND ")}`;
}
