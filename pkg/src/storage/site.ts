/** Where a database is stored, and how this page or process comes by an engine for it. */

import type { Connection } from "../connection.js";
import { localEngine } from "../local.js";
import type { OpenOptions } from "../options.js";
import { Request } from "../wire.js";
import type { Info, LocalTransport } from "../workers.js";
import { type Filling, recover } from "./copies.js";
import type { Location } from "./files.js";
import type { FollowerEvents } from "./follower.js";
import type { Key } from "./key.js";
import { Link } from "./link.js";

export interface Claim {
  options: OpenOptions;
  key: Key;
  restore?: Filling;
}

export interface SiteEvents extends FollowerEvents {
  migrated(version: number): void;
}

export interface Site {
  readonly info: Pick<Info, "path" | "isOwner" | "persisted">;
  /** Ends the last link, if it has not ended, and makes another. */
  connect(claim: Claim): Promise<Link>;
  changeKey(key: Key, connection: Connection): Promise<void>;
  /** Tells the other tabs that the database has had this many migrations. */
  announce?(version: number): void;
  /** Readies an orderly end, if the engine is our own. */
  leave(connection: Connection): Promise<void>;
  close(): Promise<void>;
}

export function ownLink(options: OpenOptions): Link<LocalTransport> {
  return new Link((listener) => localEngine(options, listener));
}

/** Opens the files, whose lock the caller holds, in a new engine. */
export async function mount(link: Link<LocalTransport>, location: Location, claim: Claim): Promise<void> {
  const { options, key, restore = recover } = claim;
  await link.setup.open(options);
  link.transport.keepAlive(true);
  await link.step(link.transport.command({ action: "mount", ...location }));
  await restore(link.setup, key);
}

/** Lets the other tabs finish, and leaves the files in the state that is quickest to open. */
export async function unmount(link: Link<LocalTransport>, connection: Connection): Promise<void> {
  link.transport.keepAlive(true);
  await link.step(link.transport.command({ action: "dismiss" }));
  await link.step(connection.request({ request: Request.checkpoint, isLast: true }));
}
