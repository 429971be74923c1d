/** The files that a database's SQL can reach: those that are registered, and those that its options allow. */

import { asFailure, BasaltError, describe, invalidArgument } from "../errors.js";
import { node } from "../node.js";
import { checkRegisterOptions, type OpenOptions, type RegisterOptions } from "../options.js";
import { locate, openSource, type Source } from "../sources.js";
import { PathAccess, parseUrl, UrlAccess } from "./access.js";
import { RangeCache } from "./cache.js";
import { Draft } from "./draft.js";
import { type Ranged, rangedBlob, rangedBytes, rangedPath } from "./ranged.js";
import { rangedUrl, shown } from "./remote.js";

type Opener = (signal: AbortSignal) => Promise<Ranged>;

/** For a source that can be read only once. */
async function gather(source: Source): Promise<Ranged> {
  const [input, chunks] = [await openSource(source, new AbortController().signal), [] as Blob[]];
  for (let chunk = await input.read(); chunk.length > 0; chunk = await input.read()) chunks.push(new Blob([chunk]));
  return rangedBlob(new Blob(chunks));
}

/** A file on this machine, as it is at each call. */
export function localOpener(source: unknown): (() => Promise<Ranged>) | undefined {
  if (source instanceof Blob) return async () => rangedBlob(source);
  if (source instanceof Uint8Array) return async () => rangedBytes(source);
  if (source instanceof ArrayBuffer) return async () => rangedBytes(new Uint8Array(source));
  return typeof source === "string" ? () => rangedPath(source) : undefined;
}

export class Files {
  readonly #registered: Map<string, Opener>;
  readonly #paths: PathAccess;
  readonly #urls: UrlAccess;
  /** For the URLs that are not registered. */
  readonly #cache: RangeCache;
  #snapshot: Files | undefined;

  constructor(from: OpenOptions | Files = {}) {
    const isCopy = from instanceof Files;
    this.#registered = new Map(isCopy ? from.#registered : []);
    this.#paths = isCopy ? from.#paths : new PathAccess(from.allowPaths);
    this.#urls = isCopy ? from.#urls : new UrlAccess(from.allowUrls);
    this.#cache = isCopy ? from.#cache : new RangeCache();
  }

  /** For a call that is made now, and must not see what is registered or unregistered after it. */
  get snapshot(): Files {
    this.#snapshot ??= new Files(this);
    return this.#snapshot;
  }

  /** The name is taken before this returns. */
  async register(name: string, given: Source, options: RegisterOptions = {}): Promise<void> {
    if (typeof name !== "string" || name === "")
      throw invalidArgument(`register takes a name first, not ${describe(name)}.`);
    const source = locate(given);
    checkRegisterOptions(options, source instanceof URL);
    const cache = new RangeCache(options.cacheBytes);
    const opener =
      source instanceof URL ? (signal: AbortSignal) => rangedUrl(source, options, cache, signal) : localOpener(source);
    if (opener) return this.add(name, opener);
    const gathered = gather(source);
    const open = () => gathered;
    this.add(name, open);
    await gathered.catch((error: unknown) => {
      if (this.#registered.get(name) === open) this.unregister(name);
      throw asFailure(`Could not read '${name}'`, error);
    });
  }

  add(name: string, opener: Opener): void {
    this.#snapshot = undefined;
    this.#registered.set(name, opener);
  }

  unregister(name: string): boolean {
    this.#snapshot = undefined;
    return this.#registered.delete(name);
  }

  async open(name: string, signal: AbortSignal): Promise<Ranged> {
    const registered = this.#registered.get(name);
    if (registered) return registered(signal);
    if (isPath(name)) return rangedPath(await this.#paths.reach(name));
    const url = parseUrl(name);
    return rangedUrl(url, this.#urls.reach(url, name.includes("://") ? shown(url) : name), this.#cache, signal);
  }

  allowsUrl(url: URL): boolean {
    return this.#urls.allows(url);
  }

  async list(folder: string, depth: number): Promise<string[]> {
    const names = [...this.#registered.keys()].filter((name) => name.startsWith(folder));
    await this.#addNames(folder, depth, names);
    return names;
  }

  /** Links to folders are not followed, since they may form a circle. */
  async #addNames(folder: string, depth: number, names: string[]): Promise<void> {
    const path = await this.#paths.reach(folder).catch(() => undefined);
    if (!node || path === undefined || !(await node.fs.stat(path).catch(() => undefined))?.isDirectory()) return;
    for (const entry of await node.fs.readdir(path, { withFileTypes: true })) {
      const target = entry.isSymbolicLink()
        ? await node.fs.stat(`${path}/${entry.name}`).catch(() => undefined)
        : entry;
      if (target?.isFile()) names.push(folder + entry.name);
      else if (entry.isDirectory() && depth > 0) await this.#addNames(`${folder}${entry.name}/`, depth - 1, names);
    }
  }

  async create(name: string): Promise<Draft> {
    if (isPath(name)) return Draft.create(await this.#paths.reach(name));
    throw new BasaltError(
      "UNSUPPORTED",
      "COPY writes only to paths, in Node. Use db.export to get the file as a stream.",
    );
  }
}

function isPath(name: string): boolean {
  return node !== undefined && !/^(?!file:)[a-z][a-z\d+.-]+:\/\//i.test(name);
}
