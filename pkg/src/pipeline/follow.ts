/**
 * Follows a file in Node as it grows, is rotated or is truncated.
 *
 * A file is known by its inode and a digest of its first bytes, which tells a truncated one that has grown again, and
 * a new one that got the inode of an old one. The engine stores that name with the position.
 */

import type { FileHandle } from "node:fs/promises";
import { invalidArgument } from "../errors.js";
import { node } from "../node.js";
import { sleep } from "../signals.js";
import type { Inlet, Position } from "./inlet.js";
import type { AnyInput } from "./setup.js";
import type { Opener } from "./sources.js";

const HEAD_BYTES = 1024;
const CHUNK_BYTES = 1 << 20;
/** A stop still reads this much of what has been written. The rest is left for the next run. */
const LAST_CHUNKS = 8;
const LINE_FEED = 10;

const host = node as NonNullable<typeof node>;

class Followed {
  readonly handle: FileHandle;
  readonly inode: string;
  offset = 0;
  #head = new Uint8Array();

  constructor(handle: FileHandle, inode: string) {
    this.handle = handle;
    this.inode = inode;
  }

  static async open(path: string): Promise<Followed | undefined> {
    const handle = await host.fs.open(path).catch(unlessMissing);
    return handle && new Followed(handle, String((await handle.stat({ bigint: true })).ino));
  }

  get name(): string {
    const digest = process.getBuiltinModule("node:crypto").createHash("sha256").update(this.#head).digest("hex");
    return `${this.inode}:${this.#head.length}:${digest.slice(0, 16)}`;
  }

  async size(): Promise<number> {
    return (await this.handle.stat()).size;
  }

  async read(start: number, length: number): Promise<Uint8Array<ArrayBuffer>> {
    const bytes = new Uint8Array(Math.max(0, length));
    return bytes.subarray(0, (await this.handle.read(bytes, 0, bytes.length, start)).bytesRead);
  }

  async moveTo(offset: number, headBytes = Math.min(offset, HEAD_BYTES)): Promise<void> {
    this.offset = offset;
    this.#head = await this.read(0, headBytes);
  }

  /** Goes on from a stored position, if this is its file or a copy of that. */
  async resume({ file, bytes }: Position): Promise<boolean> {
    await this.moveTo(bytes, Number(file.split(":")[1]) || 0);
    if (this.name === file.replace(/^\d+/, this.inode) && bytes <= (await this.size())) return true;
    await this.moveTo(0);
    return false;
  }

  /** The next bytes, of which there may be none yet. Gives nothing if the file has been truncated, and starts over. */
  async next(): Promise<Uint8Array | undefined> {
    const size = await this.size();
    const chunk = await this.read(this.offset, Math.min(size - this.offset, CHUNK_BYTES));
    const head = await this.read(0, HEAD_BYTES);
    if (size < this.offset || this.#head.some((byte, at) => byte !== head[at])) return void (await this.moveTo(0));
    this.offset += chunk.length;
    this.#head = head.subarray(0, this.offset);
    return chunk;
  }
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

async function inodeOf(path: string): Promise<string | undefined> {
  return (await host.fs.stat(path, { bigint: true }).catch(unlessMissing))?.ino.toString();
}

/**
 * The file of a stored position, under whatever name it has now, and those that were rotated after it. If it has been
 * copied and truncated, the copy takes its place, provided that more was read than the lines that every file starts with.
 */
async function findRotated(path: string, start: Position, headerLines: number): Promise<Followed[]> {
  const [folder, stem] = [host.path.dirname(path), host.path.parse(path).name];
  const siblings = [];
  for (const name of await host.fs.readdir(folder)) {
    const sibling = host.path.join(folder, name);
    const stats = name.startsWith(stem)
      ? await host.fs.stat(sibling, { bigint: true }).catch(unlessMissing)
      : undefined;
    if (stats?.isFile()) siblings.push({ sibling, stats, pattern: name.replace(/\d+/g, "0") });
  }
  siblings.sort((one, other) => Number(one.stats.mtimeNs - other.stats.mtimeNs));
  const own = siblings.filter(({ stats }) => start.file.startsWith(`${stats.ino}:`));
  const copies = siblings.filter(({ sibling }) => sibling !== path && start.lines > headerLines).reverse();
  for (const known of [...own, ...copies]) {
    const first = await Followed.open(known.sibling);
    if (!first || !(await first.resume(start))) {
      await first?.handle.close();
      continue;
    }
    const isLater = ({ stats, pattern }: typeof known) =>
      known.sibling !== path && pattern === known.pattern && stats.mtimeNs > known.stats.mtimeNs;
    const later = await Promise.all(siblings.filter(isLater).map(({ sibling }) => Followed.open(sibling)));
    return [first, ...later.filter((file) => file !== undefined)];
  }
  return [];
}

class Follower {
  readonly #path: string;
  readonly #input: AnyInput;
  readonly #inlet: Inlet;
  /** The one being read, and those that have had the path since. */
  #files: Followed[] = [];

  constructor(path: string, input: AnyInput, inlet: Inlet) {
    this.#path = path;
    this.#input = input;
    this.#inlet = inlet;
  }

  async run(signal: AbortSignal, start: Position): Promise<boolean> {
    const [ended, pollMs] = [new AbortController(), this.#input.pollMs ?? 100];
    let watching: Promise<void> | undefined;
    try {
      await this.#start(start);
      // Apart from reading, so that a stall misses no rotation. What fails here fails the next look of the reader too.
      watching = (async () => {
        for (; !ended.signal.aborted; await sleep(pollMs, ended.signal)) await this.#look().catch(() => {});
      })();
      for (let left = LAST_CHUNKS; left > 0 && !this.#inlet.hasEnded; await this.#inlet.ready()) {
        const isStopping = signal.aborted;
        if (await this.#advance()) left -= Number(isStopping);
        else if (isStopping) break;
        else await sleep(pollMs, signal);
      }
      return false;
    } finally {
      ended.abort();
      await watching;
      await Promise.allSettled(this.#files.map((file) => file.handle.close()));
    }
  }

  async #start(start: Position): Promise<void> {
    // A file may be yet to come, but its folder must be there.
    await host.fs.access(host.path.dirname(this.#path));
    const hasHeader = this.#input.format === "csv" && !this.#input.names;
    if (start.file) this.#files = await findRotated(this.#path, start, Number(hasHeader));
    await this.#look();
    const [file] = this.#files;
    const skips = !start.file && this.#input.from === "end";
    if (file && skips) {
      const from = Math.max(0, (await file.size()) - CHUNK_BYTES);
      await file.moveTo(from + (await file.read(from, CHUNK_BYTES)).lastIndexOf(LINE_FEED) + 1);
    }
    if (!file?.offset) {
      // Without a stored position, the next run would pass over what is written until then.
      if (skips) this.#inlet.seek({ file: file?.name ?? "none", bytes: 0, lines: 0 });
      return;
    }
    if (hasHeader) {
      const head = await file.read(0, CHUNK_BYTES);
      this.#inlet.bytes(head.subarray(0, head.indexOf(LINE_FEED) + 1));
    }
    this.#inlet.seek({ file: file.name, bytes: file.offset, lines: start.lines });
  }

  /** Opens the file that has the path now, if it is a new one. */
  async #look(): Promise<void> {
    const isNew = (inode: string | undefined) =>
      inode !== undefined && this.#files.every((file) => file.inode !== inode);
    const file = isNew(await inodeOf(this.#path)) ? await Followed.open(this.#path) : undefined;
    if (file && isNew(file.inode)) this.#files.push(file);
    else await file?.handle.close();
  }

  /** Says whether there was anything to do. */
  async #advance(): Promise<boolean> {
    await this.#look();
    const [file, ...later] = this.#files;
    if (!file) return false;
    // A writer goes on with the old file until it has begun a new one.
    const isSuperseded = later.length > 0 && (await Promise.all(later.map((next) => next.size()))).some(Boolean);
    const chunk = await file.next();
    if (chunk?.length) this.#inlet.bytes(chunk, file.name);
    else if (chunk && !isSuperseded) return false;
    else {
      if (chunk) await this.#files.shift()?.handle.close();
      this.#inlet.seek({ file: (this.#files[0] as Followed).name, bytes: 0, lines: 0 });
    }
    return true;
  }
}

export function openFollowed(input: AnyInput): Opener {
  if (!node) throw invalidArgument("Only Node can follow a file.");
  const path = input.path instanceof URL ? node.url.fileURLToPath(input.path) : node.path.resolve(input.path as string);
  return {
    facts: { isLive: true, format: input.format ?? "lines", followed: path },
    read: (inlet, signal, start) => new Follower(path, input, inlet).run(signal, start),
    drains: true,
  };
}
