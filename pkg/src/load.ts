/** Streams a source to the engine, reading ahead of its parser by a few chunks and no more. */

import type { Call, Connection } from "./connection.js";
import { BasaltError, describe, invalidArgument, messageOf } from "./errors.js";
import { checkLoadOptions, type LoadOptions } from "./options.js";
import { writeParameters } from "./parameters.js";
import { isRecords, openRecords, type Records } from "./records.js";
import { type Field, type Output, Result } from "./result.js";
import { asUtf8, type Input, openSource, type Source } from "./sources.js";
import { Flag, Request } from "./wire.js";

export interface LoadReport {
  /** How many rows were loaded. */
  rows: number;
  /** The table's columns. */
  fields: readonly Field[];
  /** How many rows were left out. A bad row fails the whole load, so this is 0. */
  rejected: number;
  /** How the file was read, if the source was one. Each of these can be set as an option. */
  dialect?: { delimiter: string; quote: string; header: boolean; skip: number };
  /** What was left out or left as text, and the option that changes it. Worth showing to whoever chose the file. */
  notes: readonly string[];
}

type Findings = NonNullable<LoadReport["dialect"]> & { notes: string };

/** Chunks sent and not yet taken by the parser: enough that it never waits for a message to go there and back. */
const WINDOW = 4;

export class Pump {
  /** The source's length, once it is open and if it knows. */
  size: number | undefined;
  readonly #stopped = new AbortController();
  #input: Input | undefined;
  #room = WINDOW;
  #wake = () => {};

  async run(connection: Connection, token: number, open: (signal: AbortSignal) => Promise<Input>): Promise<void> {
    const { signal } = this.#stopped;
    try {
      const input = await open(signal);
      this.#input = input;
      this.size = input.size;
      for (let ended = false; !ended && !signal.aborted; ) {
        const chunk = await input.read();
        ended = chunk.length === 0;
        this.#room--;
        connection.feed(token, chunk);
        if (this.#room > 0 || ended || signal.aborted) continue;
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    } catch (cause) {
      const message = `Could not read the source, so nothing was loaded: ${messageOf(cause)}`;
      connection.stop(token, cause instanceof BasaltError ? cause : new BasaltError("IO", message, { cause }));
    }
    void this.#closeInput();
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

async function openFile(source: Source, encoding: string | undefined, signal: AbortSignal): Promise<Input> {
  const decoder = encoding === undefined ? undefined : new TextDecoder(encoding, { fatal: true });
  const bytes = await openSource(source, signal);
  return decoder ? asUtf8(bytes, decoder) : bytes;
}

/** `fields` are given for a source that is not a file. */
function loadCall(session: number, table: string, options: LoadOptions, pump: Pump, fields?: string[]): Call {
  const { signal, onProgress, format: _onlyCsv, encoding: _decodedHere, types, ...others } = options;
  const settings = Object.entries({ ...others, fields, types: types && Object.entries(types).flat() });
  return {
    request: Request.load,
    signal,
    write(out) {
      out
        .f64(session)
        .u8(onProgress ? Flag.progress : 0)
        .text(table);
      writeParameters(out, settings.filter(([, value]) => value !== undefined).flat());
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
  const pump = new Pump();
  const outputs = new Promise<Output[]>((resolve, reject) => {
    const token = connection.start(loadCall(session, table, options, pump, given), { resolve, reject });
    void pump.run(connection, token, async (signal) => records ?? openFile(source as Source, options.encoding, signal));
  });
  const [loaded, findings] = (await outputs.finally(() => pump.stop())) as [Output, Output?];
  const [rows, { fields }] = [loaded.affectedRows, loaded.header];
  if (!findings) return { rows, fields, rejected: 0, notes: [] };
  const [{ notes, ...dialect }] = new Result<Findings>(findings, {}).rows as [Findings];
  return { rows, fields, rejected: 0, dialect, notes: notes ? notes.split("\n") : [] };
}
