import type { Bytes } from "../messages.js";

interface Entry {
  address: string;
  version: string;
  start: number;
  bytes: Bytes;
}

/** What an entry counts as beyond its bytes, which keeps the entries few enough to search one by one. */
const ENTRY_BYTES = 4096;

/** Ranges of remote files. Those that were used longest ago make room for new ones. */
export class RangeCache {
  readonly #limit: number;
  /** In the order of their last use. */
  readonly #entries = new Set<Entry>();
  #used = 0;

  constructor(limit = 64 << 20) {
    this.#limit = limit;
  }

  /** Gives a copy. */
  get(address: string, version: string, start: number, end: number): Bytes | undefined {
    for (const entry of this.#entries) {
      if (entry.address !== address) continue;
      if (entry.version !== version) this.#drop(entry);
      else if (entry.start <= start && end <= entry.start + entry.bytes.length) {
        this.#entries.delete(entry);
        this.#entries.add(entry);
        return entry.bytes.slice(start - entry.start, end - entry.start);
      }
    }
    return undefined;
  }

  /** Keeps a copy. */
  put(address: string, version: string, start: number, bytes: Bytes): void {
    if (bytes.length + ENTRY_BYTES > this.#limit) return;
    this.#used += bytes.length + ENTRY_BYTES;
    for (const entry of this.#entries) if (this.#used > this.#limit) this.#drop(entry);
    this.#entries.add({ address, version, start, bytes: bytes.slice() });
  }

  #drop(entry: Entry): void {
    this.#entries.delete(entry);
    this.#used -= entry.bytes.length + ENTRY_BYTES;
  }
}
