/**
 * The workers of one database: a coordinator, which owns the data and answers requests, and helpers on its memory.
 *
 * The client starts and watches all of them itself. A worker that traps may die holding a lock that the others then
 * wait on for ever, so only the client is sure to be able to notice, and it ends them all.
 */

import { BasaltError, messageOf } from "./errors.js";
import { compileEngine, coreCount, isShared, obstacleToThreads, spawnWorker, type WorkerHandle } from "./host.js";
import { ClientMailbox } from "./mailbox.js";
import type { Bytes, Failure, FromWorker, ToWorker } from "./messages.js";
import type { OpenOptions } from "./options.js";
import type { Command } from "./storage/keeper.js";
import type { Key } from "./storage/key.js";

export interface Info {
  /** How many threads compute, the coordinator included. */
  readonly threads: number;
  /** Why that many, and how to get more. */
  readonly reason: string;
  /** Where the database is stored. This and what follows are missing for one in memory. */
  readonly path?: string;
  /** Whether the engine and the files are this tab's at the moment. In Node they always are. */
  readonly isOwner?: boolean;
  /** `false` while the browser may evict the site's storage; `navigator.storage.persist()` asks it not to. */
  readonly persisted?: boolean;
}

export interface Listener {
  answers(view: DataView<ArrayBuffer>, start: number, end: number): void;
  death(error: BasaltError): void;
}

/** The way to a database's engine. */
export interface Transport {
  readonly info: Info;
  /** Whether `request` runs the engine before it returns. */
  readonly isOnThisThread?: boolean;
  open(options: OpenOptions): Promise<void>;
  /** Sends a bundle of frames. Its bytes are only lent. `isAlone` says that at most one call is under way. */
  request(bundle: Bytes, isAlone: boolean): void;
  /** Hands over a chunk of a load's input, with its buffer. A shared one is only lent, until the engine has answered. */
  feed(token: number, bytes: Bytes): void;
  keepAlive(wanted: boolean): void;
  /** A stored database's own way to change its key. */
  changeKey?(key: Key): Promise<void>;
  /** Tells the other tabs that the database has had this many migrations. */
  announce?(version: number): void;
  /** Readies an orderly end, once the last write is done. It does not fail. */
  leave?(): Promise<void>;
  terminate(): Promise<void>;
}

/** The way to an engine of this page's or process's own. */
export interface LocalTransport extends Transport {
  command(command: Command): Promise<void>;
}

/** A bundle this large is transferred. Smaller ones are quicker to copy. */
const TRANSFER_BYTES = 1 << 16;

function planThreads(requested: number | undefined): Info {
  const obstacle = requested === 1 ? undefined : obstacleToThreads();
  if (obstacle) return { threads: 1, reason: obstacle };
  if (requested) return { threads: requested, reason: `The threads option asked for ${requested}.` };
  return { threads: coreCount(), reason: "One thread for each core." };
}

export class Workers implements LocalTransport {
  info: Info;
  readonly #listener: Listener;
  readonly #coordinator: WorkerHandle;
  readonly #helpers: WorkerHandle[] = [];
  /** What a helper needs in order to start, until the helpers have been started. */
  #invitation: ToWorker | undefined;
  #ready: (memory: WebAssembly.Memory | undefined) => void = () => {};
  #obeyed: (failure: Failure | undefined) => void = () => {};
  readonly #isStored: boolean;
  #mailbox: ClientMailbox | undefined;
  #ended = false;

  constructor({ threads, path }: OpenOptions, listener: Listener) {
    this.#isStored = path !== undefined;
    this.info = planThreads(threads);
    this.#listener = listener;
    this.#coordinator = spawnWorker({
      message: (message) => this.#receive(message),
      death: (reason) => this.#die(reason),
    });
  }

  /** Resolves when the database exists; and, if a number of threads was asked for, when they all run. */
  async open({ threads, memoryLimit, tuning }: OpenOptions): Promise<void> {
    const module = await compileEngine();
    const helpers = this.info.threads - 1;
    const memory = await new Promise<WebAssembly.Memory | undefined>((resolve) => {
      this.#ready = resolve;
      const usesMailbox = coreCount() > 1 && !obstacleToThreads();
      this.#coordinator.post({
        kind: "open",
        module,
        memoryLimit,
        helpers,
        tinyTuning: tuning === "tiny",
        usesMailbox,
      });
    });
    if (memory) this.#invitation = { kind: "help", module, memory };
    else if (helpers > 0) this.info = { threads: 1, reason: "This browser does not let workers share memory." };
    if (threads) await this.startHelpers();
  }

  /** Starts the pool, once. Queries go on meanwhile, and use each helper as soon as it runs. */
  async startHelpers(): Promise<void> {
    const invitation = this.#invitation;
    if (!invitation) return;
    this.#invitation = undefined;
    await Promise.all(Array.from({ length: this.info.threads - 1 }, () => this.#startHelper(invitation)));
  }

  #startHelper(invitation: ToWorker): Promise<void> {
    return new Promise((resolve) => {
      const doWithout = (reason: string) => {
        this.info = { threads: this.info.threads - 1, reason: `A worker could not be started: ${reason}` };
        resolve();
      };
      const death = (reason: string, neverRan?: boolean) => (neverRan ? doWithout(reason) : this.#die(reason));
      let helper: WorkerHandle;
      try {
        helper = spawnWorker({ message: () => resolve(), death });
      } catch (error) {
        return doWithout(messageOf(error));
      }
      this.#helpers.push(helper);
      helper.keepAlive(false);
      helper.post(invitation);
    });
  }

  request(bundle: Bytes, isAlone: boolean): void {
    // With several calls under way, messages let both sides work at once.
    if (isAlone && this.#mailbox?.ask(bundle)) {
      const answers = this.#mailbox.awaitAnswer(this.#isStored);
      // The caller may not have noted its last call yet.
      if (answers) void Promise.resolve(answers).then(this.#handOver);
      return;
    }
    const { buffer } = bundle.slice();
    this.#mailbox?.notePosted(isAlone);
    this.#coordinator.post(buffer, bundle.length >= TRANSFER_BYTES ? [buffer] : undefined);
  }

  feed(token: number, bytes: Bytes): void {
    this.#mailbox?.notePosted(false);
    this.#coordinator.post({ kind: "bytes", token, bytes }, isShared(bytes) ? [] : [bytes.buffer]);
  }

  command(command: Command): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#obeyed = (failure) => (failure ? reject(new BasaltError(failure.code, failure.message)) : resolve());
      this.#coordinator.post({ kind: "command", command });
    });
  }

  keepAlive(wanted: boolean): void {
    if (!this.#ended) this.#coordinator.keepAlive(wanted);
  }

  async terminate(): Promise<void> {
    this.#ended = true;
    this.#invitation = undefined;
    await Promise.all([this.#coordinator, ...this.#helpers].map((worker) => worker.terminate()));
  }

  readonly #handOver = (answers: ArrayBuffer): void => {
    this.#listener.answers(new DataView(answers), 0, answers.byteLength);
  };

  #receive(message: FromWorker): void {
    if (!("kind" in message)) {
      this.#mailbox?.noteHeard();
      this.#handOver(message);
    } else if (message.kind === "ready") {
      this.#mailbox = message.mailbox && new ClientMailbox(message.mailbox);
      this.#ready(message.memory);
    } else if (message.kind === "obeyed") {
      this.#obeyed(message.failure);
    } else if (message.kind === "busy") {
      void this.startHelpers();
    }
  }

  #die(reason: string): void {
    if (this.#ended) return;
    void this.terminate();
    const outlook = this.#isStored ? "Its commits are safe in its files." : "Its tables are gone; open a new database.";
    const message = `The database's worker stopped: ${reason}. ${outlook}`;
    this.#listener.death(new BasaltError("WORKER_DIED", message));
  }
}
