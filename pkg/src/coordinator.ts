/**
 * The engine's host, in a worker or on the calling thread.
 *
 * It copies frames in and out, and gives the engine one turn of a few milliseconds at a time, because nothing else is
 * heard while WebAssembly runs. An exception from the engine means that it has trapped.
 */

import { Engine } from "../generated/basalt.js";
import type { Bytes, EngineOptions } from "./messages.js";
import { node } from "./node.js";
import { BUNDLE_HEADER_BYTES, forEachFrame, padded } from "./wire.js";

/** Set by the bundler. */
declare const INITIAL_PAGES: number;

const PAGE_BYTES = 65_536;
const MAXIMUM_PAGES = 65_536;
const SMALLEST_MAXIMUM_PAGES = 2_048;
/** The share of the memory that the budget may promise. The rest is for stacks, plans and fragmentation. */
const BUDGET_SHARE = 0.8;
/** Small answers share a buffer of this size, because allocating one costs as much as a lookup does. */
const SLAB_BYTES = 8192;
/** How long a run of short statements may keep long ones from their turn. */
const PATIENCE_MILLISECONDS = 3;

export interface Heap {
  memory: WebAssembly.Memory;
  maximumBytes: number;
}

/** Some hosts refuse to reserve the full 4 GiB for a shared memory. */
export function createHeap(maximum = MAXIMUM_PAGES): Heap {
  try {
    const memory = new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared: true });
    return { memory, maximumBytes: maximum * PAGE_BYTES };
  } catch (error) {
    if (maximum <= SMALLEST_MAXIMUM_PAGES) throw error;
    return createHeap(maximum / 2);
  }
}

export interface CoordinatorEvents {
  /** A bundle of answers, whose bytes are never written again. With `isWhole`, nothing else is in its buffer. */
  answers(view: DataView<ArrayBuffer>, start: number, end: number, isWhole: boolean): void;
  /** The engine has run for this long. */
  worked?(milliseconds: number): void;
  trapped(error: unknown): void;
}

export class Coordinator {
  readonly #memory: WebAssembly.Memory;
  readonly #events: CoordinatorEvents;
  /** A message to oneself comes after those already waiting. `setTimeout` would add 4 ms. */
  readonly #channel = node ? undefined : new MessageChannel();
  #engine: Engine | undefined;
  #heap: Uint8Array;
  #slab = new Uint8Array(SLAB_BYTES);
  #slabView = new DataView(this.#slab.buffer);
  /** The part of the slab that has not been handed over, and what earlier slabs hold that has not either. */
  #start = 0;
  #end = 0;
  #full: Parameters<CoordinatorEvents["answers"]>[] = [];
  #yielding = false;
  #lastTurn = 0;
  #alarm: { timer: ReturnType<typeof setTimeout>; at: number } | undefined;
  #keepsAlive = true;

  constructor({ memory, maximumBytes }: Heap, options: EngineOptions, events: CoordinatorEvents) {
    const { memoryLimit = Infinity, helpers, tinyTuning } = options;
    this.#memory = memory;
    this.#events = events;
    this.#heap = new Uint8Array(memory.buffer);
    if (this.#channel) this.#channel.port1.onmessage = this.#resume;
    const outbox = { post: (address: number, length: number) => this.#collect(address, length) };
    this.#engine = new Engine(outbox, Math.min(memoryLimit, maximumBytes * BUDGET_SHARE), helpers, tinyTuning);
  }

  /** Takes a bundle of requests, which it has read by the time that it hands over any answer. */
  request(bundle: Uint8Array): void {
    this.#run((engine) => {
      forEachFrame(bundle, (start, end) => {
        this.#view(engine.inbox(end - start), end - start).set(bundle.subarray(start, end));
        engine.request();
      });
      return engine.shortTurn();
    });
  }

  get isIdle(): boolean {
    return !this.#yielding;
  }

  /** Gives long work a turn if it is overdue. A loop of awaited calls on this thread lets no message or timer through. */
  catchUp(): void {
    if (this.#yielding && performance.now() > this.#lastTurn + PATIENCE_MILLISECONDS) this.#turn();
  }

  feed(token: number, bytes: Bytes): void {
    this.#run((engine) => {
      this.#view(engine.inbox(bytes.length), bytes.length).set(bytes);
      engine.feed(token);
      return engine.shortTurn();
    });
  }

  /** Whether a timer of the engine keeps a Node process from exiting. */
  keepAlive(wanted: boolean): void {
    this.#keepsAlive = wanted;
    if (node) this.#alarm?.timer[wanted ? "ref" : "unref"]();
  }

  /** An engine that has trapped cannot be called even to free it. */
  close(frees: boolean): void {
    clearTimeout(this.#alarm?.timer);
    this.#channel?.port1.close();
    if (frees) this.#engine?.free();
    this.#engine = undefined;
  }

  readonly #resume = (): void => {
    this.#yielding = false;
    this.#turn();
  };

  #turn(): void {
    this.#run((engine) => engine.turn());
    this.#lastTurn = performance.now();
  }

  #run(action: (engine: Engine) => number | undefined): void {
    if (!this.#engine) return;
    const started = this.#events.worked ? performance.now() : 0;
    try {
      this.#schedule(action(this.#engine));
    } catch (error) {
      this.#events.trapped(error);
    }
    if (this.#full.length > 0) for (const bundle of this.#full.splice(0)) this.#events.answers(...bundle);
    const start = this.#start;
    this.#start = this.#end;
    if (start < this.#end) this.#events.answers(this.#slabView, start, this.#end, false);
    this.#events.worked?.(performance.now() - started);
  }

  #schedule(restMilliseconds: number | undefined): void {
    if (restMilliseconds === undefined || this.#yielding) return;
    if (restMilliseconds === 0) {
      this.#yielding = true;
      if (this.#channel) this.#channel.port2.postMessage(null);
      else setImmediate(this.#resume);
      return;
    }
    // Setting a timer is slow, and one that rings early does no harm.
    const at = performance.now() + restMilliseconds;
    if (this.#alarm && this.#alarm.at <= at + 1) return;
    clearTimeout(this.#alarm?.timer);
    const ring = () => {
      this.#alarm = undefined;
      this.#turn();
    };
    this.#alarm = { timer: setTimeout(ring, restMilliseconds), at };
    this.keepAlive(this.#keepsAlive);
  }

  #collect(address: number, length: number): void {
    const size = BUNDLE_HEADER_BYTES + padded(length);
    if (this.#end + size > this.#slab.length) {
      if (this.#start < this.#end) this.#full.push([this.#slabView, this.#start, this.#end, false]);
      this.#slab = new Uint8Array(Math.max(size, SLAB_BYTES));
      this.#slabView = new DataView(this.#slab.buffer);
      this.#start = this.#end = 0;
    }
    this.#slabView.setUint32(this.#end, length, true);
    this.#slab.set(this.#view(address, length), this.#end + BUNDLE_HEADER_BYTES);
    this.#end += size;
    if (size >= SLAB_BYTES) {
      this.#full.push([this.#slabView, 0, size, true]);
      this.#start = size;
    }
  }

  #view(signedAddress: number, length: number): Uint8Array {
    const address = signedAddress >>> 0;
    if (address + length > this.#heap.length) {
      // After another thread has grown the memory, `buffer` stays short until this thread asks to grow it too.
      this.#memory.grow(0);
      this.#heap = new Uint8Array(this.#memory.buffer);
    }
    return this.#heap.subarray(address, address + length);
  }
}
