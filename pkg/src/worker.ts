/**
 * The script of every worker. The first message makes it the coordinator or a helper.
 *
 * The coordinator is a pipe between its port and the engine: it copies frames in and out, and gives the engine one
 * turn of a few milliseconds at a time, because no message is heard while WebAssembly runs. Nothing is caught here:
 * an exception means that the engine has trapped, and it reaches the client as the worker's `error` event.
 */

import { Engine, initSync, runHelper } from "../generated/basalt.js";
import type { Bytes, FromWorker, OpenMessage, ToWorker } from "./messages.js";
import { node } from "./node.js";

/** Set by the bundler. */
declare const INITIAL_PAGES: number;

const PAGE_BYTES = 65_536;
const MAXIMUM_PAGES = 65_536;
const SMALLEST_MAXIMUM_PAGES = 2_048;
const HELPER_STACK_BYTES = 8 << 20;
/** The share of the memory that the budget may promise. The rest is for stacks, plans and fragmentation. */
const BUDGET_SHARE = 0.8;
/** Starting the pool costs tens of milliseconds of other cores' time, which a database with little work saves. */
const BUSY_MILLISECONDS = 20;

interface Port {
  postMessage(message: FromWorker, transfer?: ArrayBuffer[]): void;
}

const parentPort = node?.threads.parentPort;
const port: Port = parentPort ?? (globalThis as unknown as Port);

/** Some hosts refuse to reserve the full 4 GiB for a shared memory. */
function createMemory(maximum = MAXIMUM_PAGES): { memory: WebAssembly.Memory; maximumBytes: number } {
  try {
    const memory = new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared: true });
    return { memory, maximumBytes: maximum * PAGE_BYTES };
  } catch (error) {
    if (maximum <= SMALLEST_MAXIMUM_PAGES) throw error;
    return createMemory(maximum / 2);
  }
}

/** Gives a function that runs `callback` after the messages already waiting. `setTimeout` would add 4 ms. */
function afterMessages(callback: () => void): () => void {
  if (node) return () => void setImmediate(callback);
  const channel = new MessageChannel();
  channel.port1.onmessage = callback;
  return () => channel.port2.postMessage(null);
}

/** Web Locks exist only on secure pages, and sandboxed frames refuse them. There a silent death goes unnoticed. */
function holdLockForLife(): void {
  if (node || !navigator.locks) return;
  const lock = `basalt-worker-${crypto.randomUUID()}`;
  const hold = () => new Promise(() => port.postMessage({ kind: "alive", lock }));
  navigator.locks.request(lock, hold).catch(() => {});
}

class Coordinator {
  readonly #memory: WebAssembly.Memory;
  readonly #engine: Engine;
  readonly #yield = afterMessages(() => this.#turn());
  #heap: Uint8Array;
  #yielding = false;
  #alarm: ReturnType<typeof setTimeout> | undefined;
  #untilBusy = BUSY_MILLISECONDS;

  constructor({ module, memoryLimit = Infinity, helpers, tinyTuning }: OpenMessage) {
    const { memory, maximumBytes } = createMemory();
    initSync({ module, memory });
    this.#memory = memory;
    this.#heap = new Uint8Array(memory.buffer);
    const outbox = { post: (address: number, length: number) => this.#post(address, length) };
    this.#engine = new Engine(outbox, Math.min(memoryLimit, maximumBytes * BUDGET_SHARE), helpers, tinyTuning);
    try {
      port.postMessage({ kind: "ready", memory: helpers > 0 ? memory : undefined });
    } catch {
      // WebKitGTK will not post a shared memory even on an isolated page.
      port.postMessage({ kind: "ready" });
    }
  }

  request(frame: ArrayBuffer): void {
    this.#copyIn(new Uint8Array(frame));
    this.#engine.request();
    if (!this.#yielding) this.#turn();
  }

  feed(token: number, bytes: Bytes): void {
    this.#copyIn(bytes);
    this.#engine.feed(token);
    if (!this.#yielding) this.#turn();
  }

  #copyIn(bytes: Bytes): void {
    this.#view(this.#engine.inbox(bytes.length), bytes.length).set(bytes);
  }

  #post(address: number, length: number): void {
    const frame = new Uint8Array(length);
    frame.set(this.#view(address, length));
    port.postMessage(frame.buffer, [frame.buffer]);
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

  #turn(): void {
    const started = performance.now();
    const restMilliseconds = this.#engine.turn();
    if (this.#untilBusy > 0) {
      this.#untilBusy -= performance.now() - started;
      if (this.#untilBusy <= 0) port.postMessage({ kind: "busy" });
    }

    clearTimeout(this.#alarm);
    this.#yielding = restMilliseconds === 0;
    if (this.#yielding) this.#yield();
    else if (restMilliseconds !== undefined) this.#alarm = setTimeout(() => this.#turn(), restMilliseconds);
  }
}

let coordinator: Coordinator;

function receive(message: ToWorker): void {
  if (!("kind" in message)) {
    coordinator.request(message);
  } else if (message.kind === "bytes") {
    coordinator.feed(message.token, message.bytes);
  } else if (message.kind === "open") {
    coordinator = new Coordinator(message);
    holdLockForLife();
  } else {
    initSync({ module: message.module, memory: message.memory, thread_stack_size: HELPER_STACK_BYTES });
    runHelper({ ready: () => port.postMessage({ kind: "ready" }) });
  }
}

if (parentPort) parentPort.on("message", receive);
else globalThis.onmessage = (event: MessageEvent<ToWorker>) => receive(event.data);
