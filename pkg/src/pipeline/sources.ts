/** Reads the sources that can be paused: all that `load` takes, and iterables of lines or objects. */

import { BasaltError, describe, invalidArgument } from "../errors.js";
import { node } from "../node.js";
import { hasTag } from "../parameters.js";
import { locate, openSource, type Source } from "../sources.js";
import { type Inlet, LARGEST_PIECE, type Position } from "./inlet.js";
import type { AnyInput } from "./setup.js";

/** An input that has been checked, but not touched. */
export interface Opener {
  /** What the engine must know of it. */
  facts: { isLive: boolean; format?: string; followed?: string };
  /** Resolves at the source's end, with whether that was reached, or soon after `signal` aborts. */
  read(inlet: Inlet, signal: AbortSignal, start: Position): Promise<boolean>;
  /** Whether it still hands in what it has after `signal` aborts. */
  drains?: boolean;
}

/** Each is only lent, until the next is asked for. */
type Chunks = AsyncIterable<Uint8Array>;

/** The items of a stream. An abort cancels it, even while it is silent. */
export async function* itemsOf<T>(stream: ReadableStream<T>, signal: AbortSignal): AsyncGenerator<T> {
  const reader = stream.getReader();
  const cancel = () => void reader.cancel().catch(() => {});
  signal.addEventListener("abort", cancel);
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    signal.removeEventListener("abort", cancel);
    cancel();
  }
}

async function* chunksOf(source: Source, input: AnyInput, signal: AbortSignal): Chunks {
  if (source instanceof Blob) return yield* itemsOf(source.stream(), signal);
  if (source instanceof Uint8Array) return yield source;
  const opened = await openSource(source, signal, true, input);
  const close = () => void opened.close?.()?.catch(() => {});
  signal.addEventListener("abort", close);
  try {
    for (let chunk = await opened.read(); chunk.length > 0; chunk = await opened.read()) yield chunk;
  } finally {
    signal.removeEventListener("abort", close);
    close();
  }
}

/** The first few bytes, or those of a first line that is shorter, and then all of the chunks. */
async function peek(chunks: Chunks): Promise<[number[], Chunks]> {
  const [iterator, first] = [chunks[Symbol.asyncIterator](), [] as Uint8Array[]];
  const start: number[] = [];
  while (start.length < 6 && !start.includes(0x0a)) {
    const next = await iterator.next();
    if (next.done) break;
    start.push(...next.value.subarray(0, 6));
    first.push(start.length < 6 ? new Uint8Array(next.value) : next.value);
  }
  async function* all(): Chunks {
    yield* first;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return [start, all()];
}

async function* copies(chunks: Chunks): Chunks {
  for await (const chunk of chunks) for (const part of parts(chunk)) yield new Uint8Array(part);
}

function* parts(chunk: Uint8Array): Iterable<Uint8Array> {
  for (let at = 0; at < chunk.length; at += LARGEST_PIECE) yield chunk.subarray(at, at + LARGEST_PIECE);
}

function gunzip(chunks: Chunks, signal: AbortSignal): Chunks {
  if (node) {
    // Node's DecompressionStream reads thousands of chunks ahead.
    const inflater = process.getBuiltinModule("node:zlib").createGunzip({ chunkSize: 1 << 18 });
    return process.getBuiltinModule("node:stream").pipeline(chunks, inflater, () => {});
  }
  const iterator = chunks[Symbol.asyncIterator]();
  const compressed = new ReadableStream({
    async pull(controller) {
      const { done, value } = await iterator.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
  return itemsOf(compressed.pipeThrough(new DecompressionStream("gzip")), signal);
}

const BINARY_STARTS = [
  ...["PAR1\x15", "ARROW1", "PK\x03\x04"].map((magic) => [...new TextEncoder().encode(magic)]),
  [0xff, 0xff, 0xff, 0xff],
];

async function readBytes(given: Chunks, { encoding }: AnyInput, inlet: Inlet, signal: AbortSignal): Promise<void> {
  let [start, chunks] = await peek(given);
  // Not strings: a minifier writes those unescaped, which a page that is not in UTF-8 misreads.
  const startsWith = (magic: number[]) => magic.every((byte, at) => start[at] === byte);
  if (startsWith([0x1f, 0x8b])) [start, chunks] = await peek(gunzip(copies(chunks), signal));
  if (BINARY_STARTS.some(startsWith)) {
    const advice = "Load Parquet or Arrow with db.load, or give the pipeline the rows of db.stream.";
    throw new BasaltError("UNSUPPORTED", `The input is Parquet, Arrow or ZIP, and a pipeline reads text. ${advice}`);
  }
  const label = encoding ?? (startsWith([0xff, 0xfe]) ? "utf-16le" : startsWith([0xfe, 0xff]) ? "utf-16be" : undefined);
  const decoder = label === undefined ? undefined : new TextDecoder(label, { fatal: true });
  for await (const chunk of chunks) {
    for (const part of parts(chunk)) {
      if (decoder) inlet.text(decoder.decode(part, { stream: true }));
      else inlet.bytes(part);
      await inlet.ready();
      if (signal.aborted) return;
    }
  }
  if (decoder) inlet.text(decoder.decode());
}

/** With `isText`, strings are cut anywhere. */
async function readItems(
  items: AsyncIterable<unknown>,
  isText: boolean,
  input: AnyInput,
  inlet: Inlet,
  signal: AbortSignal,
): Promise<void> {
  const iterator = items[Symbol.asyncIterator]();
  const close = () => void Promise.resolve(iterator.return?.()).catch(() => {});
  signal.addEventListener("abort", close);
  try {
    for (let next = await iterator.next(); !next.done; next = await iterator.next()) {
      if (hasTag(next.value, "Uint8Array"))
        return await readBytes(bytesAfter(next.value as Uint8Array, iterator), input, inlet, signal);
      add(next.value, isText, input, inlet);
      if (inlet.isFull) await inlet.ready();
      if (signal.aborted) return;
    }
  } catch (error) {
    close();
    throw error;
  } finally {
    signal.removeEventListener("abort", close);
  }
}

async function* bytesAfter(first: Uint8Array, rest: AsyncIterator<unknown>): Chunks {
  for (let next: IteratorResult<unknown> = { value: first }; !next.done; next = await rest.next()) {
    if (!hasTag(next.value, "Uint8Array")) throw invalidArgument(`A stream of bytes gave ${describe(next.value)}.`);
    yield next.value as Uint8Array;
  }
}

function add(item: unknown, isText: boolean, input: AnyInput, inlet: Inlet): void {
  if (Array.isArray(item)) for (const one of item) add(one, false, input, inlet);
  else if (typeof item === "string" && isText) inlet.text(item);
  else if (typeof item === "string") inlet.line(asOneRecord(item, input));
  else if (input.format === "lines" || input.format === "csv") {
    throw invalidArgument(`The input has the format "${input.format}", but gave ${describe(item)}.`);
  } else inlet.object(item);
}

/** A message that is one JSON value may be laid out on several lines. */
export function asOneRecord(message: string, { format }: AnyInput): string {
  if (format !== "jsonl" || !message.trimEnd().includes("\n")) return message;
  try {
    JSON.parse(message);
    return message.replaceAll("\n", " ");
  } catch {
    return message;
  }
}

function* rowsOf(columns: [string, ArrayLike<unknown>][]): Iterable<object> {
  for (let row = 0; row < (columns[0]?.[1].length ?? 0); row++) {
    yield Object.fromEntries(columns.map(([name, values]) => [name, values[row]]));
  }
}

function openIterable(items: Iterable<unknown>, input: AnyInput): Opener {
  const read = async (inlet: Inlet, signal: AbortSignal) => {
    for (const item of items) {
      add(item, false, input, inlet);
      if (inlet.isFull) await inlet.ready();
      if (signal.aborted) return false;
    }
    return true;
  };
  const first: unknown = Array.isArray(items) ? items[0] : undefined;
  const found = typeof first === "string" ? "lines" : hasTag(first, "Object") ? "objects" : undefined;
  return { facts: { isLive: false, format: input.format ?? found }, read };
}

/** Node's emitters, such as readline's, start by themselves. What they give before anybody listens is lost. */
function listenedTo(
  source: AsyncIterable<unknown> & { on?(event: string, listener: () => void): void },
): AsyncIterable<unknown> {
  if (typeof source.on !== "function") return source;
  source.on("error", () => {});
  const iterator = source[Symbol.asyncIterator]();
  return { [Symbol.asyncIterator]: () => iterator };
}

export function openPausable(input: AnyInput): Opener {
  const source = (input.path ?? input.source) as Source | Iterable<unknown> | AsyncIterable<unknown>;
  const whole = (read: (inlet: Inlet, signal: AbortSignal) => Promise<void>) => (inlet: Inlet, signal: AbortSignal) =>
    read(inlet, signal).then(() => !signal.aborted);
  if (
    typeof source === "string" ||
    [URL, Response, Blob, Uint8Array, ArrayBuffer].some((type) => source instanceof type)
  ) {
    const located = locate(source as Source);
    const isLive = located instanceof URL || located instanceof Response;
    const read = whole((inlet, signal) => readBytes(chunksOf(located, input, signal), input, inlet, signal));
    return { facts: { isLive, format: input.format ?? "lines" }, read };
  }
  if (typeof source !== "object" || source === null) {
    throw invalidArgument(`A pipeline cannot read ${describe(source)}. Pass a source of db.load, or an iterable.`);
  }
  if (source instanceof ReadableStream) {
    return {
      facts: { isLive: true },
      read: whole((inlet, signal) => readItems(itemsOf(source, signal), true, input, inlet, signal)),
    };
  }
  if (Symbol.asyncIterator in source) {
    const items = listenedTo(source);
    const isText = (source as { readableObjectMode?: boolean }).readableObjectMode === false;
    return { facts: { isLive: true }, read: whole((inlet, signal) => readItems(items, isText, input, inlet, signal)) };
  }
  if (Symbol.iterator in source) return openIterable(source, input);
  const columns = Object.entries(source) as [string, ArrayLike<unknown>][];
  if (columns.some(([, values]) => typeof values?.length !== "number" || values.length !== columns[0]?.[1].length)) {
    throw invalidArgument("An object of columns must have arrays of one length.");
  }
  return openIterable(rowsOf(columns), { ...input, format: "objects" });
}
