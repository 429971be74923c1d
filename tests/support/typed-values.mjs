/** Each SQL type with values at its edges, for tests of the formats that state their types. */

export const TYPED_VALUES = [
  ["BOOLEAN", "true", "false"],
  ["TINYINT", "-128", "127"],
  ["SMALLINT", "-32768", "32767"],
  ["INTEGER", "-2147483648", "2147483647"],
  ["BIGINT", "-9223372036854775808", "9223372036854775807"],
  ["BIGINT", "-5000000000", "7"],
  ["UTINYINT", "0", "255"],
  ["USMALLINT", "0", "65535"],
  ["UINTEGER", "0", "4294967295"],
  ["UBIGINT", "1", "18446744073709551615"],
  ["HUGEINT", "-99999999999999999999999999999999999999", "3"],
  ["FLOAT", "0.1", "'nan'"],
  ["DOUBLE", "-1e308", "'inf'"],
  ["DECIMAL(4,2)", "7.05", "-0.5"],
  ["DECIMAL(18,3)", "-999999999999999.999", "0.001"],
  ["DECIMAL(38,10)", "'-1234567890123456789012345678.0123456789'", "1"],
  ["VARCHAR", "''", "'Zürich 東京 🙂'"],
  ["BLOB", "'\\x00\\xFF'", "''"],
  ["DATE", "'1969-12-31'", "'9999-12-31'"],
  ["TIME", "'00:00:00'", "'23:59:59.999999'"],
  ["TIMESTAMP", "'1600-02-29 01:02:03.000004'", "'2024-02-29 12:00:00'"],
  ["TIMESTAMPTZ", "'1969-12-31 23:59:59.999999Z'", "'2024-02-29 12:00:00+02'"],
  ["TIMESTAMP_NS", "'1969-12-31 23:59:59.999999999'", "'2024-02-29 12:00:00.123456789'"],
  ["INTERVAL", "'3 days'", "'14 months 2 seconds'"],
  ["UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'00000000-0000-0000-0000-000000000001'"],
  ["JSON", `'{"a": [1, 2]}'`, "'null'"],
  ["INTEGER[]", "[1, NULL, 3]", "[]"],
  ["VARCHAR[][]", "[['a', NULL], [], NULL]", "[NULL]"],
  ['STRUCT(a INTEGER, "b, ""c"")" VARCHAR[])', `{'a': 1, 'b, "c")': ['x']}`, `{'a': NULL, 'b, "c")': NULL}`],
  ["STRUCT(due DATE, n DECIMAL(4,2))[]", "[{'due': '2024-01-01', 'n': 1.5}, NULL]", "[]"],
];

/** A query with a column `c0`, `c1`, … for each type. Its rows go round the two values and NULL. */
export function typedRows(rows) {
  const columns = TYPED_VALUES.map(([type, first, second], index) => {
    return `CASE i % 3 WHEN 0 THEN CAST(${first} AS ${type}) WHEN 1 THEN CAST(${second} AS ${type}) END AS c${index}`;
  });
  return `SELECT ${columns.join(", ")} FROM range(${rows}) r(i)`;
}

/** A query's types, and its values as SQL spells them. */
export async function asText(db, sql) {
  const { fields, rows } = await db.query(sql, [], { asText: true, rowMode: "array" });
  return { fields, rows };
}
