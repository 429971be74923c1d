/**
 * What the tabs of one stored database say to each other.
 *
 * All of them hear the database's **lobby**, where the owner announces itself and others ask to join. Calls travel on
 * a **seat**, a channel of one tab's own whose name is derived from the key. Channels cannot be listed, so a tab
 * without the key can neither make calls nor overhear them, and the key itself never crosses the lobby.
 */

import type { Bytes, Failure } from "../messages.js";
import type { Info } from "../workers.js";
import type { Key } from "./key.js";

/** Set by the bundler: differs between any two builds that might not understand each other. */
declare const BUILD: string;
export const build = BUILD;

/** How often the owner gives a sign of life. Silence is counted in these, so that a tab's own sleep does not count. */
export const BEAT_MILLISECONDS = 1000;
/** OWASP's figure for PBKDF2-HMAC-SHA-256. It guards only the answer to a join; the files have Argon2id. */
const PASSPHRASE_ROUNDS = 600_000;

/** Tabs of every version must go on understanding `owner`, `join` and `build`, to tell their users to reload. */
export type LobbyMessage =
  /** `reign` is new each time that the files are opened. Sent from then until the engine can take others. */
  | { kind: "opening"; reign: string }
  | { kind: "owner"; reign: string; build: string }
  | { kind: "join"; seat: string; build: string }
  | { kind: "admit"; seat: string; reign: string; proof: string; isEncrypted: boolean; info: Info }
  /** A tab has brought the database to this many migrations. */
  | { kind: "migrated"; version: number };

/** A bare buffer is a bundle of frames. */
export type ToOwner =
  | ArrayBuffer
  | { kind: "bytes"; token: number; bytes: Bytes }
  | { kind: "beat" }
  | { kind: "changeKey"; key: Key }
  /** The answer to `leaving`: the tab's writes have ended, and it holds back new calls. */
  | { kind: "drained" };

export type FromOwner =
  | ArrayBuffer
  | { kind: "beat" }
  | { kind: "key"; key: Key }
  | { kind: "keyChanged"; failure?: Failure }
  | { kind: "leaving" };

/**
 * With how many messages other than beats came before it. Chromium drops what a channel brings while the page is paused,
 * as at a breakpoint, and a tab must find that out.
 */
export type Counted = [before: number, message: FromOwner];

export const isBeat = (message: FromOwner) => "kind" in message && message.kind === "beat";

export interface Channel<Out> {
  postMessage(message: Out): void;
  close(): void;
}

export function openChannel<In, Out = In>(name: string, receive: (message: In) => void): Channel<Out> {
  const channel = new BroadcastChannel(name);
  channel.onmessage = ({ data }: MessageEvent<In>) => receive(data);
  let isOpen = true;
  return {
    postMessage: (message) => isOpen && channel.postMessage(message),
    close() {
      isOpen = false;
      channel.close();
    },
  };
}

/** The name of both the lobby and the owner's Web Lock. */
export const nameOf = (path: string) => `basalt:${path}`;
/** A tab holds this Web Lock for as long as it has the seat, so the owner hears of its death. */
export const lockOfSeat = (seat: string) => `basalt-seat:${seat}`;

/** Waits for a Web Lock, and gives the function that releases it. */
export function holdLock(name: string, options: LockOptions = {}): Promise<() => Promise<unknown>> {
  return new Promise((resolve, reject) => {
    const held: Promise<unknown> = navigator.locks.request(name, options, () => {
      return new Promise<void>((release) => {
        resolve(() => {
          release();
          return held;
        });
      });
    });
    held.catch(reject);
  });
}

const encoder = new TextEncoder();

/** What the owner and the tabs that have the key share during one reign. */
export async function deriveSecret(key: Key, reign: string): Promise<CryptoKey> {
  const isPassphrase = typeof key === "string";
  const bytes = isPassphrase ? encoder.encode(key.normalize()) : new Uint8Array(key ?? [0]);
  const material = await crypto.subtle.importKey("raw", bytes, "PBKDF2", false, ["deriveKey"]);
  const iterations = isPassphrase ? PASSPHRASE_ROUNDS : 1;
  const method = { name: "PBKDF2", hash: "SHA-256", salt: encoder.encode(reign), iterations };
  return crypto.subtle.deriveKey(method, material, { name: "HMAC", hash: "SHA-256", length: 256 }, false, ["sign"]);
}

/** A seat's channel, which is secret, and the proof by which a tab learns whether its key gave the same name. */
export async function credentialsOf(secret: CryptoKey, seat: string): Promise<{ channel: string; proof: string }> {
  const sign = async (purpose: string) => {
    const signature = await crypto.subtle.sign("HMAC", secret, encoder.encode(`${purpose}:${seat}`));
    return btoa(String.fromCharCode(...new Uint8Array(signature)));
  };
  return { channel: `basalt-seat:${await sign("channel")}`, proof: await sign("proof") };
}
