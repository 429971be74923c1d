/** SQL that both builds of DuckDB share. */

export const MEMORY_QUERY = "SELECT sum(memory_usage_bytes)::DOUBLE FROM duckdb_memory()";

export function copyStatement(table, file) {
  return `COPY ${table} FROM '${file.replaceAll("'", "''")}' (FORMAT csv, HEADER)`;
}

export function createStatement(table, file) {
  return `CREATE TABLE ${table} AS FROM '${file.replaceAll("'", "''")}'`;
}
