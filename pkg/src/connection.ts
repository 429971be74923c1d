/**
 * The one connection to the worker, shared by any number of callers.
 *
 * Each call has a token, and the engine ends every token with exactly one final frame, even a cancelled one. The
 * receive loop alone removes waiters, when that frame comes, so nothing that a caller does or forgets can leak one.
 */

import { Attachments, RemoteErrands } from "./attachments.js";
import { BasaltError, cancelled, closed, invalidArgument, locate } from "./errors.js";
import { Errands } from "./files/errands.js";
import { Files } from "./files/files.js";
import type { Bytes } from "./messages.js";
import type { OpenOptions } from "./options.js";
import { Output } from "./result.js";
import { barrierCall } from "./run.js";
import { SignalWatcher } from "./signals.js";
import type { Cluster } from "./trino/cluster.js";
import { Part, Reader, Request, Writer } from "./wire.js";
import type { Listener, Transport } from "./workers.js";

export interface Call {
  request: number;
  /** Writes what follows the request's kind. */
  write?(out: Writer): void;
  /** The text that an error's position refers to. */
  sql?: string;
  signal?: AbortSignal;
  /** If this throws, the call is cancelled and fails with what it threw. */
  progress?(done: number, total: number): void;
  /** The engine has sent a page of a cursor, and waits for `more`. */
  paused?(output: Output): void;
  /** The engine has taken one chunk of a load's input. */
  bytesTaken?(): void;
  /** Reads the whole of a part that is this kind of call's own. `outputs` are those that have come so far. */
  part?(part: number, reader: Reader, outputs: Output[]): void;
  /** The files that the call can reach, if not those of the database. */
  files?: Files;
  /** The cluster of `db.attach`, whose address and credentials must stay out of SQL text. */
  cluster?: Cluster;
  /** The transaction that the call runs in, or 0. */
  session?: number;
  /** Marks a standing call, which is sent again to each new engine after this has run. If this throws, it fails. */
  restart?(): void;
  /** The call leaves something in the engine under its token, so it is sent to each new one until it is released. */
  lasts?: boolean;
  /** It goes on for as long as its caller likes, so an engine that is closing does not wait for it. */
  isOpenEnded?: boolean;
  /** It is part of closing, and so is made although other calls are refused. */
  isLast?: boolean;
}

export interface Outcome {
  /** One output for each statement. */
  resolve(outputs: Output[]): void;
  reject(error: unknown): void;
}

export interface Waiter {
  call: Call;
  outcome: Outcome;
  outputs: Output[];
  files: Files;
  isAnswered?: boolean;
  /** Set once the call has been asked to stop. */
  stop?: { error: unknown };
  /** Set once the engine has asked for something. */
  errands?: Errands;
}

/** A writer that has held more than this is not kept. */
const KEPT_BYTES = 1 << 16;
/** With many calls made at once, the worker starts on these while the page writes the rest. */
const BUNDLE_FRAMES = 64;
const resolved = Promise.resolve();

export class Connection<T extends Transport = Transport> {
  readonly transport: T;
  files = new Files();
  readonly attachments = new Attachments();
  protected readonly pending = new Map<number, Waiter>();
  /** The tokens whose answers somebody is waiting for; a paused cursor's is not among them. */
  readonly #awaited = new Set<number>();
  readonly #signals = new SignalWatcher((token, signal) => this.stop(token, cancelled(signal)));
  /** The requests made since the last microtask. */
  #bundle = new Writer();
  #bundled = 0;
  #isWriting = false;
  protected lastToken = 0;
  #refusal: BasaltError | undefined;
  #ended = false;
  #failOpening: (error: BasaltError) => void = () => {};

  constructor(connect: (listener: Listener) => T) {
    this.transport = connect({
      answers: (view, start, end) => this.#receive(new Reader(view, start, end)),
      death: (error) => this.#end(error),
    });
  }

  async open(options: OpenOptions): Promise<void> {
    try {
      await new Promise((resolve, reject) => {
        this.#failOpening = reject;
        this.transport.open(options).then(resolve, reject);
      });
    } catch (error) {
      await this.transport.terminate();
      throw error;
    }
    this.transport.keepAlive(false);
  }

  get waiters(): number {
    return this.pending.size;
  }

  /** Sends a request, and gives its token. Throws, having sent nothing, if the call cannot be made. */
  start(call: Call, outcome: Outcome): number {
    if (this.#refusal && (this.#ended || !call.isLast)) throw this.#refusal;
    if (call.signal?.aborted) throw cancelled(call.signal);
    const token = ++this.lastToken;
    this.submit(token, call);
    this.pending.set(token, { call, outcome, outputs: [], files: call.files ?? this.files.snapshot });
    this.setAwaited(token, true);
    if (call.signal) this.#signals.add(call.signal, token);
    return token;
  }

  request(call: Call): Promise<Output[]> {
    return new Promise((resolve, reject) => this.start(call, { resolve, reject }));
  }

  protected submit(token: number, call: Call): void {
    this.post(token, call.request, call.write);
  }

  more(token: number): void {
    if (!this.pending.has(token)) return;
    this.post(token, Request.more);
    this.setAwaited(token, true);
  }

  /** Hands over a chunk of a load's input; an empty one ends it. */
  feed(token: number, bytes: Bytes): void {
    this.#send();
    if (this.pending.has(token)) this.transport.feed(token, bytes);
  }

  /** Frees a prepared statement or a transaction's session. */
  release(token: number): void {
    if (!this.#ended) this.post(token, Request.release);
  }

  /** Cancels a call. It fails with `error` once the engine has let go of it, unless its write has committed. */
  stop(token: number, error: unknown): void {
    const waiter = this.pending.get(token);
    if (!waiter || waiter.stop) return;
    waiter.stop = { error };
    this.post(token, Request.cancel);
    this.setAwaited(token, true);
  }

  /** Takes no more calls. Those already made go on. */
  refuse(error: BasaltError): void {
    this.#refusal ??= error;
  }

  /** For a step of opening. */
  async closeOnFailure(step: Promise<unknown>): Promise<void> {
    try {
      await step;
    } catch (error) {
      await this.finish(closed());
      throw error;
    }
  }

  /** Takes no more calls, waits for the earlier writes and for `others`, and then closes. */
  async finish(error: BasaltError, others?: Promise<unknown>): Promise<void> {
    const drained = this.request(barrierCall());
    this.refuse(error);
    await Promise.allSettled([drained, others]);
    await this.transport.leave?.();
    await this.close(error);
  }

  /** Ends the workers, and fails the calls that are left. */
  async close(error: BasaltError): Promise<void> {
    const terminated = this.transport.terminate();
    this.#end(error);
    await Promise.all([terminated, this.attachments.close()]);
  }

  /** Sends a frame on a token that has been given out. */
  post(token: number, request: number, write?: (out: Writer) => void): void {
    if (this.#isWriting) throw invalidArgument("A parameter's getter cannot make a call of its own.");
    this.#isWriting = true;
    try {
      this.#bundle.frame(token, request, write);
    } finally {
      this.#isWriting = false;
    }
    if (++this.#bundled === 1) void resolved.then(this.#send);
    else if (this.#bundled >= BUNDLE_FRAMES && !this.transport.isOnThisThread) this.#send();
  }

  /** Forgets the frames that have not left yet. */
  protected dropUnsent(): void {
    this.#bundled = 0;
    this.#bundle.take();
  }

  /** Reads a frame that answers no call. */
  protected notice(_reader: Reader): void {}

  readonly #send = (): void => {
    if (this.#bundled === 0 || this.#ended) return;
    this.#bundled = 0;
    const bundle = this.#bundle.take();
    if (bundle.buffer.byteLength > KEPT_BYTES) this.#bundle = new Writer();
    // A subscription that expects nothing is not under way.
    this.transport.request(bundle, this.pending.size <= 1 || this.#awaited.size === 1);
  };

  /** Whether somebody waits for the call's next answer, which then keeps a Node process from exiting. */
  setAwaited(token: number, awaited: boolean): void {
    const wasIdle = this.#awaited.size === 0;
    if (awaited) this.#awaited.add(token);
    else this.#awaited.delete(token);
    if (wasIdle !== (this.#awaited.size === 0)) this.transport.keepAlive(wasIdle);
  }

  #receive(bundle: Reader): void {
    while (bundle.hasMore) {
      const reader = bundle.frame();
      const token = reader.f64();
      const waiter = this.pending.get(token);
      if (waiter) waiter.isAnswered = true;
      else if (token === 0) this.notice(reader);
      while (waiter && reader.hasMore) this.#readPart(token, waiter, reader);
    }
  }

  #readPart(token: number, waiter: Waiter, reader: Reader): void {
    const { call, outputs } = waiter;
    const part = reader.u8();
    if (part === Part.fields) outputs.push(new Output());
    const output = outputs.at(-1) as Output;
    switch (part) {
      case Part.fields:
        output.readHeader(reader);
        break;
      case Part.batch:
        output.readBatch(reader);
        break;
      case Part.summary:
        output.readSummary(reader);
        break;
      case Part.progress:
        this.#report(token, waiter, reader.f64(), reader.f64());
        break;
      case Part.bytesTaken:
        call.bytesTaken?.();
        break;
      case Part.question:
        waiter.errands ??= new Errands(waiter.files, new RemoteErrands(this.attachments, waiter.files, call.cluster));
        waiter.errands.take(reader, this, token);
        break;
      case Part.paused:
        output.readEngine(reader);
        if (waiter.stop) break;
        this.setAwaited(token, false);
        call.paused?.(output.takeRows());
        break;
      case Part.done: {
        const wrote = reader.u8();
        this.settle(token, waiter, wrote ? undefined : waiter.stop);
        break;
      }
      case Part.failed: {
        const error = readError(reader, call.sql);
        this.settle(token, waiter, waiter.stop ?? { error });
        break;
      }
      default:
        call.part?.(part, reader, outputs);
    }
  }

  #report(token: number, waiter: Waiter, done: number, total: number): void {
    try {
      if (!waiter.stop) waiter.call.progress?.(done, total);
    } catch (error) {
      this.stop(token, error);
    }
  }

  protected settle(
    token: number,
    { call, outcome, outputs, errands }: Waiter,
    failure: { error: unknown } | undefined,
  ): void {
    this.pending.delete(token);
    this.setAwaited(token, false);
    if (call.signal) this.#signals.delete(call.signal, token);
    const tidied = errands?.end();
    if (!failure && !errands?.remote.hasCleanup) outcome.resolve(outputs);
    else if (tidied) void tidied.then(() => (failure ? outcome.reject(failure.error) : outcome.resolve(outputs)));
    else outcome.reject(failure?.error);
  }

  #end(error: BasaltError): void {
    this.refuse(error);
    this.#ended = true;
    this.#failOpening(error);
    for (const [token, waiter] of this.pending) this.settle(token, waiter, waiter.stop ?? { error });
  }
}

function readError(reader: Reader, sql: string | undefined): BasaltError {
  const [code, message, line, column] = [reader.text(), reader.text(), reader.u32(), reader.u32()];
  return new BasaltError(code, message, line && sql ? locate(sql, line, column) : {});
}
