/** A stored database's files, as the engine's thread uses them: in OPFS, or in a directory in Node. */

import { BasaltError, messageOf } from "../errors.js";
import { node } from "../node.js";
import { sleep } from "../signals.js";

/** In the order in which they are given to the engine, and deleted. */
export const FILE_NAMES = ["basalt.data", "basalt.log"] as const;

export interface Location {
  path: string;
  /** In Node, the file that marks the directory as ours. */
  lock?: string;
}

/** The shape of OPFS's sync access handle, which TypeScript declares only for workers. */
export interface Handle {
  getSize(): number;
  read(bytes: Uint8Array, options: { at: number }): number;
  write(bytes: Uint8Array, options: { at: number }): number;
  truncate(size: number): void;
  flush(): void;
  close(): void;
}

type SyncFile = FileSystemFileHandle & { createSyncAccessHandle(): Promise<Handle> };

/** A browser frees a dead worker's handles a little after its lock, and gives a busy worker two seconds to die. */
const HANDLE_WAIT_MILLISECONDS = 6000;
const HANDLE_RETRY_MILLISECONDS = 10;
/** How long a look at the lock file vouches for it. Well under the time after which another machine may take it. */
const LOCK_TRUST_MILLISECONDS = 1000;

/** Node's code for a failure, or the name of a `DOMException`. */
export function kindOf(error: unknown): unknown {
  return error instanceof DOMException ? error.name : (error as { code?: unknown } | undefined)?.code;
}

export function isFull(error: unknown): boolean {
  return ["QuotaExceededError", "ENOSPC", "EDQUOT", "EFBIG"].includes(kindOf(error) as string);
}

export function storageError(path: string, cause: unknown): BasaltError {
  if (cause instanceof BasaltError) return cause;
  const message = `Could not use the database at ${JSON.stringify(path)}: ${messageOf(cause)}`;
  return new BasaltError(isFull(cause) ? "STORAGE_FULL" : "IO", message, { cause });
}

export async function opfsDirectory(names: string[], create: boolean): Promise<FileSystemDirectoryHandle> {
  let directory = await navigator.storage.getDirectory();
  for (const name of names) directory = await directory.getDirectoryHandle(name, { create });
  return directory;
}

/** Tries again while the file is still held by a worker that is ending. */
export async function whenReleased<T>(action: () => Promise<T>): Promise<T> {
  for (let waited = 0; ; waited += HANDLE_RETRY_MILLISECONDS) {
    try {
      return await action();
    } catch (error) {
      if (kindOf(error) !== "NoModificationAllowedError" && kindOf(error) !== "InvalidStateError") throw error;
      if (waited >= HANDLE_WAIT_MILLISECONDS) {
        throw new BasaltError("LOCKED", "Another tab or worker still holds the database's files. Close it.");
      }
      await sleep(HANDLE_RETRY_MILLISECONDS);
    }
  }
}

async function openInOpfs({ path }: Location, name: string): Promise<Handle> {
  const directory = await opfsDirectory(path.split("/"), true);
  const file = (await directory.getFileHandle(name, { create: true })) as SyncFile;
  return whenReleased(() => file.createSyncAccessHandle());
}

/** @internal Makes the names in a directory durable. Windows cannot, and has no need to. */
export function flushDirectory({ syncFs: fs }: NonNullable<typeof node>, path: string): void {
  if (process.platform === "win32") return;
  const directory = fs.openSync(path, "r");
  try {
    fs.fsyncSync(directory);
  } finally {
    fs.closeSync(directory);
  }
}

function openInDirectory(host: NonNullable<typeof node>, { path, lock }: Location, name: string): Handle {
  const fs = host.syncFs;
  let file = fs.openSync(host.path.join(path, name), fs.constants.O_RDWR | fs.constants.O_CREAT);
  let trustedUntil = 0;
  const owned = () => {
    if (!lock || Date.now() < trustedUntil) return file;
    if (!fs.existsSync(lock)) throw new Error(`${lock} was removed, so another process may have the database open`);
    fs.utimesSync(lock, new Date(), new Date());
    trustedUntil = Date.now() + LOCK_TRUST_MILLISECONDS;
    return file;
  };
  const whole = (move: typeof fs.readSync) => (bytes: Uint8Array, options: { at: number }) => {
    let done = 0;
    for (let moved = -1; moved !== 0 && done < bytes.length; done += moved) {
      moved = move(owned(), bytes, done, bytes.length - done, options.at + done);
    }
    return done;
  };
  return {
    getSize: () => fs.fstatSync(file).size,
    read: whole(fs.readSync),
    write: whole(fs.writeSync as typeof fs.readSync),
    truncate: (size) => fs.ftruncateSync(owned(), size),
    flush: () => fs.fdatasyncSync(file),
    close() {
      fs.closeSync(file);
      // The number may soon be another file's.
      file = -1;
    },
  };
}

/** Opens every file, and creates those that are missing. The caller holds the database's lock. */
export async function openFiles(location: Location): Promise<Handle[]> {
  const handles: Handle[] = [];
  try {
    for (const name of FILE_NAMES) {
      handles.push(node ? openInDirectory(node, location, name) : await openInOpfs(location, name));
    }
    if (node) flushDirectory(node, location.path);
    return handles;
  } catch (error) {
    for (const handle of handles) handle.close();
    throw storageError(location.path, error);
  }
}
