/** A file as src/wasm/src/files.rs calls it. No exception may cross into WebAssembly, so a failure is a number. */

import { messageOf } from "../errors.js";
import { type Handle, isFull } from "./files.js";

const FAILED = -1;
const FULL = -2;

export class EngineFile {
  readonly #handle: Handle;
  readonly #view: (address: number, length: number) => Uint8Array;
  #failure = "";

  constructor(handle: Handle, view: (address: number, length: number) => Uint8Array) {
    this.#handle = handle;
    this.#view = view;
  }

  size(): number {
    return this.#attempt(() => this.#handle.getSize());
  }

  read(at: number, address: number, length: number): number {
    return this.#attempt(() => {
      const count = this.#handle.read(this.#view(address, length), { at });
      if (count !== length) throw new Error(`reading ${length} bytes at offset ${at} gave ${count}`);
    });
  }

  write(at: number, address: number, length: number): number {
    return this.#attempt(() => {
      // At the quota, Chromium answers with an error number as the count, and Firefox with a short count.
      if (this.#handle.write(this.#view(address, length), { at }) === length) return;
      throw new DOMException("the site's storage quota is used up", "QuotaExceededError");
    });
  }

  truncate(size: number): number {
    return this.#attempt(() => this.#handle.truncate(size));
  }

  flush(): number {
    return this.#attempt(() => this.#handle.flush());
  }

  /** Writes the cause of the last failure, and gives its length. */
  explain(address: number, room: number): number {
    const cause = new TextEncoder().encode(this.#failure).subarray(0, room);
    this.#view(address, room).set(cause);
    return cause.length;
  }

  #attempt(action: () => unknown): number {
    try {
      return Number(action() ?? 0);
    } catch (error) {
      this.#failure = messageOf(error);
      return isFull(error) ? FULL : FAILED;
    }
  }
}
