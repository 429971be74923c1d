/** What a pipeline is described by, and what it reports. docs/pipelines.md explains each option. */

import type { RequestOptions } from "../options.js";
import type { Records } from "../records.js";
import type { Source } from "../sources.js";
import type { Row } from "../values.js";

/** SQL types for some fields, by name. */
type Types = Readonly<Record<string, string>>;

/** Bytes are cut into lines. A string is a line, except from a stream of text. An object is a row. */
export type PipelineSource =
  Source | Records | Iterable<string | object> | AsyncIterable<string | object> | ReadableStream;

export interface InputOptions {
  name?: string;
  /** By default, bytes and strings are lines. */
  format?: "lines" | "jsonl" | "csv" | "objects";
  types?: Types;
  /** For CSV. By default it is found from the first line. */
  delimiter?: string;
  /** For CSV that has no header. */
  names?: readonly string[];
}

export interface SourceInput extends InputOptions, RequestOptions {
  source: PipelineSource;
  encoding?: string;
}

export interface PathInput extends InputOptions {
  path: string | URL;
  encoding?: string;
  /** Goes on reading as the file grows, is rotated or is truncated. */
  follow?: boolean;
  /** Where a followed file starts if no position is stored for it. */
  from?: "start" | "end";
  pollMs?: number;
}

export interface ConnectedInput extends InputOptions {
  reconnect?: boolean;
  /** How much may wait in the page while the pipeline is stalled. */
  bufferBytes?: number;
}

export interface WebSocketInput extends ConnectedInput {
  websocket: string | URL;
  protocols?: string | string[];
  /** Called on each connection, for example to subscribe. */
  onOpen?(socket: WebSocket): void;
  /** The class to use where the host has none. */
  WebSocket?: new (
    url: string,
    protocols?: string | string[],
  ) => unknown;
}

export interface EventsInput extends ConnectedInput, RequestOptions {
  events: string | URL;
  /** The types of event to read. By default, `message`. */
  event?: string | readonly string[];
}

export type PipelineInput = PipelineSource | SourceInput | PathInput | WebSocketInput | EventsInput;

export interface StationOptions {
  name?: string;
  /** How many batches it may work on at once. */
  workers?: number;
}

export interface MultilineOptions {
  pattern: string;
  what?: "previous" | "next";
  negate?: boolean;
  maxLines?: number;
  timeoutMs?: number;
}

export interface GrokOptions {
  pattern: string | readonly string[];
  field?: string;
  definitions?: Readonly<Record<string, string>>;
}

export interface DateOptions {
  field: string;
  formats?: string | readonly string[];
  target?: string;
  timezone?: string;
}

export interface JsonOptions {
  field?: string;
  types?: Types;
}

export interface KeyValueOptions extends JsonOptions {
  separator?: string;
  assign?: string;
}

export type ShedPolicy = "newest" | "oldest" | "sample";
export type BatchFunction = (rows: Row[]) => readonly object[] | Promise<readonly object[]>;
export type BatchCallback = (rows: Row[]) => unknown;

export type PipelineFilter =
  | BatchFunction
  | (StationOptions &
      (
        | { multiline: MultilineOptions }
        | { grok: string | readonly string[] | GrokOptions }
        | { date: DateOptions }
        | { json: true | string | JsonOptions }
        | { kv: true | string | KeyValueOptions }
        | { where: string }
        | { select: string }
        | { shed: ShedPolicy }
        | { function: BatchFunction }
      ));

export interface TableOutput extends StationOptions {
  /** A table or a stream. */
  table: string;
  onConflict?: "replace" | "ignore" | "error";
  /** Whether new fields add columns. By default they do only in a table that the pipeline creates. */
  evolve?: boolean;
}

export type PipelineOutput =
  | TableOutput
  | BatchCallback
  | WritableStream<Row[]>
  | (StationOptions & ({ stream: string } | { callback: BatchCallback } | { writable: WritableStream<Row[]> }));

export interface PipelineOptions {
  name?: string;
  input: PipelineInput | readonly PipelineInput[];
  filters?: readonly PipelineFilter[];
  output: PipelineOutput | readonly PipelineOutput[];
  deadLetter?: string | { table?: string; maxRows?: number };
  ordered?: boolean;
  batchRows?: number;
  queueBytes?: number;
  flushMs?: number;
  /** Ends the pipeline at once, without draining it. */
  signal?: AbortSignal;
}

/** Counts are of rows. */
export interface StationMetrics {
  station: string;
  kind: string;
  workers: number;
  in: number;
  out: number;
  dropped: number;
  failed: number;
  /** Times that an input's connection was lost. */
  gaps: number;
  queuedRows: number;
  queuedBytes: number;
  busyMs: number;
  stalledMs: number;
}

/** How much of an input every output has had. For objects, `lines` counts those. */
export interface Committed {
  input: string;
  lines: number;
  bytes: number;
}

export interface PipelineReport {
  /** What the first output took. */
  rows: number;
  /** Rows that became dead letters, or would have if their table had had room. */
  failed: number;
  committed: Committed[];
}
