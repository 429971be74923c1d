/**
 * The requests to one Trino coordinator. With its imports, this is bundled as `trino.js`, which the first attach loads, so it may
 * take no class from the rest of the package.
 */

import type { BasaltError } from "../errors.js";
import { discard, reasonOf, shown } from "../files/remote.js";
import type { Bytes } from "../messages.js";
import type { AttachOptions } from "../options.js";
import { decoder } from "../wire.js";
import { Query } from "./query.js";
import { pause, until } from "./waiting.js";

type Settings = Omit<AttachOptions, "type" | "url" | "signal"> & { url: URL; catalog: string };

interface Answer {
  status: number;
  retryAfter: string | null;
  body: Bytes;
}

const DEFAULT_TIMEOUT_MS = 30_000;
const MOST_TRIES = 10;
const MOST_TRIES_WITHOUT_ANSWER = 4;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [75, 2000];
/** Trino's pages have about a megabyte. */
const MOST_PAGE_BYTES = 256 << 20;
/** The request was turned away. */
const BUSY = [429, 503];
/** The request may have got through. */
const LOST = [502, 504];
/** The status of an answer that did not come. Its body says why. */
const NO_ANSWER = -1;

/** The header has a number of seconds or a date. */
function askedPause(retryAfter: string | null): number {
  if (retryAfter === null) return 0;
  return (/^[\d.]+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now()) || 0;
}

export class Cluster {
  readonly catalog: string;
  readonly schema: string;
  readonly timeoutMs: number;
  readonly #settings: Settings;
  /** Ends with a slash. */
  readonly #base: URL;
  readonly #Error: typeof BasaltError;
  /** The values of the user's headers, as last sent. */
  #secrets: string[] = [];

  constructor(settings: Settings, errorClass: typeof BasaltError) {
    this.#settings = settings;
    this.#base = new URL(shown(settings.url).replace(/(\/v1\/statement)?\/*$/, "/"));
    this.#Error = errorClass;
    this.catalog = settings.catalog;
    this.schema = settings.schema ?? "";
    this.timeoutMs = settings.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  start(sql: Bytes | string, mayFail = false): Query {
    return new Query(this, typeof sql === "string" ? sql : decoder.decode(sql), mayFail);
  }

  /** `what` follows the cluster's name. `detail` is another's text, which may repeat a credential. */
  failure(code: string, what: string, detail = ""): BasaltError {
    const safe = this.#secrets.reduce((text, secret) => text.replaceAll(secret, "[hidden]"), detail).slice(0, 2000);
    return new this.#Error(code, `Trino at ${this.#base.href.slice(0, -1)} ${what}${safe ? `: ${safe}` : "."}`);
  }

  /**
   * Where to ask for a `nextUri`. Behind a proxy it names the coordinator as that knows itself, so only its path is
   * used, and no request leaves the attached address.
   */
  locate(nextUri: string): string | undefined {
    if (!URL.canParse(nextUri, this.#base)) return undefined;
    const { href, pathname, search } = new URL(nextUri, this.#base);
    const at = pathname.lastIndexOf("/v1/");
    if (at >= 0) return this.#base.href + pathname.slice(at + 1) + search;
    return href.startsWith(this.#base.href) ? href : undefined;
  }

  post(sql: string, signal: AbortSignal): Promise<Bytes> {
    const onlyReads = /^[\s(]*(SELECT|WITH|VALUES|SHOW|DESCRIBE)\b/i.test(sql);
    return this.request(`${this.#base}v1/statement`, { method: "POST", body: sql }, signal, onlyReads);
  }

  /** Gives the body of a good answer. A request that is not `repeatable` is sent again only if it was turned away. */
  async request(url: string, init: RequestInit, signal: AbortSignal, repeatable = true): Promise<Bytes> {
    const limit = performance.now() + this.timeoutMs;
    for (let tries = 1; ; tries++) {
      const { status, retryAfter, body } = await this.#try(url, init, signal);
      if (status === 200 || status === 204) return body;
      const mayRetry = BUSY.includes(status) || (repeatable && (LOST.includes(status) || status === NO_ANSWER));
      const wait = Math.max(askedPause(retryAfter), Math.min(FIRST_PAUSE_MS << (tries - 1), LONGEST_PAUSE_MS));
      const mostTries = status === NO_ANSWER ? MOST_TRIES_WITHOUT_ANSWER : MOST_TRIES;
      if (!mayRetry || tries >= mostTries || performance.now() + wait > limit) throw this.#refusal(status, body);
      await pause(wait, signal);
    }
  }

  #refusal(status: number, body: Bytes): BasaltError {
    const text = decoder.decode(body).trim();
    const detail = text.startsWith("<") ? "" : text;
    if (status === NO_ANSWER) {
      const isForeign = globalThis.location && location.origin !== this.#base.origin;
      const advice = isForeign ? " (Trino sends no CORS headers, so a page needs a proxy on its own origin)" : "";
      return this.failure("UNAVAILABLE", `cannot be reached${advice}`, detail);
    }
    // A browser hides a redirect's status.
    if (status === 0 || (status >= 300 && status < 400)) {
      return this.failure("REMOTE", "answered with a redirect, which is not followed. Attach the final address");
    }
    const isDown = BUSY.includes(status) || LOST.includes(status);
    const code = isDown ? "UNAVAILABLE" : status === 401 || status === 403 ? "FORBIDDEN" : "REMOTE";
    return this.failure(code, `answered with status ${status}`, detail);
  }

  /** One request, which ends when the cluster has been silent for too long. */
  async #try(url: string, init: RequestInit, signal: AbortSignal): Promise<Answer> {
    signal.throwIfAborted();
    const ending = new AbortController();
    const abort = () => ending.abort(signal.reason);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const heard = () => {
      clearTimeout(timer);
      const giveUp = () => ending.abort(this.failure("UNAVAILABLE", `was silent for ${this.timeoutMs / 1000} s`));
      if (!ending.signal.aborted) timer = setTimeout(giveUp, this.timeoutMs);
    };
    signal.addEventListener("abort", abort);
    heard();
    try {
      const headers = await until(ending.signal, this.#headers());
      const send = this.#settings.fetch ?? fetch;
      const sent = send(url, { ...init, headers, signal: ending.signal, redirect: "manual", cache: "no-store" });
      const response = await until(ending.signal, Promise.resolve(sent));
      const body = await until(ending.signal, this.#read(response, heard));
      return { status: response.status, retryAfter: response.headers.get("Retry-After"), body };
    } catch (cause) {
      ending.signal.throwIfAborted();
      if (cause instanceof this.#Error) throw cause;
      return { status: NO_ANSWER, retryAfter: null, body: new TextEncoder().encode(reasonOf(cause)) };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }

  async #read(response: Response, heard: () => void): Promise<Bytes> {
    const [reader, chunks] = [response.body?.getReader(), [] as Bytes[]];
    let size = 0;
    for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
      heard();
      chunks.push(chunk.value);
      size += chunk.value.length;
      if (size <= MOST_PAGE_BYTES) continue;
      reader?.releaseLock();
      discard(response);
      throw this.failure("REMOTE", `sent a page of more than ${MOST_PAGE_BYTES >> 20} MiB`);
    }
    const body = new Uint8Array(size);
    for (const chunk of chunks.reverse()) {
      size -= chunk.length;
      body.set(chunk, size);
    }
    return body;
  }

  async #headers(): Promise<Headers> {
    const { headers: given, user, catalog } = this.#settings;
    let made: HeadersInit | undefined;
    try {
      made = typeof given === "function" ? await given() : given;
    } catch (cause) {
      throw this.failure("FORBIDDEN", "was not asked, because the headers function failed", reasonOf(cause));
    }
    try {
      const headers = new Headers(made);
      this.#secrets = [];
      headers.forEach((value, name) => {
        // The whole value, and the token after its scheme or key. A very short one would match by chance.
        const secrets = [value, value.replace(/^\w+[ =]/, "")].filter(({ length }) => length >= 6);
        if (!/^x-trino-(?!extra-credential)/.test(name)) this.#secrets.push(...secrets);
      });
      // With credentials Trino knows the user, and takes another name as a wish to act for somebody else.
      const isKnown = headers.has("X-Trino-User") || headers.has("Authorization");
      if (user || !isKnown) headers.set("X-Trino-User", user || "basalt");
      if (!headers.has("X-Trino-Source")) headers.set("X-Trino-Source", "basalt");
      headers.set("X-Trino-Catalog", catalog);
      headers.set("X-Trino-Time-Zone", "UTC");
      headers.set("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
      return headers;
    } catch {
      // The host's own message would show the value.
      throw new this.#Error("INVALID_ARGUMENT", "The headers, the user or the catalog cannot be sent in HTTP headers.");
    }
  }
}
