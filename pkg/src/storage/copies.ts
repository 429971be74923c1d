/** A database as bytes: backups, and the stream of commits that keeps a replica. */

import type { Call, Connection } from "../connection.js";
import { Cursor, iterate, toByteStream } from "../cursor.js";
import { Pump } from "../load.js";
import type { Bytes } from "../messages.js";
import {
  type ChangesOptions,
  checkChangesOptions,
  checkSignalOptions,
  type RestoreOptions,
  type SignalOptions,
} from "../options.js";
import { type Output, Result } from "../result.js";
import { barrierCall, DEFAULT_IDLE_MILLISECONDS } from "../run.js";
import { openSource, type Source } from "../sources.js";
import { Request, Tag, type Writer } from "../wire.js";
import { type Key, writeKey } from "./key.js";

/** Readies a new engine, which has been given its files if it is to have any. */
export type Filling = (connection: Connection, key: Key) => Promise<unknown>;

export const recover: Filling = (connection, key) =>
  connection.request({ request: Request.mount, write: (out) => writeKey(out, key) });

function streamOf(connection: Connection, call: Call): ReadableStream<Bytes> {
  return toByteStream(iterate(new Cursor(connection, () => [call, { signal: call.signal }])));
}

async function feed(connection: Connection, call: Call, source: Source, isLive: boolean): Promise<void> {
  const pump = new Pump();
  await new Promise((resolve, reject) => {
    const token = connection.start({ ...call, bytesTaken: () => pump.makeRoom() }, { resolve, reject });
    void pump.run(connection, token, (signal) => openSource(source, signal, isLive));
  }).finally(() => pump.stop());
}

export function backup(connection: Connection, options: SignalOptions): ReadableStream<Bytes> {
  checkSignalOptions("backup", options);
  const write = (out: Writer) => out.u32(DEFAULT_IDLE_MILLISECONDS);
  return streamOf(connection, { request: Request.backup, signal: options.signal, write });
}

export function restoreFrom(source: Source, { backupKey, overwrite = false }: RestoreOptions): Filling {
  return (connection, key) => {
    const write = (out: Writer) =>
      writeKey(writeKey(out, key), backupKey === undefined ? key : backupKey).u8(+overwrite);
    return feed(connection, { request: Request.restore, write }, source, false);
  };
}

export function changes(connection: Connection, options: ChangesOptions): ReadableStream<Bytes> {
  checkChangesOptions(options);
  const { after, signal } = options;
  const write = (out: Writer) => {
    out.u32(DEFAULT_IDLE_MILLISECONDS).u8(after ? Tag.text : Tag.null);
    if (after) out.text(after);
  };
  return streamOf(connection, { request: Request.changes, signal, write });
}

export async function follow(connection: Connection, source: Source, options: SignalOptions): Promise<void> {
  checkSignalOptions("follow", options);
  await feed(connection, { request: Request.follow, signal: options.signal, isOpenEnded: true }, source, true);
}

export async function position(connection: Connection): Promise<string> {
  await connection.request(barrierCall());
  const [output] = await connection.request({ request: Request.position });
  return new Result(output as Output, {}).column(0)[0] as string;
}
