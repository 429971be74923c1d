/** Streams a source to the engine, reading ahead of its parser by a few chunks and no more. */

import type { Call, Connection } from "./connection.js";
import { asFailure, describe, invalidArgument } from "./errors.js";
import { Files, localOpener } from "./files/files.js";
import { obstacleToThreads } from "./host.js";
import type { Bytes } from "./messages.js";
import { node } from "./node.js";
import { checkLoadOptions, type LoadOptions } from "./options.js";
import { writeOptions } from "./parameters.js";
import { isRecords, openRecords, type Records } from "./records.js";
import { type Field, type Output, Result } from "./result.js";
import { CHUNK_BYTES, type Input, locate, openSource, type Source } from "./sources.js";
import { Flag, Request } from "./wire.js";

export interface LoadReport {
  /** How many rows were loaded. */
  rows: number;
  /** The table's columns. */
  fields: readonly Field[];
  /** The bad rows that were set aside, as many as `maxRejected` allows. */
  rejected: readonly RejectedRow[];
  /** How the file was read, if it was CSV. Each of these can be set as an option. */
  dialect?: { delimiter: string; quote: string; header: boolean; skip: number };
  /** What was left out or left as text, and the option that changes it. Worth showing to whoever chose the file. */
  notes: readonly string[];
}

export interface RejectedRow {
  /** Where the row starts, counted from 1. */
  line: number;
  /** The column whose value is at fault, if one is. */
  column: string | null;
  /** The row as the file has it. */
  text: string;
  message: string;
}

/** Chunks sent and not yet taken by the parser: enough that it never waits for a message to go there and back. */
const WINDOW = 4;

/** Fresh memory costs about as much as decoding Arrow does, so a load lends the engine these shared buffers in turn. */
let spareBuffers: Bytes[] = [];

export class Pump {
  /** The source's length, once it is open and if it knows. */
  size: number | undefined;
  readonly #stopped = new AbortController();
  #input: Input | undefined;
  #room = WINDOW;
  #wake = () => {};

  async run(connection: Connection, token: number, open: (signal: AbortSignal) => Promise<Input>): Promise<void> {
    const { signal } = this.#stopped;
    const buffers = spareBuffers.splice(0);
    let sent = 0;
    const lend = () =>
      (buffers[sent % WINDOW] ??= new Uint8Array(new SharedArrayBuffer(CHUNK_BYTES)) as Uint8Array as Bytes);
    const room = obstacleToThreads() ? undefined : lend;
    try {
      const input = await open(signal);
      this.#input = input;
      this.size = input.size;
      for (let ended = false; !ended && !signal.aborted; ) {
        const chunk = await input.read(room);
        sent++;
        ended = chunk.length === 0;
        this.#room--;
        connection.feed(token, chunk);
        if (this.#room > 0 || ended || signal.aborted) continue;
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    } catch (cause) {
      connection.stop(token, asFailure("Could not read the source, so nothing was loaded", cause));
    }
    void this.#closeInput();
    // Until the call has ended, the engine may not have copied the last chunks.
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
    spareBuffers = buffers;
  }

  makeRoom(): void {
    this.#room++;
    this.#wake();
  }

  /** Also ends a read that is waiting on a silent stream. */
  stop(): void {
    this.#stopped.abort();
    this.#wake();
    void this.#closeInput();
  }

  async #closeInput(): Promise<void> {
    const input = this.#input;
    this.#input = undefined;
    // The load's outcome is settled by now, and a source that fails to close does not change it.
    await input?.close?.()?.catch(() => {});
  }
}

/**
 * The name under which the engine asks for the source's bytes, and what answers. That is for a pattern, and for a
 * format whose index is at its end. Anything else is quicker to push.
 */
async function byName(source: Source): Promise<{ name: string; files: Files } | undefined> {
  const files = new Files({ allowPaths: true });
  if (typeof source === "string") {
    const stats = await node?.fs.stat(source).catch(() => undefined);
    if (!stats?.isFile()) return stats ? undefined : { name: source, files };
  }
  const file = await localOpener(source)?.();
  if (!file || !/^(PAR1|ARROW1)/.test(String.fromCharCode(...(await file.read(0, Math.min(6, file.size))))))
    return undefined;
  files.add("", async () => file);
  return { name: "", files };
}

/** `input` has the `fields` of a source that is not a file, or the `name` of one that is not pushed. */
function loadCall(
  session: number,
  table: string,
  options: LoadOptions,
  pump: Pump,
  input: { fields?: string[]; name?: string },
): Call {
  const { signal, onProgress, headers: _headers, fetch: _fetch, types, ...others } = options;
  const { fields } = input;
  return {
    request: Request.load,
    signal,
    write(out) {
      out
        .f64(session)
        .u8(onProgress ? Flag.progress : 0)
        .text(table);
      writeOptions(out, { ...others, ...input, types: types && Object.entries(types).flat() });
    },
    bytesTaken: () => pump.makeRoom(),
    progress(done, engineTotal) {
      const total = engineTotal || pump.size;
      onProgress?.({ bytes: fields ? undefined : done, fraction: total ? Math.min(1, done / total) : undefined });
    },
  };
}

export async function load(
  connection: Connection,
  session: number,
  table: string,
  source: Source | Records,
  options: LoadOptions = {},
): Promise<LoadReport> {
  if (typeof table !== "string" || table === "") {
    throw invalidArgument(`load takes the table's name first, not ${describe(table)}.`);
  }
  checkLoadOptions(options, !isRecords(source));
  const [given, records] = isRecords(source) ? openRecords(source, options.types) : [];
  const file = records ? undefined : locate(source as Source);
  // A source that cannot be read fails again when it is pushed, and is reported there.
  const named = file && localOpener(file) && (await byName(file).catch(() => undefined));
  const pump = new Pump();
  const outputs = new Promise<Output[]>((resolve, reject) => {
    const call = loadCall(session, table, options, pump, { fields: given, name: named ? named.name : undefined });
    const token = connection.start({ ...call, files: named ? named.files : undefined }, { resolve, reject });
    if (!named)
      void pump.run(connection, token, async (signal) => records ?? openSource(file as Source, signal, false, options));
  });
  const [loaded, notes, rejected, dialect] = (await outputs.finally(() => pump.stop())) as [
    Output,
    Output,
    Output,
    Output?,
  ];
  return {
    rows: loaded.affectedRows,
    fields: loaded.header.fields,
    rejected: new Result<RejectedRow>(rejected, {}).rows,
    ...(dialect && { dialect: new Result<LoadReport["dialect"]>(dialect, {}).rows[0] }),
    notes: new Result<{ note: string }>(notes, {}).rows.map(({ note }) => note),
  };
}
