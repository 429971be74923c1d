import type { Call, Connection } from "./connection.js";
import { cancelled } from "./errors.js";
import type { Bytes } from "./messages.js";
import type { StreamOptions } from "./options.js";
import { type Output, Result } from "./result.js";

/** Pulls a query's pages from the worker, at most one ahead of the reader. */
export class Cursor<R> {
  readonly #connection: Connection;
  readonly #pages: Output[] = [];
  #options: StreamOptions = {};
  #token = 0;
  #hasDelivered = false;
  /** Set when no more pages will come. */
  #end: { error: unknown } | "done" | undefined;
  #wake = () => {};

  /** A call that cannot be made fails at the first read, like any other. */
  constructor(connection: Connection, makeCall: () => [Call, StreamOptions]) {
    this.#connection = connection;
    try {
      const [call, options] = makeCall();
      this.#options = options;
      this.#token = connection.start(
        { ...call, paused: (page) => this.#deliver([page], undefined) },
        {
          resolve: (outputs) => this.#deliver(outputs, "done"),
          reject: (error) => this.#deliver([], { error }),
        },
      );
    } catch (error) {
      this.#end = { error };
    }
  }

  #deliver(pages: Output[], end: { error: unknown } | "done" | undefined): void {
    if (this.#end) return;
    for (const page of pages) {
      // A query without rows still gives one page, for its fields.
      if (page.rowCount > 0 || !this.#hasDelivered) this.#pages.push(page);
      this.#hasDelivered = true;
    }
    this.#end = end;
    this.#wake();
  }

  async *read(): AsyncGenerator<Result<R>, undefined> {
    const { signal } = this.#options;
    for (;;) {
      while (this.#pages.length === 0 && !this.#end) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
      if (signal?.aborted) throw cancelled(signal);
      const page = this.#pages.shift();
      if (!page) break;
      this.#connection.more(this.#token);
      yield new Result<R>(page, this.#options);
    }
    if (typeof this.#end === "object") throw this.#end.error;
  }

  close(): void {
    this.#pages.length = 0;
    this.#deliver([], "done");
    this.#connection.stop(this.#token, undefined);
  }
}

/** Frees the cursors of iterators that were dropped without `break`, sooner than they would expire. */
const abandoned = new FinalizationRegistry<Cursor<unknown>>((cursor) => cursor.close());

export function iterate<R>(cursor: Cursor<R>): AsyncIterableIterator<Result<R>> {
  const pages = cursor.read();
  abandoned.register(pages, cursor);
  return {
    next: () => pages.next(),
    // A generator's own `return` does nothing before its first read, and waits for a read in progress.
    return() {
      cursor.close();
      return pages.return(undefined);
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

const SMALL_ROW_BYTES = 16 << 10;

type BytePages = AsyncIterableIterator<Result<{ bytes: Bytes }>>;

/** Small rows travel as one chunk, because a replica flushes its log once for each. */
function chunksOf(rows: { bytes: Bytes }[]): Bytes[] {
  const chunks = rows.map(({ bytes }) => bytes);
  const size = chunks.reduce((sum, { length }) => sum + length, 0);
  if (chunks.length === 1 || size > chunks.length * SMALL_ROW_BYTES) return chunks;
  const whole = new Uint8Array(size);
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return [whole];
}

/** A file whose chunks are a cursor's rows. `first` is a page that has been read already. */
export function toByteStream(
  pages: BytePages,
  first?: IteratorResult<Result<{ bytes: Bytes }>>,
): ReadableStream<Bytes> {
  return new ReadableStream<Bytes>(
    {
      async pull(controller) {
        let page = first ?? (await pages.next());
        first = undefined;
        while (!page.done && page.value.rowCount === 0) page = await pages.next();
        if (page.done) controller.close();
        else for (const bytes of chunksOf(page.value.rows)) controller.enqueue(bytes);
      },
      cancel: async () => void (await pages.return?.()),
    },
    { highWaterMark: 0 },
  );
}
