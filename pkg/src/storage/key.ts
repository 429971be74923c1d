import type { Call } from "../connection.js";
import type { EncryptionKey } from "../options.js";
import { Request, Tag, type Writer } from "../wire.js";

/** `null` is no encryption. */
export type Key = EncryptionKey | null;

const ENTROPY_BYTES = 32;

/** Adds new random bytes each time, from which the engine makes its salts and nonces. */
export function writeKey(out: Writer, key: Key): Writer {
  if (key === null) return out.u8(Tag.null);
  if (typeof key === "string") out.u8(Tag.text).text(key);
  else out.u8(Tag.blob).bytes(key);
  return out.raw(crypto.getRandomValues(new Uint8Array(ENTROPY_BYTES)));
}

/** A copy, because the key is needed again at each reopening and its owner may wipe the bytes. */
export function keepKey(key: Key | undefined): Key {
  return key instanceof Uint8Array ? new Uint8Array(key) : (key ?? null);
}

export function changeKeyCall(key: Key): Call {
  return { request: Request.changeKey, write: (out) => writeKey(out, key) };
}
