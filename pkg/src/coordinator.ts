/**
 * The engine's host, in a worker or on the calling thread.
 *
 * It copies frames in and out, and gives the engine one turn of a few milliseconds at a time, because nothing else is
 * heard while WebAssembly runs. An exception from the engine means that it has trapped.
 */

import { Engine } from "../generated/basalt.js";
import type { Bytes, EngineOptions } from "./messages.js";
import { node } from "./node.js";
import { type Deliver, Outbox } from "./outbox.js";
import { EngineFile } from "./storage/engine-file.js";
import type { Handle } from "./storage/files.js";
import { forEachFrame } from "./wire.js";

/** Set by the bundler. */
declare const INITIAL_PAGES: number;

const PAGE_BYTES = 65_536;
const MAXIMUM_PAGES = 65_536;
const SMALLEST_MAXIMUM_PAGES = 2_048;
/** The share of the memory that the budget may promise. The rest is for stacks, plans and fragmentation. */
const BUDGET_SHARE = 0.8;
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
  /** For client 0, which opened the database. */
  answers: Deliver;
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
  readonly #outboxes = new Map<number, Outbox>();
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
    const outbox = this.#openOutbox(0, events.answers);
    this.#engine = new Engine(outbox, Math.min(memoryLimit, maximumBytes * BUDGET_SHARE), helpers, tinyTuning);
  }

  /** Gives the engine a stored database's files, for a request to mount or restore. */
  mount(handles: Handle[]): void {
    const [data, log] = handles.map((handle) => new EngineFile(handle, this.#view));
    this.#engine?.mount(data as EngineFile, log as EngineFile);
  }

  /** Adds a client, with tokens and a session of its own. */
  join(client: number, answers: Deliver): void {
    this.#engine?.join(client, this.#openOutbox(client, answers));
  }

  /** Drops a client's calls, and rolls back its transactions. */
  leave(client: number): void {
    this.#outboxes.delete(client);
    this.#run((engine) => {
      engine.leave(client);
      return 0;
    });
  }

  /** Rolls back the transaction of a client that has fallen silent, if another waits for it. */
  makeWay(client: number): void {
    this.#run((engine) => {
      engine.makeWay(client);
      return 0;
    });
  }

  /** Takes a bundle of requests, which it has read by the time that it hands over any answer. */
  request(bundle: Uint8Array, client = 0): void {
    this.#run((engine) => {
      forEachFrame(bundle, (start, end) => {
        this.#view(engine.inbox(end - start), end - start).set(bundle.subarray(start, end));
        engine.request(client);
      });
      return engine.shortTurn(client);
    });
  }

  get isIdle(): boolean {
    return !this.#yielding;
  }

  /** Gives long work a turn if it is overdue. A loop of awaited calls on this thread lets no message or timer through. */
  catchUp(): void {
    if (this.#yielding && performance.now() > this.#lastTurn + PATIENCE_MILLISECONDS) this.#turn();
  }

  feed(token: number, bytes: Bytes, client = 0): void {
    this.#run((engine) => {
      this.#view(engine.inbox(bytes.length), bytes.length).set(bytes);
      engine.feed(token, client);
      return engine.shortTurn(client);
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
    for (const outbox of this.#outboxes.values()) outbox.flush();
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

  #openOutbox(client: number, answers: Deliver): Outbox {
    const outbox = new Outbox(this.#view, answers);
    this.#outboxes.set(client, outbox);
    return outbox;
  }

  readonly #view = (signedAddress: number, length: number): Uint8Array => {
    const address = signedAddress >>> 0;
    if (address + length > this.#heap.length) {
      // After another thread has grown the memory, `buffer` stays short until this thread asks to grow it too.
      this.#memory.grow(0);
      this.#heap = new Uint8Array(this.#memory.buffer);
    }
    return this.#heap.subarray(address, address + length);
  };
}
