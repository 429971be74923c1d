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

/** Cuts a cell after each semicolon that ends a statement. Text that is not SQL stays in, for Basalt to report. */
export function splitStatements(script: string): Statement[] {
  const statements: Statement[] = [];
  let start: number | undefined;
  function cut(end: number): void {
    const text = script.slice(start ?? end, end);
    if (start !== undefined && text !== ";") statements.push({ text, offset: start, kind: kindOf(text) });
    start = undefined;
  }
  for (let node = dialect.language.parser.parse(script).topNode.firstChild; node; node = node.nextSibling) {
    if (!node.name.endsWith("Comment")) start ??= node.from;
    if (node.lastChild?.name === ";") cut(node.to);
  }
  cut(script.length);
  return statements;
}

function kindOf(text: string): Statement["kind"] {
  if (/^(\(|(select|with|from|values)\b)/i.test(text)) return "query";
  return /^explain\b/i.test(text) ? "explain" : "other";
}
