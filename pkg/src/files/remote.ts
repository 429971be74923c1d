/**
 * Reads a URL by ranged GETs. HEAD is never used: hosts misreport their support for ranges on it, and signed URLs
 * refuse it. Only plain ranges are asked for, which need no CORS preflight.
 */

import { BasaltError, messageOf } from "../errors.js";
import type { Bytes } from "../messages.js";
import type { RequestOptions } from "../options.js";
import type { RangeCache } from "./cache.js";
import { changedMeanwhile, type Ranged, rangedBlob } from "./ranged.js";

/** Enough to tell the format. */
const FIRST_BYTES = 1024;
/** A date has whole seconds, so a file this new could change again and keep it. */
const SETTLING_MILLISECONDS = 2000;

/** Without the query, which may hold a signature. */
export function shown(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

/** Node's `fetch` says only that it failed, and keeps the reason in the cause. */
export function reasonOf(failure: unknown): string {
  const cause = (failure as Error | undefined)?.cause ?? failure;
  // For a name with several addresses, there is a failure for each.
  return messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
}

export async function get(url: URL, options: RequestOptions, signal: AbortSignal, range?: string): Promise<Response> {
  const [headers, send] = [new Headers(options.headers), options.fetch ?? fetch];
  if (range) headers.set("Range", `bytes=${range}`);
  try {
    // The browser's cache could give ranges of an earlier version.
    return await send(url.href, { headers, signal, cache: range ? "no-store" : "default" });
  } catch (cause) {
    if (cause instanceof BasaltError) throw cause;
    throw new BasaltError("IO", `Could not fetch ${shown(url)}: ${reasonOf(cause)}`, { cause });
  }
}

export function discard(response: Response): void {
  void response.body?.cancel().catch(() => {});
}

export function requireOk(response: Response, name: string): Response {
  if (response.ok) return response;
  discard(response);
  throw new BasaltError("IO", `${name} has status ${response.status}.`);
}

/** CORS hides this header unless the server exposes it. */
function contentRange({ headers }: Response): { start?: number; size?: number } {
  const [, start, size] = /^bytes (\d+)-\d+\/(\d+)/.exec(headers.get("Content-Range") ?? "") ?? [];
  return size ? { start: Number(start), size: Number(size) } : {};
}

function versionOf({ headers }: Response): string {
  return `${headers.get("ETag")} ${headers.get("Last-Modified")}`;
}

/** Whether any change to the file would change its version. */
function isVersioned({ headers }: Response): boolean {
  const now = Date.parse(headers.get("Date") ?? "") || Date.now();
  const age = now - Date.parse(headers.get("Last-Modified") ?? "");
  return /^"/.test(headers.get("ETag") ?? "") || age >= SETTLING_MILLISECONDS;
}

/** Asks the server each time, so that a statement never reads an earlier version from the cache. */
export async function rangedUrl(
  url: URL,
  options: RequestOptions,
  cache: RangeCache,
  signal: AbortSignal,
): Promise<Ranged> {
  const name = shown(url);
  const request = async (range?: string) => requireOk(await get(url, options, signal, range), name);
  const first = await get(url, options, signal, `0-${FIRST_BYTES - 1}`);
  // An empty file has no range to give.
  if (first.status === 416) discard(first);
  if (first.status !== 206)
    return rangedBlob(await (first.status === 416 ? await request() : requireOk(first, name)).blob());

  const head = new Uint8Array(await first.arrayBuffer());
  let size = contentRange(first).size ?? (head.length < FIRST_BYTES ? head.length : undefined);
  if (size === undefined) {
    const whole = await request("0-");
    size = Number(whole.headers.get("Content-Length"));
    if (!size) return rangedBlob(await whole.blob());
    discard(whole);
  }
  const [version, kept] = [`${size} ${versionOf(first)}`, isVersioned(first) ? cache : undefined];
  let whole: Ranged | undefined;

  async function read(start: number, end: number): Promise<Bytes> {
    const known = end <= head.length ? head.slice(start, end) : kept?.get(url.href, version, start, end);
    if (known || whole) return known ?? (whole as Ranged).read(start, end);
    const response = await request(`${start}-${end - 1}`);
    const given = contentRange(response);
    if (`${given.size ?? size} ${versionOf(response)}` !== version) throw changedMeanwhile(name);
    if (response.status !== 206) {
      whole = rangedBlob(await response.blob());
      if (whole.size !== size) throw changedMeanwhile(name);
      return whole.read(start, end);
    }
    const bytes = new Uint8Array(await response.arrayBuffer());
    if (bytes.length !== end - start || (given.start ?? start) !== start) {
      throw new BasaltError("IO", `${name} gave other bytes than the range ${start}-${end - 1} that was asked for.`);
    }
    kept?.put(url.href, version, start, bytes);
    return bytes;
  }
  return { size, read };
}
