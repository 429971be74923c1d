import { PostgreSQL, SQLDialect } from "@codemirror/lang-sql";

export const dialect = SQLDialect.define({
  keywords: `select from where group by having order limit offset as on using join inner left right full outer cross
    natural semi anti lateral union intersect except all distinct with values and or not in is like ilike between exists
    any some case when then else end cast try_cast asc desc nulls first last filter create replace table view drop if
    insert into explain analyze show tables describe set`.replace(/\s+/g, " "),
  types: `${PostgreSQL.spec.types} tinyint hugeint utinyint usmallint uinteger ubigint datetime`,
  identifierQuotes: '"`',
  doubleDollarQuotedStrings: true,
});

export interface Statement {
  readonly text: string;
  /** Where it starts in its cell. */
  readonly offset: number;
  /** A query gives rows and changes nothing, so it is safe to run again for its plan. */
  readonly kind: "query" | "explain" | "other";
}

/** A cell's statements, without the comments between them. */
export function splitStatements(script: string): Statement[] {
  return dialect.language.parser
    .parse(script)
    .topNode.getChildren("Statement")
    .map(({ from, to }) => ({ text: script.slice(from, to), offset: from }))
    .filter(({ text }) => text !== ";")
    .map((statement) => ({ ...statement, kind: kindOf(statement.text) }));
}

function kindOf(text: string): Statement["kind"] {
  if (/^(\(|(select|with|from|values)\b)/i.test(text)) return "query";
  return /^explain\b/i.test(text) ? "explain" : "other";
}
