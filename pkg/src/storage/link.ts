/** One engine as a stored database reaches it, from its set-up to its end. */

import { Connection } from "../connection.js";
import type { BasaltError } from "../errors.js";
import type { Listener, Transport } from "../workers.js";

export class Link<T extends Transport = Transport> {
  /** For the calls that ready the engine, before the database's own connection takes it over. */
  readonly setup: Connection<T>;
  /** Resolves with the cause when the engine is lost. */
  readonly lost: Promise<BasaltError>;
  /** Who hears the engine's answers. */
  answers: Listener["answers"] = () => {};
  isLost = false;
  #lose: (cause: BasaltError) => void = () => {};

  constructor(connect: (listener: Listener) => T) {
    this.lost = new Promise((resolve) => {
      this.#lose = resolve;
    });
    this.setup = new Connection((listener) => {
      this.answers = listener.answers;
      return connect({
        answers: (view, start, end) => this.answers(view, start, end),
        death: (cause) => void this.end(cause),
      });
    });
  }

  get transport(): T {
    return this.setup.transport;
  }

  /** Waits for a step of the engine's, unless the engine is lost first. */
  step<R>(promise: Promise<R>): Promise<R> {
    return Promise.race([promise, this.lost.then((cause) => Promise.reject(cause))]);
  }

  end(cause: BasaltError): Promise<void> {
    this.isLost = true;
    this.answers = () => {};
    this.#lose(cause);
    return this.setup.close(cause);
  }
}
