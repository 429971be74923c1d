/** Every call's options. One that is misspelt or not supported is an error, never ignored. */

import { BasaltError, describe, invalidArgument } from "./errors.js";
import type { Parameter } from "./values.js";

/** How values are given to JavaScript. Set them on the database, or for one call; `"auto"` is the default. */
export interface ValueOptions {
  /** BIGINT, UBIGINT and HUGEINT. By default a `number`, and a `bigint` beyond 2^53. */
  bigint?: "auto" | "number" | "bigint" | "string";
  /** By default `number`s if every value in the column converts back unchanged, and otherwise exact strings. */
  decimal?: "auto" | "number" | "string";
  /** By default a `Date` at midnight UTC. A number or bigint is milliseconds since 1970. */
  date?: "auto" | "number" | "bigint" | "string";
  /** By default a `Date`. A number is milliseconds since 1970, and a bigint microseconds. */
  timestamp?: "auto" | "number" | "bigint" | "string";
}

/** A passphrase, or 32 bytes. */
export type EncryptionKey = string | Uint8Array;

export interface OpenOptions extends ValueOptions {
  /** Stores the database: in Node a directory, and in a browser a name in the site's private file system. */
  path?: string | URL;
  /** Encrypts all that is stored. */
  key?: EncryptionKey;
  /** SQL scripts in order. Each is applied once, in a transaction, before `open` resolves. */
  migrations?: readonly string[];
  /** How many threads compute, where the host allows. By default one per core, started with the first heavy work. */
  threads?: number;
  /** Bytes that tables and queries may hold. By default, and at most, 80% of the 4 GiB that WebAssembly has. */
  memoryLimit?: number;
  /** `false` runs the engine on the calling thread alone, where a call costs no message. */
  worker?: boolean;
  /** Lets SQL text read and write files in Node: any, or those within some folders. */
  allowPaths?: Allowed;
  /** Lets SQL text read HTTP addresses: any, or those within some prefixes. */
  allowUrls?: Allowed;
  /** For testing Basalt itself: shrinks batches and packs to a few rows, so that small tables reach every boundary. */
  tuning?: "tiny";
}

export interface RestoreOptions extends OpenOptions {
  /** The backup's key, if it is not `key`; `null` for a backup that is not encrypted. */
  backupKey?: EncryptionKey | null;
  /** Replaces the database at `path`, if there is one, instead of failing with `ALREADY_EXISTS`. */
  overwrite?: boolean;
}

export interface SignalOptions {
  signal?: AbortSignal;
}

export interface ChangesOptions extends SignalOptions {
  /** The `position()` of the replica. Without it, the stream starts with a snapshot. */
  after?: string | null;
}

export interface Progress {
  /** From 0 to 1, once the amount of work is known. */
  fraction: number | undefined;
  /** For a load, how much of the source has been parsed. */
  bytes?: number;
}

export interface CallOptions {
  /** Cancels the call, which then fails with `CANCELLED` and has changed nothing. */
  signal?: AbortSignal;
  /** Called about every 50 ms, and at the end. */
  onProgress?(progress: Progress): void;
}

export interface QueryOptions extends ValueOptions, CallOptions {
  rowMode?: "object" | "array";
  /** Gives every value but NULL as `CAST(value AS VARCHAR)` spells it. */
  asText?: boolean;
}

export interface StreamOptions extends QueryOptions {
  /** How long the stream may go unread before it fails with `EXPIRED`. Five minutes by default. */
  idleTimeoutMs?: number;
}

export interface LiveOptions extends Omit<QueryOptions, keyof CallOptions> {
  /** Ends the subscription, as `unsubscribe` does. */
  signal?: AbortSignal;
  /** Hears why the subscription has ended: its query failed, or its callback threw. By default the console does. */
  onError?(error: unknown): void;
  /** How often a query that reads the clock is run again. Every second by default. */
  refreshMs?: number;
}

export interface TransactionOptions {
  /** Reads one snapshot and takes no lock, so it neither waits for writers nor holds them up. */
  readOnly?: boolean;
}

export type Allowed = boolean | readonly (string | URL)[];

/** For a source that is a URL. */
export interface RequestOptions {
  /** Sent with each request. */
  headers?: HeadersInit;
  /** Makes each request in place of the global `fetch`, for example to sign it. */
  fetch?(url: string, init: RequestInit): Promise<Response>;
}

export interface RegisterOptions extends RequestOptions {
  /** How much of a URL's file is kept between statements. 64 MiB by default. */
  cacheBytes?: number;
}

export interface AttachOptions extends Pick<RequestOptions, "fetch">, SignalOptions {
  type: "trino";
  /** The coordinator, or a proxy to it. On a page it may be relative. */
  url: string | URL;
  /** Trino's catalog. By default, the name that it is attached under. */
  catalog?: string;
  /** The schema of a table that is named without one, as in `lake.orders`. */
  schema?: string;
  user?: string;
  /** Sent with each request, and only to `url`. A function is called for each, so that it can renew a token. */
  headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>);
  /** How long the cluster may be silent or busy before a call fails. 30 seconds by default. */
  timeoutMs?: number;
}

export interface ExportOptions extends CallOptions, Pick<StreamOptions, "idleTimeoutMs"> {
  /** `"csv"` by default. In `"csv-spreadsheet"`, text never becomes a formula. `"json"` is one array. */
  format?: "csv" | "csv-spreadsheet" | "json" | "jsonl" | "parquet" | "arrow" | "arrow-file";
  params?: readonly Parameter[];
  /** `"gzip"` for the whole file; for Parquet, the codec of its pages. */
  compression?: string;
  /** For Parquet. */
  rowGroupSize?: number;
  /** These four are for CSV. */
  delimiter?: string;
  quote?: string;
  header?: boolean;
  nullText?: string;
}

export interface LoadOptions extends CallOptions, RequestOptions {
  /** What to do if the table exists. `"append"` by default. */
  ifExists?: "append" | "replace" | "error";
  /** What to do with a row whose key is taken: give the old row its values, leave it out, or (by default) fail. */
  onConflict?: "replace" | "ignore" | "error";
  /** By default it is recognised from the content, as gzip always is. */
  format?: "csv" | "json" | "jsonl" | "parquet" | "arrow";
  /** How many bad rows of CSV or JSON are set aside in `rejected`. One more fails the load. 0 by default. */
  maxRejected?: number;
  /** Lets the files of a pattern have different columns. */
  unionByName?: boolean;
  /** One character. By default it is found from the first lines. */
  delimiter?: string;
  /** One character, `"` by default. The empty string means that nothing is quoted. */
  quote?: string;
  /** What stands before a quote inside quotes, such as a backslash. By default the quote is doubled. */
  escape?: string;
  /** Lines that start with this character are passed over. */
  comment?: string;
  /** Fills up rows that are too short with NULLs. */
  nullPadding?: boolean;
  /** As for `strptime`, such as `"%d/%m/%y"`. Columns whose first values have this form are dates. */
  dateFormat?: string;
  timestampFormat?: string;
  /** Whether the first line names the columns. By default this is found from the first lines. */
  header?: boolean;
  /** Lines to pass over before the header or the first row. By default, title lines are found and passed over. */
  skip?: number;
  /** Loads a line of nothing but delimiters as a row of NULLs, instead of leaving it out. */
  keepBlankRows?: boolean;
  /** What stands before a number's fraction. By default it is found from the values. */
  decimalMark?: "." | ",";
  /** How to read `01/02/2024`. By default it is found from the whole column. */
  dateOrder?: "DMY" | "MDY";
  /** A label that `TextDecoder` knows. By default UTF-8, or UTF-16 if the file starts with its byte-order mark. */
  encoding?: string;
  /** The spellings of NULL. */
  nullText?: string | readonly string[];
  /** Names for the columns, in order. */
  names?: readonly string[];
  /** SQL types for some of a new table's columns, by name. The others are inferred. */
  types?: Readonly<Record<string, string>>;
}

export interface Rule {
  accepts(value: unknown): boolean;
  expected: string;
  /** The value must not appear in a message. */
  isSecret?: boolean;
}

export type Rules<Options> = Record<keyof Options, Rule>;

export function oneOf(...choices: string[]): Rule {
  const expected = choices.map((choice) => `"${choice}"`).join(" or ");
  return { accepts: (value) => choices.includes(value as string), expected };
}

function isEncoding(value: unknown): boolean {
  try {
    return typeof value === "string" && new TextDecoder(value).encoding !== "";
  } catch {
    return false;
  }
}

export function ofType(type: "string" | "boolean" | "function"): Rule {
  return { accepts: (value) => typeof value === type, expected: `a ${type}` };
}

export function wholeNumberUpTo(maximum: number): Rule {
  return {
    accepts: (value) => Number.isInteger(value) && (value as number) >= 1 && (value as number) <= maximum,
    expected: `a whole number from 1 to ${maximum}`,
  };
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const isString = ofType("string").accepts;
const ANY_FORM = oneOf("auto", "number", "bigint", "string");

const VALUE_RULES: Rules<ValueOptions> = {
  bigint: ANY_FORM,
  decimal: oneOf("auto", "number", "string"),
  date: ANY_FORM,
  timestamp: ANY_FORM,
};
const KEY_BYTES = 32;
const KEY: Rule = {
  accepts: (value) => (value instanceof Uint8Array ? value.length === KEY_BYTES : isString(value) && value !== ""),
  expected: `a passphrase that is not empty, or a Uint8Array of ${KEY_BYTES} bytes`,
  isSecret: true,
};
const KEY_OR_NULL: Rule = { ...KEY, accepts: (value) => value === null || KEY.accepts(value) };
const STRINGS: Rule = {
  accepts: (value) => Array.isArray(value) && value.every(isString),
  expected: "an array of strings",
};
const ALLOWED: Rule = {
  accepts: (value) =>
    typeof value === "boolean" ||
    (Array.isArray(value) && value.every((one) => one instanceof URL || (isString(one) && one !== ""))),
  expected: "true, or an array of prefixes",
};
const AMOUNT: Rule = {
  accepts: (value) => (Number.isSafeInteger(value) || value === Infinity) && (value as number) >= 0,
  expected: "a whole number that is not negative",
};
const REQUEST_RULES: Rules<RequestOptions> = {
  headers: { accepts: (value) => typeof value === "object" && value !== null, expected: "an object of headers" },
  fetch: ofType("function"),
};
const OPEN_RULES: Rules<OpenOptions> = {
  ...VALUE_RULES,
  path: { accepts: (value) => value instanceof URL || (isString(value) && value !== ""), expected: "a name or a path" },
  key: KEY,
  migrations: STRINGS,
  threads: wholeNumberUpTo(64),
  memoryLimit: { accepts: (value) => typeof value === "number" && value >= 1, expected: "a positive number of bytes" },
  worker: ofType("boolean"),
  allowPaths: ALLOWED,
  allowUrls: ALLOWED,
  tuning: oneOf("tiny"),
};
const CALL_RULES: Rules<CallOptions> = {
  signal: { accepts: (value) => isObject(value) && "aborted" in value, expected: "an AbortSignal" },
  onProgress: ofType("function"),
};
const QUERY_RULES: Rules<QueryOptions> = {
  ...VALUE_RULES,
  ...CALL_RULES,
  rowMode: oneOf("object", "array"),
  asText: ofType("boolean"),
};
// The longest delay that a timer takes.
const STREAM_RULES: Rules<StreamOptions> = { ...QUERY_RULES, idleTimeoutMs: wholeNumberUpTo(2 ** 31 - 1) };
const { onProgress: _, ...RESULT_RULES } = QUERY_RULES;
const LIVE_RULES: Rules<LiveOptions> = {
  ...RESULT_RULES,
  onError: ofType("function"),
  refreshMs: STREAM_RULES.idleTimeoutMs,
};
export const LOAD_RULES: Rules<LoadOptions> = {
  ...CALL_RULES,
  ifExists: oneOf("append", "replace", "error"),
  onConflict: oneOf("replace", "ignore", "error"),
  ...REQUEST_RULES,
  format: oneOf("csv", "json", "jsonl", "parquet", "arrow"),
  maxRejected: AMOUNT,
  unionByName: ofType("boolean"),
  delimiter: ofType("string"),
  quote: ofType("string"),
  header: ofType("boolean"),
  skip: { accepts: (value) => Number.isSafeInteger(value) && (value as number) >= 0, expected: "a number of lines" },
  keepBlankRows: ofType("boolean"),
  decimalMark: oneOf(".", ","),
  dateOrder: oneOf("DMY", "MDY"),
  encoding: { accepts: isEncoding, expected: 'the name of an encoding, such as "windows-1252"' },
  nullText: { accepts: (value) => isString(value) || STRINGS.accepts(value), expected: "a string or an array of them" },
  escape: ofType("string"),
  comment: ofType("string"),
  nullPadding: ofType("boolean"),
  dateFormat: ofType("string"),
  timestampFormat: ofType("string"),
  names: STRINGS,
  types: {
    accepts: (value) => isObject(value) && Object.values(value).every(isString),
    expected: 'an object such as { zip: "VARCHAR" }',
  },
};

export function check(call: string, options: unknown, rules: Record<string, Rule>): void {
  if (!isObject(options)) throw invalidArgument(`The options of ${call} must be an object, not ${describe(options)}.`);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) {
      const supported = Object.keys(rules).join(", ");
      throw new BasaltError(
        "UNSUPPORTED",
        `The option "${name}" is not supported by ${call}, which takes: ${supported}.`,
      );
    }
    if (!rule.accepts(value)) {
      const given = rule.isSecret ? "" : `, not ${describe(value)}`;
      throw invalidArgument(`The option "${name}" must be ${rule.expected}${given}.`);
    }
  }
}

export function checkRestoreOptions(options: RestoreOptions): void {
  checkOpenOptions(options, "Database.restore", { backupKey: KEY_OR_NULL, overwrite: ofType("boolean") });
}

export function checkChangesOptions(options: ChangesOptions): void {
  const after = { accepts: (value: unknown) => value === null || isString(value), expected: "a replica's position()" };
  check("changes", options, { after, signal: CALL_RULES.signal } satisfies Rules<ChangesOptions>);
}

export function checkSignalOptions(call: string, options: SignalOptions): void {
  check(call, options, { signal: CALL_RULES.signal });
}

export function checkKey(key: unknown): void {
  if (!KEY_OR_NULL.accepts(key)) throw invalidArgument(`The key must be ${KEY.expected}; or null, for no encryption.`);
}

export function checkOpenOptions(options: OpenOptions, call = "Database.open", moreRules = {}): void {
  check(call, options, { ...OPEN_RULES, ...moreRules });
  if (options.worker === false && (options.threads ?? 1) > 1) {
    throw invalidArgument("With worker: false there is one thread. Leave out one of the two options.");
  }
}

export function checkTransactionOptions(options: TransactionOptions): void {
  check("transaction", options, { readOnly: ofType("boolean") } satisfies Rules<TransactionOptions>);
}

export function checkRegisterOptions(options: RegisterOptions, isUrl: boolean): void {
  check("register", options, { ...REQUEST_RULES, cacheBytes: AMOUNT } satisfies Rules<RegisterOptions>);
  if (!isUrl && (options.headers || options.fetch)) throw invalidArgument("headers and fetch apply only to a URL.");
}

export function checkAttachOptions(options: AttachOptions): void {
  const isHeaders = (value: unknown) => typeof value === "function" || REQUEST_RULES.headers.accepts(value);
  if (!isObject(options) || !options.type || !options.url) {
    throw invalidArgument('attach takes a name, and then options such as { type: "trino", url, catalog }.');
  }
  check("attach", options, {
    type: oneOf("trino"),
    url: { accepts: (value) => value instanceof URL || isString(value), expected: "a URL", isSecret: true },
    catalog: ofType("string"),
    schema: ofType("string"),
    user: ofType("string"),
    headers: { accepts: isHeaders, expected: "an object of headers, or a function that gives one", isSecret: true },
    fetch: REQUEST_RULES.fetch,
    timeoutMs: STREAM_RULES.idleTimeoutMs,
    signal: CALL_RULES.signal,
  } satisfies Rules<AttachOptions>);
}

export function checkExportOptions(options: ExportOptions): void {
  const { delimiter, quote, header, nullText } = LOAD_RULES;
  check("export", options, {
    ...CALL_RULES,
    idleTimeoutMs: STREAM_RULES.idleTimeoutMs,
    format: oneOf("csv", "csv-spreadsheet", "json", "jsonl", "parquet", "arrow", "arrow-file"),
    params: { accepts: Array.isArray, expected: "an array" },
    compression: ofType("string"),
    rowGroupSize: wholeNumberUpTo(2 ** 31 - 1),
    ...{ delimiter, quote, header, nullText },
  } satisfies Rules<ExportOptions>);
}

export function checkLoadOptions(options: LoadOptions, isFile: boolean): void {
  const { ifExists, onConflict, types } = LOAD_RULES;
  if (isFile) check("load", options, LOAD_RULES);
  else check("a load of objects or columns", options, { ...CALL_RULES, ifExists, onConflict, types });
}

function withDefaults<Options extends ValueOptions>(options: Options, defaults: ValueOptions): Options {
  const { bigint = defaults.bigint, decimal = defaults.decimal } = options;
  const { date = defaults.date, timestamp = defaults.timestamp } = options;
  return { ...options, bigint, decimal, date, timestamp };
}

export function resolveQueryOptions(options: QueryOptions | undefined, defaults: ValueOptions): QueryOptions {
  if (options === undefined) return defaults;
  check("a query", options, QUERY_RULES);
  return withDefaults(options, defaults);
}

export function resolveStreamOptions(options: StreamOptions | undefined, defaults: ValueOptions): StreamOptions {
  if (options === undefined) return defaults;
  check("stream", options, STREAM_RULES);
  return withDefaults(options, defaults);
}

export function resolveLiveOptions(options: LiveOptions | undefined, defaults: ValueOptions): LiveOptions {
  if (options === undefined) return defaults;
  check("live", options, LIVE_RULES);
  return withDefaults(options, defaults);
}
