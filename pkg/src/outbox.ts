/** Gathers the frames that the engine writes for one client during a turn into bundles. */

import { BUNDLE_HEADER_BYTES, padded } from "./wire.js";

/** Small answers share a buffer of this size, because allocating one costs as much as a lookup does. */
const SLAB_BYTES = 8192;

/** Takes a bundle of answers, whose bytes are never written again. With `isWhole`, nothing else is in its buffer. */
export type Deliver = (view: DataView<ArrayBuffer>, start: number, end: number, isWhole: boolean) => void;

export class Outbox {
  readonly #view: (address: number, length: number) => Uint8Array;
  readonly #deliver: Deliver;
  #slab = new Uint8Array(SLAB_BYTES);
  #slabView = new DataView(this.#slab.buffer);
  /** The part of the slab that has not been handed over, and what earlier slabs hold that has not either. */
  #start = 0;
  #end = 0;
  readonly #full: Parameters<Deliver>[] = [];

  constructor(view: (address: number, length: number) => Uint8Array, deliver: Deliver) {
    this.#view = view;
    this.#deliver = deliver;
  }

  /** Called by the engine. */
  post(address: number, length: number): void {
    const size = BUNDLE_HEADER_BYTES + padded(length);
    if (this.#end + size > this.#slab.length) {
      if (this.#start < this.#end) this.#full.push([this.#slabView, this.#start, this.#end, false]);
      this.#slab = new Uint8Array(Math.max(size, SLAB_BYTES));
      this.#slabView = new DataView(this.#slab.buffer);
      this.#start = this.#end = 0;
    }
    this.#slabView.setUint32(this.#end, length, true);
    this.#slab.set(this.#view(address, length), this.#end + BUNDLE_HEADER_BYTES);
    this.#end += size;
    if (size >= SLAB_BYTES) {
      this.#full.push([this.#slabView, 0, size, true]);
      this.#start = size;
    }
  }

  /** Call it only once the engine has returned, because whoever takes an answer may make a request. */
  flush(): void {
    if (this.#full.length > 0) for (const bundle of this.#full.splice(0)) this.#deliver(...bundle);
    const start = this.#start;
    this.#start = this.#end;
    if (start < this.#end) this.#deliver(this.#slabView, start, this.#end, false);
  }
}
