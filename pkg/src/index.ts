/// <reference lib="esnext.disposable" preserve="true" />

export { type AssetUrls, setAssetUrls } from "./assets.js";
export type { Column } from "./columns.js";
export { Database, type Status } from "./database.js";
export { BasaltError } from "./errors.js";
export { type Changes, type LiveCallback, LiveResult, type Subscription } from "./live.js";
export type { LoadReport, RejectedRow } from "./load.js";
export type {
  AttachOptions,
  ChangesOptions,
  EncryptionKey,
  ExportOptions,
  LiveOptions,
  LoadOptions,
  OpenOptions,
  Progress,
  QueryOptions,
  RegisterOptions,
  RestoreOptions,
  SignalOptions,
  StreamOptions,
  TransactionOptions,
  ValueOptions,
} from "./options.js";
export type { Pipeline } from "./pipeline/run.js";
export type * from "./pipeline/types.js";
export { PreciseDate } from "./precise-date.js";
export type { PreparedStatement } from "./prepared.js";
export type { Records } from "./records.js";
export { type Field, Result } from "./result.js";
export type { Session } from "./session.js";
export type { Source } from "./sources.js";
export { Fragment, sql } from "./sql.js";
export type { Statement } from "./statements.js";
export type { RowSubscription } from "./subscription.js";
export { isNumericType } from "./type-names.js";
export type { Interval, Parameter, Row, Value } from "./values.js";
export type { Info } from "./workers.js";
