/** Serves the other tabs, on the engine's own thread, so that a busy page in the owning tab holds none of them up. */

import type { Coordinator } from "../coordinator.js";
import type { Failure } from "../messages.js";
import { sleep } from "../signals.js";
import { Part, Reader, Writer } from "../wire.js";
import type { Info } from "../workers.js";
import { changeKeyCall, type Key } from "./key.js";
import {
  BEAT_MILLISECONDS,
  build,
  type Channel,
  type Counted,
  credentialsOf,
  deriveSecret,
  type FromOwner,
  isBeat,
  type LobbyMessage,
  lockOfSeat,
  nameOf,
  openChannel,
  type ToOwner,
} from "./tab-protocol.js";

export interface HubOptions {
  path: string;
  reign: string;
  key: Key;
  info: Info;
  /** The channel of the owning tab's own seat. Its calls do not go through it. */
  ownChannel: string;
}

interface Guest {
  client: number;
  channel: Channel<FromOwner>;
  silentBeats: number;
  drained?(): void;
}

/** After this many, a tab's transaction gives way to others. Fewer seconds than a write waits for the lock by default. */
const SILENT_BEATS = 3;
/** How long a closing owner waits for the other tabs' writes. */
const DRAIN_MILLISECONDS = 3000;

export class Hub {
  readonly #coordinator: Coordinator;
  readonly #options: HubOptions;
  readonly #lobby: Channel<LobbyMessage>;
  readonly #timer = setInterval(() => this.#beat(), BEAT_MILLISECONDS);
  readonly #closed = new AbortController();
  readonly #guests = new Set<Guest>();
  /** The seats that have been asked for and not given up. */
  readonly #seats = new Set<string>();
  #key: Key;
  /** Derived when the first tab joins, because a passphrase takes a while. */
  #secret: Promise<CryptoKey> | undefined;
  #keyChanges = Promise.resolve();
  #lastClient = 0;

  constructor(coordinator: Coordinator, options: HubOptions) {
    this.#coordinator = coordinator;
    this.#options = options;
    this.#key = options.key;
    this.#seat(0, options.ownChannel);
    this.#lobby = openChannel(nameOf(options.path), (message: LobbyMessage) => {
      if (message.kind !== "join") return;
      if (message.build === build) void this.#admit(message.seat);
      else this.#announce();
    });
    this.#announce();
  }

  /** Lets the other tabs' writes end, so that none has an unknown outcome. */
  async dismiss(): Promise<void> {
    this.#lobby.close();
    this.#seats.clear();
    const others = [...this.#guests].filter(({ client }) => client !== 0);
    const drained = others.map((guest) => {
      guest.channel.postMessage({ kind: "leaving" });
      return new Promise<void>((resolve) => Object.assign(guest, { drained: resolve }));
    });
    await Promise.race([Promise.all(drained), sleep(DRAIN_MILLISECONDS, this.#closed.signal)]);
    await this.#keyChanges;
    this.close();
    for (const guest of others) this.#coordinator.leave(guest.client);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#closed.abort();
    this.#lobby.close();
    this.#seats.clear();
    for (const { channel } of this.#guests) channel.close();
  }

  #announce(): void {
    this.#lobby.postMessage({ kind: "owner", reign: this.#options.reign, build });
  }

  #beat(): void {
    if (this.#guests.size === 1) return;
    for (const guest of this.#guests) {
      if (guest.silentBeats++ >= SILENT_BEATS) this.#coordinator.makeWay(guest.client);
      guest.channel.postMessage({ kind: "beat" });
    }
  }

  async #admit(seat: string): Promise<void> {
    if (this.#seats.has(seat)) return;
    this.#seats.add(seat);
    const { reign, info } = this.#options;
    this.#secret ??= deriveSecret(this.#key, reign);
    const isEncrypted = this.#key !== null;
    const { channel, proof } = await credentialsOf(await this.#secret, seat);
    if (!this.#seats.has(seat)) return;
    const guest = this.#seat(++this.#lastClient, channel);
    this.#coordinator.join(guest.client, ({ buffer }, start, end, isWhole) => {
      guest.channel.postMessage(isWhole ? buffer : buffer.slice(start, end));
    });
    this.#lobby.postMessage({ kind: "admit", seat, reign, proof, isEncrypted, info });
    const leave = () => {
      this.#seats.delete(seat);
      this.#guests.delete(guest);
      guest.channel.close();
      guest.drained?.();
      this.#coordinator.leave(guest.client);
    };
    navigator.locks.request(lockOfSeat(seat), { signal: this.#closed.signal }, leave).catch(() => {});
  }

  #seat(client: number, name: string): Guest {
    const bare = openChannel<ToOwner, Counted>(name, (message) => this.#receive(guest, message));
    let sent = 0;
    const postMessage = (message: FromOwner) => bare.postMessage([isBeat(message) ? sent : sent++, message]);
    const channel = { ...bare, postMessage };
    const guest: Guest = { client, channel, silentBeats: 0 };
    this.#guests.add(guest);
    return guest;
  }

  #receive(guest: Guest, message: ToOwner): void {
    guest.silentBeats = 0;
    if (!("kind" in message)) this.#coordinator.request(new Uint8Array(message), guest.client);
    else if (message.kind === "bytes") this.#coordinator.feed(message.token, message.bytes, guest.client);
    else if (message.kind === "drained") guest.drained?.();
    else if (message.kind === "changeKey") {
      this.#keyChanges = this.#keyChanges.then(() => this.#changeKey(guest, message.key));
    }
  }

  /** The hub makes the request itself, so that it knows the key in force even if the tab that asked has gone. */
  async #changeKey(asker: Guest, key: Key): Promise<void> {
    const client = ++this.#lastClient;
    const failure = await new Promise<Failure | undefined>((resolve) => {
      this.#coordinator.join(client, (view, start, end) => {
        for (const bundle = new Reader(view, start, end); bundle.hasMore; ) {
          const frame = bundle.frame();
          frame.f64();
          const part = frame.u8();
          resolve(part === Part.failed ? { code: frame.text(), message: frame.text() } : undefined);
        }
      });
      const bundle = new Writer();
      const { request, write } = changeKeyCall(key);
      bundle.frame(1, request, write);
      this.#coordinator.request(bundle.take(), client);
    });
    this.#coordinator.leave(client);
    if (!failure) {
      [this.#key, this.#secret] = [key, undefined];
      for (const { channel } of this.#guests) channel.postMessage({ kind: "key", key });
    }
    asker.channel.postMessage({ kind: "keyChanged", failure });
  }
}
