/** A database in a directory, in Node. One process has it from opening to closing, also while it reopens after a trap. */

import type { Connection } from "../connection.js";
import { closed } from "../errors.js";
import type { node } from "../node.js";
import type { LocalTransport } from "../workers.js";
import { type DirectoryLock, lockDirectory } from "./directory-lock.js";
import { FILE_NAMES, flushDirectory } from "./files.js";
import { changeKeyCall, type Key } from "./key.js";
import type { Link } from "./link.js";
import { type Claim, mount, ownLink, type Site, type SiteEvents, unmount } from "./site.js";

type Host = NonNullable<typeof node>;

export class Directory implements Site {
  readonly info: { path: string; isOwner: true; persisted: true };
  readonly #events: SiteEvents;
  readonly #lock: Promise<DirectoryLock>;
  #link: Link<LocalTransport> | undefined;
  #isClosed = false;

  constructor(host: Host, path: string, events: SiteEvents) {
    this.info = { path, isOwner: true, persisted: true };
    this.#events = events;
    this.#lock = lockDirectory(host, path);
  }

  async connect(claim: Claim): Promise<Link> {
    const { file } = await this.#lock;
    await this.#link?.end(closed());
    if (this.#isClosed) throw closed();
    const link = ownLink(claim.options);
    this.#link = link;
    await mount(link, { path: this.info.path, lock: file }, claim);
    return link;
  }

  async changeKey(key: Key, connection: Connection): Promise<void> {
    await connection.request(changeKeyCall(key));
    this.#events.key(key);
  }

  async leave(connection: Connection): Promise<void> {
    if (this.#link) await unmount(this.#link, connection);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#link?.end(closed());
    await (await this.#lock.catch(() => undefined))?.release();
  }
}

/** Removes the database's own files, and the directory if nothing else is in it. */
export async function deleteDirectory(host: Host, path: string): Promise<boolean> {
  const files = FILE_NAMES.map((name) => host.path.join(path, name));
  if (!files.some((file) => host.syncFs.existsSync(file))) return false;
  const lock = await lockDirectory(host, path);
  try {
    for (const file of files) await host.fs.rm(file, { force: true });
    flushDirectory(host, path);
  } finally {
    await lock.release();
  }
  await host.fs.rmdir(path).catch(() => {});
  return true;
}
