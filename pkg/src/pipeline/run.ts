/** A running pipeline. The stations are in the engine, which src/engine/src/dispatch/pipeline.rs speaks for. */

import type { Connection } from "../connection.js";
import { BasaltError, closed, describe, invalidArgument, messageOf } from "../errors.js";
import type { Bytes } from "../messages.js";
import { writeParameter } from "../parameters.js";
import type { Output } from "../result.js";
import type { Row } from "../values.js";
import { Part, type Reader, Request, Writer } from "../wire.js";
import { openEvents, openWebSocket } from "./connected.js";
import { openFollowed } from "./follow.js";
import { type Header, Inlet, type Position } from "./inlet.js";
import { ObjectLines, toObjects } from "./objects.js";
import { type AnyInput, defined, forEngine, readSetup, type Setup, type Step } from "./setup.js";
import { type Opener, openPausable } from "./sources.js";
import type { Committed, PipelineOptions, PipelineReport, ShedPolicy, StationMetrics } from "./types.js";

export interface Pipeline {
  /** Resolves when the inputs have ended and all is committed. A rejection has `committed` too. */
  readonly done: Promise<PipelineReport>;
  /** Resolves once the options have been accepted and the tables whose columns are known exist. */
  readonly ready: Promise<void>;
  /** Each station's figures, as of a moment ago. After `done` they are final. */
  metrics(): StationMetrics[];
  /** Stops reading, and lets what has been read drain. Gives `done`. */
  stop(): Promise<PipelineReport>;
}

const FIGURES = [
  "workers",
  "in",
  "out",
  "dropped",
  "failed",
  "gaps",
  "queuedRows",
  "queuedBytes",
  "busyMs",
  "stalledMs",
];
/** How long closing a database waits for a pipeline to drain. */
const CLOSING_MILLISECONDS = 2000;

function open(input: AnyInput): Opener {
  if (input.websocket) return openWebSocket(input);
  if (input.events) return openEvents(input);
  return input.follow ? openFollowed(input) : openPausable(input);
}

function readPosition(reader: Reader): Position {
  return { file: reader.text(), bytes: reader.f64(), lines: reader.f64() };
}

class Run {
  readonly #connection: Connection;
  readonly #stopped = new AbortController();
  readonly #writers = new Map<string, WritableStreamDefaultWriter>();
  /** On the calling thread, the engine answers while it is being sent something. */
  readonly #unsent: Bytes[] = [];
  #setup: Setup = { inputs: [], steps: [], settings: { queueBytes: 0 } };
  #openers: Opener[] = [];
  #inlets: Inlet[] = [];
  #readers: Promise<void>[] = [];
  #token = 0;
  #committed: Committed[] = [];
  /** The first failure of an input or a function. What came before it drains. */
  #failure: BasaltError | undefined;
  metrics: StationMetrics[] = [];
  #onStart = () => {};
  readonly started = new Promise<void>((resolve) => {
    this.#onStart = resolve;
  });

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async run(options: PipelineOptions): Promise<PipelineReport> {
    const setup = readSetup(options, this.#connection.transport.info.threads);
    [this.#setup, this.#openers] = [setup, setup.inputs.map(open)];
    const description = forEngine(
      setup,
      this.#openers.map(({ facts }) => defined(facts)),
    );
    const write = (out: Writer) => void writeParameter(out, description);
    try {
      await new Promise((resolve, reject) => {
        const call = { request: Request.pipeline, write, signal: options.signal, part: this.#readPart };
        this.#token = this.#connection.start(call, { resolve, reject });
      });
      if (this.#failure) throw this.#failure;
      await Promise.all(Array.from(this.#writers.values(), (writer) => writer.close()));
    } catch (error) {
      const failure = this.#withProgress(this.#failure ?? error);
      for (const writer of this.#writers.values()) void writer.abort(failure).catch(() => {});
      throw failure;
    } finally {
      this.#stopped.abort();
      for (const inlet of this.#inlets) inlet.end(false);
      await Promise.all(this.#readers);
    }
    const first = setup.steps.find(({ kind }) => ["table", "callback", "writable"].includes(kind));
    const rows = this.metrics.find(({ station }) => station === first?.name)?.out ?? 0;
    return { rows, failed: this.metrics.at(-1)?.in ?? 0, committed: this.#committed };
  }

  /** What a source has handed over by now is still taken: it may be a few promises away. */
  async stop(failure?: BasaltError): Promise<void> {
    this.#failure ??= failure;
    await this.started;
    setTimeout(() => this.#stopReading());
  }

  #stopReading(failure?: BasaltError): void {
    this.#failure ??= failure;
    this.#stopped.abort();
    for (const [index, inlet] of this.#inlets.entries()) if (!this.#openers[index]?.drains) inlet.end(false);
  }

  #withProgress(cause: unknown): BasaltError {
    const error =
      cause instanceof BasaltError ? cause : new BasaltError("IO", `An output failed: ${messageOf(cause)}`, { cause });
    if (this.#inlets.length === 0) return error;
    const reached = this.#committed.map(({ input, lines, bytes }) => `${lines} lines (${bytes} bytes) of "${input}"`);
    const message = `${error.message.replace(/\.$/, "")}. Committed: ${reached.join(", ")}.`;
    return new BasaltError(error.code, message, { cause: error.cause, committed: this.#committed });
  }

  readonly #readPart = (part: number, reader: Reader, outputs: Output[]): void => {
    const { inputs } = this.#setup;
    if (part === Part.pipelineStart) this.#start(inputs.map(() => readPosition(reader)));
    else if (part === Part.pipelineCall) {
      void this.#call(reader.text(), reader.f64(), outputs.pop() as Output, reader.u8() === 1);
    } else {
      const reports = inputs.map(({ name }) => ({ input: name, credit: reader.u32(), ...readPosition(reader) }));
      this.#committed = reports.map(({ input, lines, bytes }) => ({ input, lines, bytes }));
      const readStation = () => ({
        station: reader.text(),
        kind: reader.text(),
        ...Object.fromEntries(FIGURES.map((name) => [name, reader.f64()])),
      });
      this.metrics = Array.from({ length: reader.u32() }, readStation) as StationMetrics[];
      for (const [index, { credit }] of reports.entries()) this.#inlets[index]?.credit(credit);
    }
  };

  #start(positions: Position[]): void {
    const { inputs, steps, settings } = this.#setup;
    const policy = steps.find(({ kind }) => kind === "shed")?.policy as ShedPolicy | undefined;
    this.#committed = inputs.map(({ name }) => ({ input: name, lines: 0, bytes: 0 }));
    this.#inlets = inputs.map(
      (_, input) => new Inlet((header, bytes) => this.#send({ ...header, input }, bytes), settings.queueBytes, policy),
    );
    const readers = positions.map((position, index) => this.#read(index, position));
    // Another source may be silent for ever, and its iterator cannot be interrupted.
    this.#readers = readers.filter((_, index) => this.#openers[index]?.drains);
    try {
      for (const { name, writable } of steps) if (writable) this.#writers.set(name, writable.getWriter());
    } catch (cause) {
      this.#stopReading(invalidArgument(`An output cannot be written to: ${messageOf(cause)}`));
    }
    this.#onStart();
  }

  async #read(index: number, position: Position): Promise<void> {
    const [inlet, opener, { signal }] = [this.#inlets[index] as Inlet, this.#openers[index] as Opener, this.#stopped];
    try {
      // A user's source does not run inside the receive loop.
      await undefined;
      inlet.end((!signal.aborted || opener.drains === true) && (await opener.read(inlet, signal, position)));
    } catch (cause) {
      if (inlet.hasEnded) return;
      const message = `Could not read "${this.#setup.inputs[index]?.name}": ${messageOf(cause)}`;
      const error = cause instanceof BasaltError ? cause : new BasaltError("IO", message, { cause });
      inlet.end(false);
      this.#stopReading(error);
      // After an overflow, the outputs may never move again.
      if (error.code === "LIMIT_EXCEEDED") this.#connection.stop(this.#token, error);
    }
  }

  async #call(station: string, number: number, batch: Output, hasOpenNames: boolean): Promise<void> {
    const step = this.#setup.steps.find(({ name }) => name === station) as Step;
    const objects = new ObjectLines();
    try {
      await undefined;
      const [rows, { call }] = [toObjects(batch, hasOpenNames), step];
      const answer = await (call ? call(rows) : this.#writers.get(station)?.write(rows));
      if (step.kind === "function") {
        if (!Array.isArray(answer)) throw invalidArgument(`it must return an array of rows, not ${describe(answer)}`);
        for (const row of answer) if (!objects.add(row)[1]) objects.forgetMixedTypes(row as Row);
      }
    } catch (cause) {
      this.#send({ kind: "failure", station, number }, new Uint8Array());
      const code = cause instanceof BasaltError ? cause.code : "IO";
      return this.#stopReading(
        new BasaltError(code, `The pipeline's station "${station}" failed: ${messageOf(cause)}`, { cause }),
      );
    }
    this.#send({ kind: "answer", station, number, types: objects.types }, new TextEncoder().encode(objects.text));
  }

  #send(header: Header, bytes: Bytes): void {
    const out = new Writer();
    writeParameter(out, defined(header));
    if (this.#unsent.push(out.take(), bytes) > 2) return;
    for (; this.#unsent.length > 0; this.#unsent.shift()) this.#connection.feed(this.#token, this.#unsent[0] as Bytes);
  }
}

/** The pipelines of one database. */
export class Pipelines {
  readonly #running = new Map<Run, Promise<unknown>>();

  start(connection: Connection, options: PipelineOptions): Pipeline {
    const run = new Run(connection);
    const ended = run.run(options);
    const done = ended.finally(() => this.#running.delete(run));
    this.#running.set(run, done);
    let ready: Promise<void> | undefined;
    return {
      done,
      get ready() {
        // Derived from `ended`, so that a later failure still shows as an unhandled rejection of `done`.
        ready ??= Promise.race([run.started, ended.then(() => {})]).catch((error) => {
          done.catch(() => {});
          throw error;
        });
        return ready;
      },
      metrics: () => run.metrics.map((station) => ({ ...station })),
      stop() {
        void run.stop();
        return done;
      },
    };
  }

  /** Lets them commit what they have read, and then fail with `CLOSED`. */
  async close(): Promise<void> {
    if (this.#running.size === 0) return;
    for (const run of this.#running.keys()) void run.stop(closed());
    let timer: ReturnType<typeof setTimeout> | undefined;
    const patience = new Promise((resolve) => {
      timer = setTimeout(resolve, CLOSING_MILLISECONDS);
    });
    await Promise.race([Promise.allSettled(this.#running.values()), patience]);
    clearTimeout(timer);
  }
}
