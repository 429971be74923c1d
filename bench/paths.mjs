import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("..", import.meta.url));
/** Generated data, reference answers and results. It lies in the repository so that the page's server reaches it. */
export const WORK_DIRECTORY = join(REPOSITORY, "target/bench");
export const PACKAGE_DIRECTORY = join(REPOSITORY, "pkg/dist");
export const DUCKDB_WASM_DIRECTORY = join(REPOSITORY, "bench/node_modules/@duckdb/duckdb-wasm/dist");
