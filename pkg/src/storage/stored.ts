/** A stored database's transport: it keeps an engine at hand, its own or another tab's, for as long as it is open. */

import type { BasaltError } from "../errors.js";
import type { Bytes } from "../messages.js";
import { node } from "../node.js";
import type { OpenOptions } from "../options.js";
import { barrierCall } from "../run.js";
import { sleep } from "../signals.js";
import type { Info, Listener, Transport } from "../workers.js";
import { type Key, keepKey } from "./key.js";
import type { Link } from "./link.js";
import { checkSchema, outdated } from "./migrations.js";
import { ResumingConnection } from "./resuming.js";
import type { Claim, Site, SiteEvents } from "./site.js";

/** An engine that keeps dying this young is reopened ever more slowly, up to this long after. */
const YOUNG_MILLISECONDS = 5000;
/** After this many such deaths in a row, a standing call may be the cause, and all are ended. */
const YOUNG_DEATHS = 3;
/** The causes after which another engine is sought. In a browser, one may fail to start only for want of a network. */
const PASSING = ["UNAVAILABLE", "LOCKED", ...(node ? [] : ["WORKER_DIED", "OPEN_FAILED"])];
const RETRY_MILLISECONDS = 1000;

export type StoredConnection = ResumingConnection<Stored>;

/** `restore` is for the first engine only. */
export function connectStored(options: OpenOptions, site: (events: SiteEvents) => Site, restore?: Claim["restore"]) {
  const connection: StoredConnection = new ResumingConnection(
    (listener) => new Stored(options, site, restore, listener, () => connection),
  );
  return connection;
}

export class Stored implements Transport {
  readonly #options: OpenOptions;
  readonly #site: Site;
  readonly #listener: Listener;
  readonly #connection: () => StoredConnection;
  #restore: Claim["restore"];
  /** The key, and after it one that it may have been changed to. */
  #keys: Key[];
  #link: Link | undefined;
  #engineInfo: Info = { threads: 1, reason: "" };
  #keepsAlive = true;
  #ended: Promise<void> | undefined;

  constructor(
    options: OpenOptions,
    site: (events: SiteEvents) => Site,
    restore: Claim["restore"],
    listener: Listener,
    connection: () => StoredConnection,
  ) {
    this.#options = options;
    this.#restore = restore;
    this.#listener = listener;
    this.#connection = connection;
    this.#keys = [keepKey(options.key)];
    this.#site = site({
      key: (key) => {
        this.#keys = [key];
      },
      leaving: async () => this.#link && connection().drain(),
      migrated: (version) => {
        const known = options.migrations?.length ?? version;
        if (version > known) void connection().finish(outdated(version, known));
      },
    });
  }

  get info(): Info {
    return { ...(this.#link?.transport.info ?? this.#engineInfo), ...this.#site.info };
  }

  get isOnThisThread(): boolean {
    return this.#link?.transport.isOnThisThread ?? false;
  }

  async open(): Promise<void> {
    for (;;) {
      try {
        return void this.#serve(await this.#connect());
      } catch (error) {
        if ((error as BasaltError).code !== "MOVED" || this.#restore) throw error;
      }
    }
  }

  request(bundle: Bytes, isAlone: boolean): void {
    this.#link?.transport.request(bundle, isAlone);
  }

  feed(token: number, bytes: Bytes): void {
    this.#link?.transport.feed(token, bytes);
  }

  keepAlive(wanted: boolean): void {
    this.#keepsAlive = wanted;
    this.#link?.transport.keepAlive(wanted);
  }

  announce(version: number): void {
    this.#site.announce?.(version);
  }

  async changeKey(key: Key): Promise<void> {
    await this.#connection().request(barrierCall());
    this.#keys.push(key);
    await this.#site.changeKey(key, this.#connection());
  }

  async leave(): Promise<void> {
    // Every commit is in the log already, so a failure here loses nothing.
    if (this.#link) await this.#site.leave(this.#connection()).catch(() => {});
  }

  terminate(): Promise<void> {
    this.#ended ??= this.#site.close();
    return this.#ended;
  }

  async #connect(): Promise<Link> {
    for (let index = 0; ; index++) {
      const key = this.#keys[index] as Key;
      try {
        const link = await this.#site.connect({ options: this.#options, key, restore: this.#restore });
        this.#restore = undefined;
        await checkSchema(link.setup, this.#options.migrations);
        return link;
      } catch (error) {
        if ((error as BasaltError).code !== "WRONG_KEY" || index >= this.#keys.length - 1) throw error;
      }
    }
  }

  async #serve(first: Link): Promise<void> {
    const connection = this.#connection();
    let youngDeaths = 0;
    for (let link: Link | undefined = first; link; link = await this.#reconnect()) {
      const born = performance.now();
      link.answers = link.isLost ? link.answers : this.#listener.answers;
      this.#link = link;
      link.transport.keepAlive(this.#keepsAlive);
      connection.attach(!this.#site.info.isOwner);
      const cause = await link.lost;
      [this.#link, this.#engineInfo] = [undefined, link.transport.info];
      if (this.#ended) return;
      connection.detach(cause);
      if (cause.code === "UNAVAILABLE") connection.giveUp(cause);
      if (cause.code !== "WORKER_DIED") continue;
      youngDeaths = performance.now() - born < YOUNG_MILLISECONDS ? youngDeaths + 1 : 0;
      if (youngDeaths < YOUNG_DEATHS) continue;
      connection.giveUp(cause, false);
      await sleep(Math.min(2 ** youngDeaths, YOUNG_MILLISECONDS));
    }
  }

  async #reconnect(): Promise<Link | undefined> {
    while (!this.#ended) {
      try {
        return await this.#connect();
      } catch (error) {
        const cause = error as BasaltError;
        if (PASSING.includes(cause.code)) {
          this.#connection().giveUp(cause);
          await sleep(RETRY_MILLISECONDS);
        } else if (cause.code !== "MOVED") {
          void this.terminate();
          this.#listener.death(cause);
        }
      }
    }
    return undefined;
  }
}
