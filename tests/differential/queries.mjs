/** Random queries with exactly one right answer: wherever rows are cut off, they are ordered by all their columns. */

import { aggregate, expression, link, literal, predicate, someKind } from "./expressions.mjs";

const JOINS = ["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN"];
const SET_OPERATIONS = ["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"];

/** Gives `{ sql, ordered }`. */
export function randomQuery(random, dataset) {
  return new Writer(random, dataset).statement();
}

class Writer {
  aliases = 0;

  constructor(random, { tables, scans }) {
    this.random = random;
    this.tables = tables;
    this.scansLeft = 1 + random.below(scans);
  }

  statement() {
    const { random } = this;
    let prefix = "";
    if (this.scansLeft > 1 && random.chance(0.15)) {
      const scansLeft = this.scansLeft;
      this.scansLeft = 1;
      const { sql, columns } = this.query([]);
      this.scansLeft = scansLeft;
      this.tables = [...this.tables.slice(0, 1), { name: "w", columns }, { name: "w", columns }];
      prefix = `WITH w AS (${sql}) `;
    }
    const { sql, ordered } = this.query([]);
    return { sql: prefix + sql, ordered };
  }

  /** `outer` are the columns of enclosing queries, and `kinds` those of the result, if they matter. */
  query(outer, kinds, shape) {
    const { random } = this;
    const combined = this.scansLeft > 1 && shape !== "one row" && random.chance(0.12);
    if (combined) this.scansLeft--;
    const oneGroup = shape === "one row" && random.chance(0.75);
    let { sql, columns } = this.select(outer, kinds, oneGroup);
    if (combined) {
      this.scansLeft++;
      const sameKinds = columns.map(({ kind }) => kind);
      sql += ` ${random.pick(SET_OPERATIONS)} ${this.select(outer, sameKinds).sql}`;
    }
    const ordered = shape === "one row" ? !oneGroup : random.chance(0.25);
    if (ordered) {
      const direction = () => random.pick(["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]);
      sql += ` ORDER BY ${columns.map((_, index) => `${index + 1}${direction()}`).join(", ")}`;
      if (shape === "one row") sql += " LIMIT 1";
      else if (random.chance(0.6))
        sql += ` LIMIT ${random.below(12)}${random.pick(["", "", " OFFSET 1", " OFFSET 4"])}`;
    }
    return { sql, columns, ordered };
  }

  select(outer, wantedKinds, oneGroup) {
    const { random } = this;
    const from = this.from(outer);
    const scope = this.scope(from.columns, outer);
    const conditions = [...from.conditions];
    if (outer.length > 0 && random.chance(0.7)) conditions.push(link(random, from.columns, outer));
    if (random.chance(0.55)) conditions.push(predicate(scope, random.below(3)));
    let clauses = `FROM ${from.sql}${conditions.length > 0 ? ` WHERE ${conditions.join(" AND ")}` : ""}`;

    const kinds = wantedKinds ?? random.several(1, 4, () => someKind(scope));
    let outputScope = scope;
    if (oneGroup || random.chance(0.35)) {
      const grouped = this.group({ random, columns: from.columns }, kinds, oneGroup);
      clauses += grouped.sql;
      outputScope = grouped.scope;
    }
    const output = (kind, index) => {
      // Without keys, it is an aggregate among the outputs that makes one group.
      const value =
        index === 0 && outputScope.first ? outputScope.first : expression(outputScope, kind, random.below(3));
      return `${value} AS c${index}`;
    };
    return {
      sql: `SELECT ${random.chance(0.12) ? "DISTINCT " : ""}${kinds.map(output).join(", ")} ${clauses}`,
      columns: kinds.map((kind, index) => ({ name: `c${index}`, kind })),
    };
  }

  group(input, kinds, oneGroup) {
    const { random } = this;
    const keys = oneGroup ? [] : random.several(0, 3, () => random.pick(input.columns));
    const aggregates = kinds.map((kind) => ({ sql: aggregate(input, kind), kind }));
    const scope = { random, columns: [...keys, ...aggregates], first: keys.length === 0 && aggregates[0].sql };
    let sql = keys.length > 0 ? ` GROUP BY ${keys.map((key) => key.sql).join(", ")}` : "";
    if (random.chance(0.2)) sql += ` HAVING ${predicate({ ...scope, subquery: this.scope(keys, []).subquery }, 1)}`;
    return { sql, scope };
  }

  scope(columns, outer) {
    const visible = this.random.chance(0.25) ? [...columns, ...outer] : columns;
    const subquery = (kinds, shape) =>
      this.scansLeft > 0 ? this.query(this.random.chance(0.75) ? visible : [], kinds, shape).sql : undefined;
    return { random: this.random, columns: visible, subquery };
  }

  /** `conditions` link the items of a comma list, and belong in WHERE. */
  from(outer) {
    const { random } = this;
    let { sql, columns } = this.joined(outer);
    const conditions = [];
    while (this.scansLeft > 0 && random.chance(0.15)) {
      const next = this.joined(outer);
      if (random.chance(0.85)) conditions.push(link(random, columns, next.columns));
      sql += `, ${next.sql}`;
      columns = [...columns, ...next.columns];
    }
    return { sql, columns, conditions };
  }

  joined(outer) {
    const { random } = this;
    let { sql, columns } = this.relation(outer);
    while (this.scansLeft > 0 && random.chance(0.45)) {
      if (random.chance(0.1)) {
        const right = this.aliased(this.query(columns));
        sql += ` ${random.pick(["JOIN", "LEFT JOIN"])} LATERAL ${right.sql} ON true`;
        columns = [...columns, ...right.columns];
        continue;
      }
      const [kind, right] = [random.pick(JOINS), this.relation([])];
      const both = [...columns, ...right.columns];
      const conditions = random.several(1, 2, () => link(random, columns, right.columns));
      if (random.chance(0.3)) conditions.splice(random.below(2), 1, predicate({ random, columns: both }, 1));
      sql += ` ${kind} ${right.sql} ON ${conditions.join(" AND ")}`;
      if (!/SEMI|ANTI/.test(kind)) columns = both;
    }
    return { sql, columns };
  }

  relation(outer) {
    const { random } = this;
    if (random.chance(0.2)) return this.aliased(this.query(random.chance(0.3) ? outer : []));
    this.scansLeft--;
    if (random.chance(0.05)) {
      const rows = random.several(1, 4, () => `(${literal(random, "integer")}, ${literal(random, "text")})`);
      const columns = [
        { name: "col0", kind: "integer" },
        { name: "col1", kind: "text" },
      ];
      return this.aliased({ sql: `VALUES ${rows.join(", ")}`, columns });
    }
    return this.aliased(random.pick(this.tables));
  }

  aliased({ name, sql, columns }) {
    const alias = `a${this.aliases++}`;
    return {
      sql: `${name ?? `(${sql})`} ${alias}`,
      columns: columns.map((column) => ({ sql: `${alias}.${column.name}`, kind: column.kind })),
    };
  }
}
