/** A tab's end of its channel to the owner's hub. The owning tab has one too. */

import { BasaltError } from "../errors.js";
import type { Key } from "./key.js";
import { type Channel, type FromOwner, openChannel, type ToOwner } from "./tab-protocol.js";

export interface SeatEvents {
  /** Any message has come. */
  heard?(message: FromOwner): void;
  key(key: Key): void;
}

export class Seat {
  readonly channel: Channel<ToOwner>;
  readonly #keyChanges: ((failure: BasaltError | undefined) => void)[] = [];

  constructor(name: string, events: SeatEvents) {
    this.channel = openChannel<FromOwner, ToOwner>(name, (message) => {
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
    const message = "The database moved to another tab while its key was being changed. It has the old key or the new.";
    for (const settle of this.#keyChanges.splice(0)) settle(new BasaltError("OUTCOME_UNKNOWN", message));
  }
}
