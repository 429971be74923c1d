/**
 * A database in OPFS, shared by a site's tabs. Each waits in line for one Web Lock. The tab that has it owns the files
 * and runs the engine; the others follow it until their turn comes.
 *
 * A frozen tab would keep its lock and its files. So a tab that is about to freeze gives up both, and joins anew when
 * it wakes.
 */

import type { Connection } from "../connection.js";
import { BasaltError, closed } from "../errors.js";
import { compileEngine } from "../host.js";
import type { LocalTransport } from "../workers.js";
import { FILE_NAMES, kindOf, opfsDirectory, storageError, whenReleased } from "./files.js";
import { Follower, moved } from "./follower.js";
import type { Key } from "./key.js";
import { Link } from "./link.js";
import { Seat } from "./seat.js";
import { type Claim, mount, ownLink, type Site, type SiteEvents, unmount } from "./site.js";
import { BEAT_MILLISECONDS, type Channel, holdLock, type LobbyMessage, nameOf, openChannel } from "./tab-protocol.js";

/** A tab that has just closed frees its lock within this time. */
const EXCLUSIVE_WAIT_MILLISECONDS = 1000;

type Release = () => Promise<unknown>;

/** For what cannot be done while any tab has the database open. */
function holdAlone(path: string): Promise<Release> {
  return holdLock(nameOf(path), { signal: AbortSignal.timeout(EXCLUSIVE_WAIT_MILLISECONDS) }).catch(
    (error: unknown) => {
      if (kindOf(error) !== "TimeoutError" && kindOf(error) !== "AbortError") throw storageError(path, error);
      throw new BasaltError("LOCKED", `The database ${JSON.stringify(path)} is open. Close it in every tab first.`);
    },
  );
}

export class Tabs implements Site {
  readonly info: { path: string; isOwner: boolean; persisted: boolean };
  readonly #events: SiteEvents;
  readonly #lobby: Channel<LobbyMessage>;
  readonly #closed = new AbortController();
  /** Our place in the line for the lock, or the lock itself. */
  #place: AbortController | undefined;
  #release: Release | undefined;
  #link: Link | undefined;
  #own: Link<LocalTransport> | undefined;
  /** An engine that has not been opened. It is fetched early, since the network may be gone when our turn comes. */
  #spare: Link<LocalTransport> | undefined;
  #seat: Seat | undefined;
  #asleep: { until: Promise<void>; wake(): void } | undefined;

  constructor(path: string, events: SiteEvents) {
    this.info = { path, isOwner: false, persisted: false };
    this.#events = events;
    this.#lobby = openChannel(nameOf(path), (message: LobbyMessage) => {
      if (message.kind === "migrated") events.migrated(message.version);
    });
    const options = { signal: this.#closed.signal };
    navigator.permissions?.query({ name: "persistent-storage" }).then(
      (permission) => permission.addEventListener("change", () => this.#checkPersistence(), options),
      () => {},
    );
    if (typeof document === "undefined") return;
    document.addEventListener("freeze", () => this.#sleep(), options);
    document.addEventListener("resume", () => this.#wake(), options);
    addEventListener("pagehide", () => this.#sleep(), options);
    addEventListener("pageshow", () => this.#wake(), options);
  }

  async connect(claim: Claim): Promise<Link> {
    await this.#link?.end(moved());
    await this.#checkPersistence();
    if (claim.restore) this.#release = await holdAlone(this.info.path);
    while (this.#asleep) await this.#asleep.until;
    if (this.#closed.signal.aborted) throw closed();
    return this.#release ? this.#lead(claim) : this.#follow(claim);
  }

  changeKey(key: Key): Promise<void> {
    if (this.#seat && !this.#link?.isLost) return this.#seat.changeKey(key);
    return Promise.reject(new BasaltError("UNAVAILABLE", "The database is moving to another tab. Try again."));
  }

  announce(version: number): void {
    this.#lobby.postMessage({ kind: "migrated", version });
  }

  async leave(connection: Connection): Promise<void> {
    if (this.#own && this.#own === this.#link) await unmount(this.#own, connection);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#lobby.close();
    this.#wake();
    await Promise.all([this.#withdraw(closed()), this.#spare?.end(closed())]);
  }

  async #checkPersistence(): Promise<void> {
    this.info.persisted = await navigator.storage.persisted().catch(() => false);
  }

  async #follow({ options, key }: Claim): Promise<Link> {
    const link = new Link((listener) => new Follower(this.info.path, key, listener, this.#events));
    this.#link = link;
    this.info.isOwner = false;
    this.#joinLine();
    this.#spare ??= ownLink(options);
    compileEngine().catch(() => {});
    await link.setup.open(options);
    this.#seat = link.transport.seat;
    return link;
  }

  #joinLine(): void {
    if (this.#place) return;
    const place = new AbortController();
    this.#place = place;
    const granted = (release: Release) => {
      if (place.signal.aborted) return void release();
      this.#release = release;
      void this.#link?.end(moved());
    };
    const refused = (error: unknown) => {
      if (!place.signal.aborted) void this.#link?.end(storageError(this.info.path, error));
    };
    holdLock(nameOf(this.info.path), { signal: place.signal }).then(granted, refused);
  }

  async #lead(claim: Claim): Promise<Link> {
    const { path } = this.info;
    const link = this.#spare?.isLost === false ? this.#spare : ownLink(claim.options);
    this.#spare = undefined;
    this.#link = this.#own = link;
    this.info.isOwner = true;
    const [reign, ownChannel] = [crypto.randomUUID(), crypto.randomUUID()];
    const beat = () => this.#lobby.postMessage({ kind: "opening", reign });
    const timer = setInterval(beat, BEAT_MILLISECONDS);
    beat();
    try {
      await mount(link, { path }, claim);
    } catch (error) {
      // Another tab may fare better, and must not wait for this one meanwhile.
      await this.#withdraw(moved());
      throw error;
    } finally {
      clearInterval(timer);
    }
    const seat = new Seat(ownChannel, this.#events);
    this.#seat = seat;
    void link.lost.then(() => seat.close());
    const { info } = link.transport;
    await link.step(link.transport.command({ action: "share", path, reign, key: claim.key, info, ownChannel }));
    return link;
  }

  /** Does all of it before it first waits, because a page that is freezing runs nothing afterwards. */
  async #withdraw(cause: BasaltError): Promise<void> {
    const [ended, released] = [this.#link?.end(cause), this.#release?.()];
    this.#place?.abort();
    this.#place = this.#release = undefined;
    await Promise.allSettled([ended, released]);
  }

  #sleep(): void {
    if (this.#asleep) return;
    let wake = () => {};
    const until = new Promise<void>((resolve) => {
      wake = resolve;
    });
    this.#asleep = { until, wake };
    void this.#withdraw(new BasaltError("MOVED", "The browser froze this tab."));
  }

  #wake(): void {
    this.#asleep?.wake();
    this.#asleep = undefined;
  }
}

/** Removes the database's own files, and its folder if nothing else is in it. */
export async function deleteFromOpfs(path: string): Promise<boolean> {
  const release = await holdAlone(path);
  const isFound = (action: Promise<unknown>) =>
    action.then(
      () => true,
      (error: unknown) => (kindOf(error) === "NotFoundError" ? false : Promise.reject(error)),
    );
  const remove = async (names: string[]) =>
    (await opfsDirectory(names.slice(0, -1), false)).removeEntry(names.at(-1) as string);
  try {
    let existed = false;
    for (const name of FILE_NAMES) {
      if (await isFound(whenReleased(() => remove([...path.split("/"), name])))) existed = true;
    }
    if (existed) await remove(path.split("/")).catch(() => {});
    return existed;
  } finally {
    await release();
  }
}
