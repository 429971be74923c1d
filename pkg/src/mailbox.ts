/**
 * A shortcut through shared memory, for a caller that makes short calls one after another.
 *
 * A message wakes a sleeping thread, which takes ten times as long as a lookup. So an idle coordinator watches the
 * mailbox for a moment after each request, and the client watches it for a moment for the answer. Either side may give
 * up, and then messages are used. The mailbox is used only while no message is under way, so nothing changes order.
 */

import type { Bytes } from "./messages.js";

/** The places of the control words. The two counts are the coordinator's, of messages heard and of answers posted. */
const Word = { door: 0, reply: 1, heard: 2, posted: 3, requestLength: 4, answerLength: 5, wanted: 6 } as const;
const Door = { closed: 0, open: 1, asked: 2 } as const;
const Reply = { byMessage: 0, awaited: 1, ready: 2 } as const;
const CONTROL_BYTES = 64;
const MOST_BYTES = 4096;
const COORDINATOR_WAITS_MILLISECONDS = 0.25;
const CLIENT_WAITS_MILLISECONDS = 0.1;
/** Enough for a commit on a fast disk, which then takes a fifth less time. */
const FLUSH_WAITS_MILLISECONDS = 0.6;
/** After such a wait in vain, this many calls do without. So a slow disk costs the client next to nothing. */
const IMPATIENT_CALLS = 8;
/** Neither side hears anything else meanwhile, so both go back to their event loops this often. */
const VISIT_MILLISECONDS = 4;

class Mailbox {
  readonly buffer: SharedArrayBuffer;
  protected readonly words: Int32Array;
  protected readonly request: Uint8Array;
  protected readonly answer: Uint8Array;

  constructor(buffer = new SharedArrayBuffer(CONTROL_BYTES + 2 * MOST_BYTES)) {
    this.buffer = buffer;
    this.words = new Int32Array(buffer, 0, CONTROL_BYTES / 4);
    this.request = new Uint8Array(buffer, CONTROL_BYTES, MOST_BYTES);
    this.answer = new Uint8Array(buffer, CONTROL_BYTES + MOST_BYTES, MOST_BYTES);
  }

  protected change(word: number, from: number, to: number): boolean {
    return Atomics.compareExchange(this.words, word, from, to) === from;
  }

  /** Waits for the other side to change a word from `waiting`, and else sets it to `givenUp`. Gives its value. */
  protected watch(word: number, waiting: number, givenUp: number, milliseconds: number): number {
    const deadline = performance.now() + milliseconds;
    for (let looks = 1; Atomics.load(this.words, word) === waiting; looks++) {
      if (looks % 64 === 0 && performance.now() > deadline) this.change(word, waiting, givenUp);
    }
    return Atomics.load(this.words, word);
  }
}

export class ClientMailbox extends Mailbox {
  #posted = 0;
  #heard = 0;
  #impatientCalls = 0;

  /** `isWanted` asks the coordinator to watch the mailbox after this message. */
  notePosted(isWanted: boolean): void {
    Atomics.store(this.words, Word.wanted, Number(isWanted));
    this.#posted = (this.#posted + 1) | 0;
    this.change(Word.door, Door.open, Door.closed);
  }

  noteHeard(): void {
    this.#heard = (this.#heard + 1) | 0;
  }

  /** Says whether the coordinator has taken the bundle. If so, call `awaitAnswer`. */
  ask(bundle: Bytes): boolean {
    const { words } = this;
    if (bundle.length > MOST_BYTES || Atomics.load(words, Word.door) !== Door.open) return false;
    if (Atomics.load(words, Word.heard) !== this.#posted || Atomics.load(words, Word.posted) !== this.#heard)
      return false;
    this.request.set(bundle);
    Atomics.store(words, Word.requestLength, bundle.length);
    Atomics.store(words, Word.reply, Reply.awaited);
    return this.change(Word.door, Door.open, Door.asked);
  }

  /** The first bundle of answers, unless it will come as a message. */
  awaitAnswer(mayFlush: boolean): ArrayBuffer | undefined {
    const isPatient = mayFlush && --this.#impatientCalls < 0;
    const milliseconds = isPatient ? FLUSH_WAITS_MILLISECONDS : CLIENT_WAITS_MILLISECONDS;
    if (this.watch(Word.reply, Reply.awaited, Reply.byMessage, milliseconds) !== Reply.ready) {
      if (isPatient) this.#impatientCalls = IMPATIENT_CALLS;
      return undefined;
    }
    return this.answer.slice(0, Atomics.load(this.words, Word.answerLength)).buffer;
  }
}

export class CoordinatorMailbox extends Mailbox {
  #owesAnswer = false;

  /** After a message has been handled: serves the requests that follow it at once, for as long as `isIdle`. */
  visit(isIdle: () => boolean, serve: (bundle: Uint8Array) => void): void {
    Atomics.add(this.words, Word.heard, 1);
    if (!Atomics.load(this.words, Word.wanted)) return;
    for (const end = performance.now() + VISIT_MILLISECONDS; isIdle() && performance.now() < end; ) {
      Atomics.store(this.words, Word.door, Door.open);
      if (this.watch(Word.door, Door.open, Door.closed, COORDINATOR_WAITS_MILLISECONDS) !== Door.asked) return;
      this.#owesAnswer = true;
      serve(this.request.subarray(0, Atomics.load(this.words, Word.requestLength)));
      this.#decline();
    }
  }

  /** Says whether the client has taken the answers. If not, they must be posted. */
  deliver(buffer: ArrayBuffer, start: number, end: number): boolean {
    if (this.#owesAnswer && end - start <= MOST_BYTES) {
      this.#owesAnswer = false;
      this.answer.set(new Uint8Array(buffer, start, end - start));
      Atomics.store(this.words, Word.answerLength, end - start);
      if (this.change(Word.reply, Reply.awaited, Reply.ready)) return true;
    }
    this.#decline();
    Atomics.add(this.words, Word.posted, 1);
    return false;
  }

  #decline(): void {
    if (this.#owesAnswer) this.change(Word.reply, Reply.awaited, Reply.byMessage);
    this.#owesAnswer = false;
  }
}
