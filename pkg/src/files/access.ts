/** Decides which paths and URLs SQL text may name. A prefix covers whole names: `/data` does not cover `/database`. */

import { BasaltError, describe, invalidArgument } from "../errors.js";
import { node } from "../node.js";
import type { Allowed, RequestOptions } from "../options.js";
import { discard, shown } from "./remote.js";

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 20;

function forbidden(name: string, option: string, isSet: boolean): BasaltError {
  const advice = isSet
    ? `nor within ${option}`
    : `and ${option} is not set. Call db.register, or open the database with that option`;
  return new BasaltError("FORBIDDEN", `'${name}' is not a registered file, ${advice}.`);
}

function isWithin(name: string, prefix: string, separator: string): boolean {
  return name === prefix || name.startsWith(prefix.endsWith(separator) ? prefix : prefix + separator);
}

/** The end of the path need not exist. */
export async function withoutLinks(absolute: string): Promise<string> {
  const { fs, path } = node as NonNullable<typeof node>;
  const folder = path.dirname(absolute);
  const throughFolder = async () =>
    folder === absolute ? folder : path.join(await withoutLinks(folder), path.basename(absolute));
  return fs.realpath(absolute).catch(throughFolder);
}

export class PathAccess {
  readonly #prefixes: true | string[];

  /** Relative prefixes are fixed now, so that they do not move with the working directory. */
  constructor(allowed: Allowed = false) {
    const absolute = (prefix: string | URL) =>
      node?.path.resolve(prefix instanceof URL ? node.url.fileURLToPath(prefix) : prefix) ?? [];
    this.#prefixes = allowed === true || (allowed || []).flatMap(absolute);
  }

  /** The path to use for `name`. Whether a forbidden file exists does not show. */
  async reach(name: string): Promise<string> {
    if (!node) throw forbidden(name, "allowUrls", false);
    const absolute = node.path.resolve(name.startsWith("file://") ? node.url.fileURLToPath(name) : name);
    if (this.#prefixes === true) return absolute;
    const real = await withoutLinks(absolute);
    for (const prefix of this.#prefixes) if (isWithin(real, await withoutLinks(prefix), node.path.sep)) return real;
    throw forbidden(name, "allowPaths", this.#prefixes.length > 0);
  }
}

/** On a page, an address may be relative. */
export function parseUrl(address: string | URL): URL {
  try {
    return new URL(address, globalThis.location?.href);
  } catch {
    throw invalidArgument(`${describe(address)} is not a valid URL.`);
  }
}

export class UrlAccess {
  readonly #prefixes: true | URL[];

  constructor(allowed: Allowed = false) {
    this.#prefixes = allowed === true || (allowed || []).map(parseUrl);
  }

  /** How to fetch `url`, if that is allowed. */
  reach(url: URL, name: string): RequestOptions {
    if (!this.allows(url)) throw forbidden(name, "allowUrls", this.#prefixes === true || this.#prefixes.length > 0);
    return this.#prefixes === true ? {} : { fetch: (address, init) => this.#fetchWithin(new URL(address), init) };
  }

  allows({ protocol, origin, pathname }: URL): boolean {
    if (protocol !== "https:" && protocol !== "http:") return false;
    if (this.#prefixes === true) return true;
    // Parsing has resolved plain `..`, but servers also find it behind escapes and before a semicolon.
    const mayClimb = /(\/|%(25)*(2f|5c))(\.|%(25)*2e){2}($|[/;%])/i.test(pathname);
    return (
      !mayClimb && this.#prefixes.some((prefix) => origin === prefix.origin && isWithin(pathname, prefix.pathname, "/"))
    );
  }

  /** Looks at each redirect before following it. A browser does not say where one leads. */
  async #fetchWithin(url: URL, init: RequestInit, redirects = 0): Promise<Response> {
    const response = await fetch(url, { ...init, redirect: "manual" });
    const location = REDIRECTS.includes(response.status) ? response.headers.get("Location") : null;
    if (location === null && response.type !== "opaqueredirect") return response;
    discard(response);
    if (redirects === MOST_REDIRECTS) throw new Error("it redirects without end");
    const next = location === null ? undefined : new URL(location, url);
    if (next && this.allows(next)) return this.#fetchWithin(next, init, redirects + 1);
    const message = `${shown(url)} redirects to an address that is not known to be within allowUrls. Register it instead.`;
    throw new BasaltError("FORBIDDEN", message);
  }
}
