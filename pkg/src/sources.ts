/** Turns whatever `load` was given into one thing: large chunks of bytes that are ours to hand to the worker. */

import { describe, invalidArgument } from "./errors.js";
import { parseUrl } from "./files/access.js";
import { get, requireOk, shown } from "./files/remote.js";
import type { Bytes } from "./messages.js";
import { node } from "./node.js";
import type { RequestOptions } from "./options.js";

/** Where `load` reads from. A string is an absolute address, or in Node a path or pattern. Node's streams are async iterables. */
export type Source =
  Blob | URL | Response | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array> | Uint8Array | ArrayBuffer | string;

export interface Input {
  /** The length in bytes, where it is known in advance. */
  size: number | undefined;
  /**
   * The next chunk, which is empty only at the end. It may be part of what `room` gives, which is `CHUNK_BYTES` long.
   * Not called again before it resolves.
   */
  read(room?: () => Bytes): Promise<Bytes>;
  close?(): Promise<unknown> | undefined;
}

/** Large enough that messages cost nothing beside parsing, small enough that copying one never delays a query. */
export const CHUNK_BYTES = 2 << 20;

const freshRoom = () => new Uint8Array(CHUNK_BYTES);

/** Leaves a string only for a path in Node, and a URL only for what must be fetched. */
export function locate(source: Source): Source {
  if (source instanceof URL) return node && source.protocol === "file:" ? node.url.fileURLToPath(source) : source;
  if (typeof source !== "string") return source;
  if (/^(https?|blob):\S+$/.test(source)) return parseUrl(source);
  if (node && !source.includes("\n")) return source;
  throw invalidArgument(
    "A string source is an absolute address, or a file's path in Node. For a relative address pass new URL(…); for text, new Blob([text]).",
  );
}

/** The pieces of a stream that `isLive` are passed on as they come. */
export async function openSource(
  given: Source,
  signal: AbortSignal,
  isLive = false,
  options: RequestOptions = {},
): Promise<Input> {
  const [source, join] = [locate(given), isLive ? relay : gather];
  if (typeof source === "string") return openFile(source);
  if (source instanceof URL) return openResponse(await get(source, options, signal), join, shown(source));
  if (source instanceof Uint8Array) return openBytes(source);
  if (source instanceof ArrayBuffer) return openBytes(new Uint8Array(source));
  // In Chromium, a file's stream costs less than half of what reading it in slices does.
  if (source instanceof Blob) return gather(source.size, source.stream().getReader(), true);
  if (source instanceof ReadableStream) return join(undefined, source.getReader());
  if (typeof source === "object" && source !== null && Symbol.asyncIterator in source) {
    const iterator = source[Symbol.asyncIterator]();
    return join(undefined, { read: () => iterator.next(), cancel: () => iterator.return?.() });
  }
  if (source instanceof Response) return openResponse(source, join);
  throw invalidArgument(
    `Cannot read ${describe(source)}. Pass a File, Blob, URL, Response, stream, Uint8Array or path; or, to load, an array of objects, or an object of columns.`,
  );
}

function openBytes(bytes: Uint8Array): Input {
  let rest = bytes;
  return {
    size: bytes.length,
    async read(room) {
      // Copied, because a posted chunk is taken from its owner.
      const part = rest.subarray(0, CHUNK_BYTES);
      const chunk = room?.().subarray(0, part.length) ?? new Uint8Array(part.length);
      chunk.set(part);
      rest = rest.subarray(chunk.length);
      return chunk;
    },
  };
}

async function openFile(path: string): Promise<Input> {
  const file = await (node as NonNullable<typeof node>).fs.open(path);
  const stats = await file.stat();
  return {
    size: stats.isFile() ? stats.size : undefined,
    async read(room = freshRoom) {
      const chunk = room();
      const { bytesRead } = await file.read(chunk, 0, CHUNK_BYTES, null);
      return chunk.subarray(0, bytesRead);
    },
    close: () => file.close(),
  };
}

function openResponse(response: Response, join: typeof gather, name = "The response"): Input {
  requireOk(response, name);
  // Under a content encoding, the stated length is that of the compressed bytes.
  const length = response.headers.has("Content-Encoding") ? null : response.headers.get("Content-Length");
  return response.body ? join(Number(length) || undefined, response.body.getReader()) : openBytes(new Uint8Array());
}

interface PieceReader {
  read(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(): Promise<unknown> | undefined;
}

/** The next piece that is not empty, if there is one. */
async function nextPiece(reader: PieceReader): Promise<Uint8Array | undefined> {
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return undefined;
    if (!(value instanceof Uint8Array)) {
      throw invalidArgument(`A stream to load must give Uint8Array chunks, not ${describe(value)}.`);
    }
    if (value.length > 0) return value;
  }
}

function relay(size: number | undefined, reader: PieceReader): Input {
  return { size, read: async () => new Uint8Array((await nextPiece(reader)) ?? []), close: () => reader.cancel() };
}

/** How long a chunk waits to be filled, so that a trickling source still shows progress and early errors. */
const GATHER_MILLISECONDS = 100;

/** Copies a stream's pieces, whatever their sizes, into chunks. Large ones that `areOurs` go as they are. */
function gather(size: number | undefined, reader: PieceReader, areOurs = false): Input {
  let piece: Uint8Array = new Uint8Array();
  return {
    size,
    async read(room = freshRoom) {
      if (areOurs && piece.length === 0) {
        const next = ((await nextPiece(reader)) ?? new Uint8Array()) as Bytes;
        if (next.length >= CHUNK_BYTES / 16 && next.buffer.byteLength <= 2 * CHUNK_BYTES) return next;
        piece = next;
      }
      const chunk = room();
      const deadline = performance.now() + GATHER_MILLISECONDS;
      let filled = 0;
      while (filled < CHUNK_BYTES) {
        if (piece.length === 0) {
          if (filled > 0 && performance.now() > deadline) break;
          const next = await nextPiece(reader);
          if (!next) break;
          piece = next;
        }
        const part = piece.subarray(0, CHUNK_BYTES - filled);
        chunk.set(part, filled);
        filled += part.length;
        piece = piece.subarray(part.length);
      }
      return chunk.subarray(0, filled);
    },
    close: () => reader.cancel(),
  };
}
