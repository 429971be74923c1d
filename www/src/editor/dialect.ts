import { PostgreSQL, SQLDialect } from "@codemirror/lang-sql";

export const dialect = SQLDialect.define({
  keywords: `select from where group by having order limit offset as on using join inner left right full outer cross
    natural semi anti lateral union intersect except all distinct with values and or not in is like ilike between exists
    any some case when then else end cast try_cast asc desc nulls first last filter create replace table view drop if
    insert into explain analyze show tables describe set update delete returning conflict primary key default references
    index unique alter add column schema temp begin commit rollback over partition window qualify recursive summarize
    sample fill align to calendar asof latest tolerance materialized stream watermark for copy pivot unpivot attach
    detach distributed buckets true false null fetch tablesample current_date current_time current_timestamp localtime
    localtimestamp`.replace(/\s+/g, " "),
  types: `${PostgreSQL.spec.types} tinyint hugeint utinyint usmallint uinteger ubigint datetime`,
  identifierQuotes: '"`',
  doubleDollarQuotedStrings: true,
});
