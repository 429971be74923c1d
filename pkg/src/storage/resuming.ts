/**
 * A connection that outlives its engine: a stored database's, whose engine ends with the owning tab or with a trap.
 *
 * While there is no engine, new calls are held back. The next engine is first given the session's settings, prepared
 * statements and standing calls, and then those calls in their order. A call that the lost engine had is sent again
 * only with a flag under which it does not run if it writes. So no write is ever applied twice.
 */

import { type Call, Connection, type Waiter } from "../connection.js";
import { BasaltError } from "../errors.js";
import type { Bytes } from "../messages.js";
import { Flag, Part, type Reader, Request, Writer } from "../wire.js";
import type { Transport } from "../workers.js";

/** Where the flags are in a run request, after its session and mode. */
const FLAGS_OFFSET = 9;
const MAY_COMMIT = /\b(commit|end)\b/i;
const HARMLESS: number[] = [Request.begin, Request.status, Request.position];

function encode(write: Call["write"]): Bytes {
  const out = new Writer();
  write?.(out);
  return out.take().slice();
}

function unknownOutcome(cause: BasaltError): BasaltError {
  const advice = "If it writes, it took effect either once or not at all: look before you repeat it.";
  return new BasaltError("OUTCOME_UNKNOWN", `The call was cut off. ${advice} ${cause.message}`, { cause });
}

export class ResumingConnection<T extends Transport> extends Connection<T> {
  /** What is to be done, in order, once there is an engine. Undefined while calls go straight to one. */
  #held: (() => void)[] | undefined = [];
  readonly #heldTokens = new Set<number>();
  /** Calls that have ended and left something in the engine. */
  readonly #lasting = new Map<number, Call>();
  /** The requests that may be sent once more, as they were written. */
  readonly #repeatable = new Map<number, Bytes>();
  /** Those that have been, with the reason. */
  readonly #repeated = new Map<number, BasaltError>();
  /** The transactions that this engine has begun and that have not been released. */
  readonly #sessions = new Set<number>();
  #drained: (() => void) | undefined;
  #sessionState: Bytes = new Uint8Array();
  #hasEngine = false;
  #repeatsReads = false;

  /** `repeatsReads` is for an engine in another tab. Our own ends only when a call may have been the cause. */
  attach(repeatsReads: boolean): void {
    const held = this.#held ?? [];
    [this.#held, this.#hasEngine, this.#repeatsReads] = [undefined, true, repeatsReads];
    this.post(0, Request.resume, (out) => out.f64(this.lastToken).bytes(this.#sessionState));
    for (const [token, call] of this.#lasting) this.post(token, call.request, call.write);
    for (const [token, waiter] of this.pending) if (!this.#heldTokens.has(token)) this.#resend(token, waiter);
    this.#heldTokens.clear();
    for (const action of held) action();
  }

  /** Keeps new calls for the next engine. Resolves when this one has finished the calls and transactions that it has. */
  drain(): Promise<void> {
    this.#held ??= [];
    return new Promise((resolve) => {
      this.#drained = resolve;
      this.#checkDrained();
    });
  }

  detach(cause: BasaltError): void {
    this.#held ??= [];
    this.#drained = undefined;
    this.#sessions.clear();
    this.#hasEngine = false;
    this.dropUnsent();
    const sent = [...this.pending].filter(([token]) => !this.#heldTokens.has(token));
    const committing = new Set(sent.map(([, { call }]) => MAY_COMMIT.test(call.sql ?? "") && call.session));
    for (const [token, waiter] of sent) {
      const { call, stop, isAnswered } = waiter;
      // The next engine numbers its questions anew.
      void waiter.errands?.end();
      waiter.errands = undefined;
      const isStanding = call.restart !== undefined || call.lasts || HARMLESS.includes(call.request);
      const isReading = call.isOpenEnded || (call.paused && (isAnswered || call.request !== Request.run));
      let error = unknownOutcome(cause);
      if (isStanding || isReading) {
        if (isStanding && !stop) continue;
        error = (stop?.error as BasaltError) ?? cutOff(cause);
      } else if (call.session && !committing.has(call.session)) {
        error = new BasaltError("TRANSACTION", `The transaction was rolled back. Try it again. ${cause.message}`, {
          cause,
        });
      } else if (this.#repeatable.has(token) && !stop && !call.session) {
        this.#repeated.set(token, cause);
        continue;
      }
      this.settle(token, waiter, { error });
    }
  }

  /** No engine is in sight: fails every call that somebody waits for. Those that stand wait on, if they are `spared`. */
  giveUp(cause: BasaltError, spared = true): void {
    for (const [token, waiter] of this.pending) {
      if (spared && waiter.call.restart && waiter.isAnswered) continue;
      this.settle(token, waiter, { error: cause });
    }
  }

  override post(token: number, request: number, write?: Call["write"]): void {
    if (this.#held && this.#heldTokens.has(token)) this.#holdFrame(token, request, encode(write));
    else if (this.#hasEngine) super.post(token, request, write);
  }

  override feed(token: number, bytes: Bytes): void {
    if (this.#heldTokens.has(token)) this.#held?.push(() => this.feed(token, bytes));
    else if (this.#hasEngine) super.feed(token, bytes);
  }

  override release(token: number): void {
    // A call that is held may still need it.
    if (!this.#sessions.delete(token) && this.#held) this.#held.push(() => this.release(token));
    else {
      this.#lasting.delete(token);
      super.release(token);
      this.#checkDrained();
    }
  }

  override stop(token: number, error: unknown): void {
    const waiter = this.pending.get(token);
    if (!waiter || (this.#hasEngine && !this.#heldTokens.has(token))) super.stop(token, error);
    else this.settle(token, waiter, { error });
  }

  protected override submit(token: number, call: Call): void {
    if (this.#held && !this.#sessions.has(call.session ?? 0)) {
      this.#holdFrame(token, call.request, encode(call.write));
      this.#heldTokens.add(token);
    } else if (this.#repeatsReads) this.#sendFrame(token, call.request, encode(call.write));
    else super.submit(token, call);
  }

  protected override notice(reader: Reader): void {
    if (reader.u8() === Part.session) this.#sessionState = reader.bytes();
  }

  protected override settle(token: number, waiter: Waiter, failure: { error: unknown } | undefined): void {
    if (waiter.call.lasts && !failure) this.#lasting.set(token, waiter.call);
    if (waiter.call.request === Request.begin && !failure) this.#sessions.add(token);
    const cause = this.#repeated.get(token);
    this.#forget(token);
    // However the second try fails, the first may have been applied.
    super.settle(token, waiter, cause && failure ? { error: unknownOutcome(cause) } : failure);
    this.#checkDrained();
  }

  #checkDrained(): void {
    if (!this.#drained || this.#sessions.size > 0) return;
    for (const [token, { call }] of this.pending) {
      if (!this.#heldTokens.has(token) && !call.restart && !call.paused && !call.isOpenEnded) return;
    }
    this.#drained();
  }

  #forget(token: number): void {
    this.#repeatable.delete(token);
    this.#repeated.delete(token);
    this.#heldTokens.delete(token);
  }

  #holdFrame(token: number, request: number, content: Bytes): void {
    this.#held?.push(() => this.pending.has(token) && this.#sendFrame(token, request, content));
  }

  #sendFrame(token: number, request: number, content: Bytes): void {
    if (this.#repeatsReads && request === Request.run) this.#repeatable.set(token, content);
    super.post(token, request, (out) => out.raw(content));
  }

  #resend(token: number, waiter: Waiter): void {
    const { call } = waiter;
    const content = this.#repeatable.get(token);
    this.#repeatable.delete(token);
    waiter.outputs.length = 0;
    this.setAwaited(token, true);
    try {
      call.restart?.();
      if (content) content[FLAGS_OFFSET] = (content[FLAGS_OFFSET] as number) | Flag.repeated;
      super.post(token, call.request, content ? (out) => out.raw(content) : call.write);
    } catch (error) {
      this.settle(token, waiter, { error });
    }
  }
}

function cutOff(cause: BasaltError): BasaltError {
  return new BasaltError("UNAVAILABLE", `The stream was cut off. Start it again. ${cause.message}`, { cause });
}
