/** A tab's end of its channel to the owner's hub. The owning tab has one too. */

import { BasaltError } from "../errors.js";
import type { Key } from "./key.js";
import { type Channel, type Counted, type FromOwner, isBeat, openChannel, type ToOwner } from "./tab-protocol.js";

export interface SeatEvents {
  /** Any message has come. */
  heard?(message: FromOwner): void;
  /** Some never will. */
  missed?(): void;
  key(key: Key): void;
}

export class Seat {
  readonly channel: Channel<ToOwner>;
  readonly #keyChanges: ((failure: BasaltError | undefined) => void)[] = [];

  constructor(name: string, events: SeatEvents) {
    let heard = 0;
    this.channel = openChannel<Counted, ToOwner>(name, ([before, message]) => {
      if (before !== heard) {
        this.#abandonKeyChanges();
        events.missed?.();
      }
      heard = isBeat(message) ? before : before + 1;
      events.heard?.(message);
      if (!("kind" in message)) return;
      if (message.kind === "beat") this.channel.postMessage(message);
      else if (message.kind === "key") events.key(message.key);
      else if (message.kind === "keyChanged") {
        this.#keyChanges.shift()?.(message.failure && new BasaltError(message.failure.code, message.failure.message));
      }
    });
  }

  changeKey(key: Key): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#keyChanges.push((failure) => (failure ? reject(failure) : resolve()));
      this.channel.postMessage({ kind: "changeKey", key });
    });
  }

  close(): void {
    this.channel.close();
    this.#abandonKeyChanges();
  }

  #abandonKeyChanges(): void {
    const message = "The change of key was cut off. The database has the old key or the new.";
    for (const settle of this.#keyChanges.splice(0)) settle(new BasaltError("OUTCOME_UNKNOWN", message));
  }
}
