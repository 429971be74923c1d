/** The way to an engine that another tab owns. It lasts for one reign of that tab. */

import { BasaltError } from "../errors.js";
import { isShared } from "../host.js";
import type { Bytes } from "../messages.js";
import type { Info, Listener, Transport } from "../workers.js";
import type { Key } from "./key.js";
import { Seat } from "./seat.js";
import {
  BEAT_MILLISECONDS,
  build,
  type Channel,
  credentialsOf,
  deriveSecret,
  type FromOwner,
  holdLock,
  type LobbyMessage,
  lockOfSeat,
  nameOf,
  openChannel,
} from "./tab-protocol.js";

/** An owner that is silent for this many beats is given up. It keeps its files, so nobody can take its place. */
const PATIENCE_BEATS = 8;

export interface FollowerEvents {
  key(key: Key): void;
  /** The owner is closing. Resolves once this tab's writes have ended. */
  leaving(): Promise<unknown>;
}

export function moved(): BasaltError {
  return new BasaltError("MOVED", "The tab that owned the database closed or reopened it.");
}

function wrongKey(isEncrypted: boolean, key: Key): BasaltError {
  if (!isEncrypted) return new BasaltError("WRONG_KEY", "The database is not encrypted. Open it without a key.");
  const message = key === null ? "The database is encrypted. Open it with its key." : "The key is not the database's.";
  return new BasaltError("WRONG_KEY", message);
}

export class Follower implements Transport {
  info: Info = { threads: 1, reason: "" };
  seat: Seat | undefined;
  readonly #id = crypto.randomUUID();
  readonly #key: Key;
  readonly #listener: Listener;
  readonly #events: FollowerEvents;
  readonly #lobby: Channel<LobbyMessage>;
  readonly #timer = setInterval(() => this.#beat(), BEAT_MILLISECONDS);
  readonly #lock = holdLock(lockOfSeat(this.#id));
  #admitted: (admission: LobbyMessage & { kind: "admit" }) => void = () => {};
  #isAsking = false;
  #reign: string | undefined;
  #silentBeats = 0;
  #isEnded = false;

  constructor(path: string, key: Key, listener: Listener, events: FollowerEvents) {
    this.#key = key;
    this.#listener = listener;
    this.#events = events;
    this.#lobby = openChannel(nameOf(path), (message: LobbyMessage) => this.#hearLobby(message));
  }

  async open(): Promise<void> {
    await this.#lock;
    const { reign, proof, isEncrypted, info } = await new Promise<LobbyMessage & { kind: "admit" }>((resolve) => {
      this.#admitted = resolve;
      this.#isAsking = true;
      this.#ask();
    });
    const credentials = await credentialsOf(await deriveSecret(this.#key, reign), this.#id);
    if (credentials.proof !== proof) throw wrongKey(isEncrypted, this.#key);
    if (this.#isEnded) return;
    this.info = info;
    this.seat = new Seat(credentials.channel, {
      key: this.#events.key,
      heard: (message) => this.#hear(message),
      missed: () => this.#listener.death(new BasaltError("MOVED", "This tab was paused, and missed an answer.")),
    });
  }

  request(bundle: Bytes): void {
    this.seat?.channel.postMessage(bundle.slice().buffer);
  }

  feed(token: number, bytes: Bytes): void {
    // A message copies the whole buffer, however little of it the view shows.
    const own = bytes.length < bytes.buffer.byteLength || isShared(bytes) ? bytes.slice() : bytes;
    this.seat?.channel.postMessage({ kind: "bytes", token, bytes: own });
  }

  keepAlive(): void {}

  async terminate(): Promise<void> {
    this.#isEnded = true;
    clearInterval(this.#timer);
    this.#lobby.close();
    this.seat?.close();
    await (await this.#lock)();
  }

  #ask(): void {
    if (this.#isAsking) this.#lobby.postMessage({ kind: "join", seat: this.#id, build });
  }

  #beat(): void {
    this.#ask();
    if (++this.#silentBeats < PATIENCE_BEATS) return;
    const message = "The tab that owns the database does not answer. Bring it to the front, or close it.";
    this.#listener.death(new BasaltError("UNAVAILABLE", message));
  }

  #hearLobby(message: LobbyMessage): void {
    if (message.kind === "admit" && message.seat === this.#id && this.#isAsking) {
      [this.#reign, this.#isAsking, this.#silentBeats] = [message.reign, false, 0];
      this.#admitted(message);
    }
    if (message.kind !== "opening" && message.kind !== "owner") return;
    this.#silentBeats = 0;
    if (this.#reign !== undefined && message.reign !== this.#reign) this.#listener.death(moved());
    else if (message.kind === "opening") return;
    else if (message.build === build) this.#ask();
    else {
      const advice = "Reload this tab and the site's other tabs, so that all run the same one.";
      const text = `Another tab has the database open with a different version of Basalt. ${advice}`;
      this.#listener.death(new BasaltError("VERSION_MISMATCH", text));
    }
  }

  #hear(message: FromOwner): void {
    if (this.#isEnded) return;
    this.#silentBeats = 0;
    if (!("kind" in message)) this.#listener.answers(new DataView(message), 0, message.byteLength);
    else if (message.kind === "leaving") {
      void this.#events.leaving().then(() => this.seat?.channel.postMessage({ kind: "drained" }));
    }
  }
}
