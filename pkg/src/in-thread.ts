/** An engine on the calling thread, for `worker: false`. All such databases share one instance and its memory. */

import instantiate from "../generated/basalt.js";
import { Coordinator, createHeap, type Heap } from "./coordinator.js";
import { BasaltError, messageOf } from "./errors.js";
import { compileEngine } from "./host.js";
import type { Bytes } from "./messages.js";
import type { OpenOptions } from "./options.js";
import { type Command, Keeper } from "./storage/keeper.js";
import type { Info, Listener, LocalTransport } from "./workers.js";

let instance: Promise<Heap> | undefined;
/** A trap may leave the allocator locked, so it ends every database on the instance. */
let trap: BasaltError | undefined;
const opened = new Set<InThread>();

async function start(): Promise<Heap> {
  const [module, heap] = [await compileEngine(), createHeap()];
  await instantiate({ module_or_path: module, memory: heap.memory });
  return heap;
}

export class InThread implements LocalTransport {
  readonly info: Info = { threads: 1, reason: "The option worker: false runs the engine on the calling thread." };
  readonly isOnThisThread = true;
  readonly #listener: Listener;
  #coordinator: Coordinator | undefined;
  #keeper: Keeper | undefined;

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  async open({ memoryLimit, tuning }: OpenOptions): Promise<void> {
    instance ??= start().catch((error: unknown) => {
      instance = undefined;
      throw error;
    });
    const heap = await instance;
    if (trap) throw trap;
    this.#coordinator = new Coordinator(
      heap,
      { memoryLimit, helpers: 0, tinyTuning: tuning === "tiny" },
      { answers: this.#listener.answers, trapped: InThread.#trapped },
    );
    opened.add(this);
  }

  static #trapped(error: unknown): void {
    const advice = "Tables that were not stored are gone; reload, or open a database in a worker.";
    trap = new BasaltError("WORKER_DIED", `The engine on this thread stopped: ${messageOf(error)}. ${advice}`);
    for (const database of opened) {
      void database.terminate();
      database.#listener.death(trap);
    }
  }

  request(bundle: Bytes): void {
    this.#coordinator?.request(bundle);
    this.#coordinator?.catchUp();
  }

  feed(token: number, bytes: Bytes): void {
    this.#coordinator?.feed(token, bytes);
  }

  command(command: Command): Promise<void> {
    this.#keeper ??= new Keeper(this.#coordinator as Coordinator);
    return this.#keeper.run(command);
  }

  keepAlive(wanted: boolean): void {
    this.#coordinator?.keepAlive(wanted);
  }

  async terminate(): Promise<void> {
    opened.delete(this);
    this.#coordinator?.close(!trap);
    this.#keeper?.close();
  }
}
