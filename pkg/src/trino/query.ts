/** One statement under Trino's client protocol: a POST, a GET of each `nextUri`, and a DELETE to cancel. */

import type { Bytes } from "../messages.js";
import { decoder } from "../wire.js";
import type { Cluster } from "./cluster.js";
import { until } from "./waiting.js";

export interface Page {
  /** As it came, since JavaScript's numbers would round its 64-bit integers. */
  body: Bytes;
  /** Negative while it is not known. */
  fraction: number;
  isLast: boolean;
}

interface QueryResults {
  id: string;
  nextUri?: string | null;
  data?: unknown[][] | null;
  stats?: { state?: string; progressPercentage?: number };
  error?: { message?: string; errorName?: string } | null;
}

/** For each of the two steps of cancelling: hearing the answer to the POST, and the DELETE. */
const CANCEL_MS = 5000;

/** Trino's errors that a local table gives too. */
const CODES = new Map<string | undefined, string>([
  ["TABLE_NOT_FOUND", "UNKNOWN_TABLE"],
  ["SCHEMA_NOT_FOUND", "UNKNOWN_TABLE"],
  ["TABLE_ALREADY_EXISTS", "ALREADY_EXISTS"],
  ["SCHEMA_ALREADY_EXISTS", "ALREADY_EXISTS"],
  ["DIVISION_BY_ZERO", "DIVISION_BY_ZERO"],
  ["NUMERIC_VALUE_OUT_OF_RANGE", "OVERFLOW"],
  ["INVALID_CAST_ARGUMENT", "CONVERSION"],
  ["SUBQUERY_MULTIPLE_ROWS", "CARDINALITY"],
  ["CONSTRAINT_VIOLATION", "CONSTRAINT"],
  ["PERMISSION_DENIED", "FORBIDDEN"],
]);

function parse(body: Bytes): QueryResults | undefined {
  try {
    const results = JSON.parse(decoder.decode(body));
    const { id, nextUri, data } = results;
    return typeof id === "string" && typeof (nextUri ?? "") === "string" && Array.isArray(data ?? [])
      ? results
      : undefined;
  } catch {
    return undefined;
  }
}

export class Query {
  readonly #cluster: Cluster;
  readonly #mayFail: boolean;
  /** Fires at once on closing, while a POST is abandoned only later. */
  readonly #closing = new AbortController();
  readonly #abandoned = new AbortController();
  /** Undefined before the first answer and after the last. */
  #nextUri: string | undefined;
  /** The one page that is fetched before it is asked for. */
  #ahead!: Promise<Page>;
  #closed: Promise<void> | undefined;

  /** With `mayFail`, a failure that Trino reports just ends the query. */
  constructor(cluster: Cluster, sql: string, mayFail: boolean) {
    this.#cluster = cluster;
    this.#mayFail = mayFail;
    this.#expect(cluster.post(sql, this.#abandoned.signal));
  }

  get isClosed(): boolean {
    return this.#closed !== undefined;
  }

  async page(): Promise<Page> {
    const page = await until(this.#closing.signal, this.#ahead);
    const { signal } = this.#abandoned;
    if (this.#nextUri) this.#expect(this.#cluster.request(this.#nextUri, { method: "GET" }, signal));
    return page;
  }

  /** For a small result without large numbers. */
  async rows(): Promise<unknown[][]> {
    for (let rows: unknown[][] = []; ; ) {
      const { body, isLast } = await this.page();
      rows = rows.concat(parse(body)?.data ?? []);
      if (isLast) return rows;
    }
  }

  /** Ends the query on the cluster, unless it has ended. Never rejects. */
  close(): Promise<void> {
    this.#closing.abort();
    this.#closed ??= this.#cancel().catch(() => {});
    return this.#closed;
  }

  async #cancel(): Promise<void> {
    if (!this.#nextUri) {
      // Only the answer to the POST says what to delete.
      const timer = setTimeout(() => this.#abandoned.abort(), CANCEL_MS);
      await this.#ahead.finally(() => clearTimeout(timer));
    }
    this.#abandoned.abort();
    if (this.#nextUri) await this.#cluster.request(this.#nextUri, { method: "DELETE" }, AbortSignal.timeout(CANCEL_MS));
  }

  #expect(answer: Promise<Bytes>): void {
    this.#ahead = answer.then((body) => this.#read(body));
    // A failure is reported when the page is asked for, which may be never.
    this.#ahead.catch(() => {});
  }

  #read(body: Bytes): Page {
    const results = parse(body);
    const nextUri = results?.nextUri ? this.#cluster.locate(results.nextUri) : undefined;
    if (!results || (results.nextUri && !nextUri)) {
      throw this.#cluster.failure("REMOTE", "sent an answer that is cut short, or is not of Trino's protocol");
    }
    const { error, stats } = results;
    if (error || (!nextUri && stats?.state === "FAILED")) {
      this.#nextUri = undefined;
      if (this.#mayFail) return { body: new TextEncoder().encode("{}"), fraction: 1, isLast: true };
      const code = CODES.get(error?.errorName) ?? "REMOTE";
      // The place is in the SQL that was sent, which the user did not write.
      const detail = [error?.message?.replace(/^line \d+:\d+: /, ""), error?.errorName && `(${error.errorName})`]
        .filter(Boolean)
        .join(" ");
      throw this.#cluster.failure(code, `failed query ${results.id}`, detail);
    }
    this.#nextUri = nextUri;
    return { body, fraction: nextUri ? (stats?.progressPercentage ?? -100) / 100 : 1, isLast: !nextUri };
  }
}
