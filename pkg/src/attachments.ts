/** A database's attached clusters. The engine knows only their names, so addresses and credentials never reach it. */

import { asFailure, BasaltError, cancelled, closed, invalidArgument } from "./errors.js";
import type { Question } from "./files/errands.js";
import type { Files } from "./files/files.js";
import type { Bytes } from "./messages.js";
import type { AttachOptions } from "./options.js";
import type { Cluster } from "./trino/cluster.js";
import { loadClient } from "./trino/load.js";
import type { Query } from "./trino/query.js";
import { Reader, Writer } from "./wire.js";

/** How long a failed call waits for the cluster to hear that its queries are cancelled. */
const FAREWELL_MS = 1000;

/** No message shows the address, which may hold a password. */
function parseAddress(address: string | URL): URL {
  const base = globalThis.location?.href;
  const url = address && URL.canParse(address, base) ? new URL(address, base) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw invalidArgument("A cluster's address must be an HTTP or HTTPS URL, such as http://127.0.0.1:8080.");
  }
  if (url.username || url.password || url.search) {
    throw invalidArgument(
      "A cluster's address cannot hold a user, a password or a query. Give credentials in the headers of db.attach.",
    );
  }
  return url;
}

function readOptions(bytes: Bytes): Omit<AttachOptions, "type"> {
  const reader = new Reader(new DataView(bytes.buffer), 0, bytes.length);
  return { url: "", ...Object.fromEntries(Array.from({ length: reader.u32() }, () => [reader.text(), reader.text()])) };
}

export class Attachments {
  readonly clusters = new Map<string, Cluster>();
  /** Queries that are still being cancelled, and cleanups that still run. */
  readonly #tidying = new Set<Promise<unknown>>();
  /** The queries of the clusters that are being reached. */
  readonly #checks = new Set<Query>();
  #isClosed = false;

  /** Gives a cluster that answers and has the catalog. */
  async reach(name: string, { signal, ...options }: Omit<AttachOptions, "type">): Promise<Cluster> {
    // Trino knows names only in lower case.
    const [catalog, schema] = [(options.catalog || name).toLowerCase(), options.schema?.toLowerCase()];
    const settings = { ...options, url: parseAddress(options.url), catalog, schema };
    const client = await loadClient().catch((cause: unknown) => {
      throw asFailure("Could not load trino.js", cause);
    });
    const cluster = new client.Cluster(settings, BasaltError);
    const throwIfStopped = () => {
      if (this.#isClosed) throw closed();
      if (signal?.aborted) throw cancelled(signal);
    };
    throwIfStopped();
    const query = cluster.start("SHOW CATALOGS");
    const stop = () => this.tidy(query.close());
    this.#checks.add(query);
    signal?.addEventListener("abort", stop);
    const rows = await query.rows().finally(() => {
      this.#checks.delete(query);
      signal?.removeEventListener("abort", stop);
      stop();
      throwIfStopped();
    });
    const catalogs = rows.flat();
    if (catalogs.includes(catalog)) return cluster;
    throw cluster.failure("INVALID_ARGUMENT", `has no catalog "${catalog}". It has`, `${catalogs.join(", ")}.`);
  }

  /** Makes `close` wait for work that never rejects. */
  tidy(work: Promise<void>): void {
    this.#tidying.add(work);
    void work.then(() => this.#tidying.delete(work));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#tidying, ...Array.from(this.#checks, (query) => query.close())]);
  }
}

/** Answers one call's questions about clusters. */
export class RemoteErrands {
  readonly #attachments: Attachments;
  readonly #files: Files;
  readonly #given: Cluster | undefined;
  /** By handle, until they have been closed. */
  readonly #queries = new Map<number, Query>();
  readonly #cleanups: [Cluster, Bytes][] = [];
  #lastHandle = 0;
  readonly #ended = new AbortController();

  /** `given` is the cluster of `db.attach`, if the call is that. */
  constructor(attachments: Attachments, files: Files, given: Cluster | undefined) {
    this.#attachments = attachments;
    this.#files = files;
    this.#given = given;
  }

  static answers(topic: string): boolean {
    return topic === "attach" || topic === "detach" || topic.startsWith("remote ");
  }

  get hasCleanup(): boolean {
    return this.#cleanups.length > 0;
  }

  async answer({ topic, text: name, numbers: [first], bytes }: Question): Promise<Bytes> {
    const out = new Writer();
    if (topic === "attach") {
      const cluster = this.#given ?? (await this.#reach(name, bytes));
      this.#attachments.clusters.set(name, cluster);
      out.text(cluster.catalog).text(cluster.schema);
    } else if (topic === "detach") {
      this.#attachments.clusters.delete(name);
    } else if (topic === "remote start") {
      this.#queries.set(++this.#lastHandle, this.#cluster(name).start(bytes, first === 1));
      out.f64(this.#lastHandle);
    } else if (topic === "remote page") {
      const query = this.#queries.get(first) as Query;
      const page = await query.page().catch((error: unknown) => {
        // The engine may drop a query while it waits for a page, and go on without it.
        if (!query.isClosed) throw error;
      });
      if (page) out.f64(page.fraction).u8(Number(page.isLast)).raw(page.body);
    } else if (topic === "remote close") {
      await this.#queries.get(first)?.close();
      this.#queries.delete(first);
    } else {
      this.#cleanups.push([this.#cluster(name), bytes]);
    }
    return out.take();
  }

  /** Cancels the call's queries, and then runs its cleanups. Never rejects. */
  async end(): Promise<void> {
    this.#ended.abort();
    const tidied = this.#tidy();
    this.#attachments.tidy(tidied);
    await new Promise((resolve) => {
      const timer = this.hasCleanup ? undefined : setTimeout(resolve, FAREWELL_MS);
      void tidied.then(() => resolve(clearTimeout(timer)));
    });
  }

  async #tidy(): Promise<void> {
    await Promise.all(Array.from(this.#queries.values(), (query) => query.close()));
    for (const [cluster, sql] of this.#cleanups) {
      const query = cluster.start(sql);
      const timer = setTimeout(() => query.close(), cluster.timeoutMs);
      await query.rows().catch(() => query.close());
      clearTimeout(timer);
    }
  }

  #cluster(name: string): Cluster {
    const cluster = this.#attachments.clusters.get(name);
    if (!cluster) throw new BasaltError("UNKNOWN_TABLE", `The database "${name}" has been detached.`);
    return cluster;
  }

  /** For ATTACH in SQL. */
  #reach(name: string, bytes: Bytes): Promise<Cluster> {
    const options = readOptions(bytes);
    const url = parseAddress(options.url);
    if (this.#files.allowsUrl(url)) return this.#attachments.reach(name, { ...options, signal: this.#ended.signal });
    const advice = "Call db.attach, or open the database with that option";
    throw new BasaltError("FORBIDDEN", `${url} is not within allowUrls. ${advice}.`);
  }
}
