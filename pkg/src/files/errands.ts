/** Answers the questions of one call. The other half is questions.rs. */

import { RemoteErrands } from "../attachments.js";
import type { Connection } from "../connection.js";
import { asFailure, BasaltError, invalidArgument } from "../errors.js";
import type { Bytes } from "../messages.js";
import { type Reader, Request, Writer } from "../wire.js";
import type { Draft } from "./draft.js";
import type { Files } from "./files.js";
import type { Ranged } from "./ranged.js";

export interface Question {
  topic: string;
  text: string;
  numbers: [number, number, number];
  bytes: Bytes;
}

export class Errands {
  readonly remote: RemoteErrands;
  readonly #files: Files;
  readonly #ended = new AbortController();
  /** By handle. */
  readonly #opened = new Map<number, Ranged>();
  readonly #drafts = new Map<number, Promise<Draft>>();
  #lastHandle = 0;
  #decoder: TextDecoder | undefined;

  constructor(files: Files, remote: RemoteErrands) {
    this.remote = remote;
    this.#files = files;
  }

  /** Reads a question at once, and replies or stops the call later. */
  take(reader: Reader, connection: Connection, token: number): void {
    const [number, topic, text] = [reader.u32(), reader.text(), reader.text()];
    const question: Question = {
      topic,
      text,
      numbers: [reader.f64(), reader.f64(), reader.f64()],
      bytes: reader.bytes(),
    };
    const reply = (bytes: Bytes) => {
      if (number === 0 || this.#ended.signal.aborted) return;
      connection.post(token, Request.reply, (out) => out.u32(number));
      connection.feed(token, bytes);
    };
    const fail = (cause: unknown) => {
      const what = `Could not ${topic} ${text ? `'${text}'` : "the file"}`;
      if (!this.#ended.signal.aborted) connection.stop(token, asFailure(what, cause));
    };
    (RemoteErrands.answers(topic) ? this.remote.answer(question) : this.#answer(question)).then(reply, fail);
  }

  /** Stops what is being fetched, and removes the files that were not saved. Never rejects. */
  async end(): Promise<void> {
    this.#ended.abort();
    const discarded = Array.from(this.#drafts.values(), async (draft) => (await draft).discard());
    await Promise.allSettled([...discarded, this.remote.end()]);
  }

  async #answer({ topic, text, numbers: [first, start, end], bytes }: Question): Promise<Bytes> {
    if (topic === "read") return (this.#opened.get(first) as Ranged).read(start, end);
    if (topic === "decode") return this.#decode(text, bytes);
    const out = new Writer();
    if (topic === "open") {
      const file = await this.#files.open(text, this.#ended.signal);
      this.#opened.set(++this.#lastHandle, file);
      out.f64(this.#lastHandle).f64(file.size);
    } else if (topic === "close") {
      this.#opened.delete(first);
    } else if (topic === "list") {
      const names = await this.#files.list(text, first);
      out.u32(names.length);
      for (const name of names) out.text(name);
    } else if (topic === "create") {
      const draft = this.#files.create(text);
      this.#drafts.set(++this.#lastHandle, draft);
      out.f64(this.#lastHandle).f64(0);
      await draft;
    } else {
      const draft = (await this.#drafts.get(first)) as Draft;
      await (topic === "write" ? draft.write(bytes) : draft.save());
    }
    return out.take();
  }

  #decode(encoding: string, bytes: Bytes): Bytes {
    try {
      // Only in these can U+FFFD be meant, so the engine cannot take it for a bad byte.
      this.#decoder ??= new TextDecoder(encoding, { fatal: encoding.startsWith("utf") });
    } catch {
      throw invalidArgument(`The encoding "${encoding}" is not known. Use a name such as "windows-1252".`);
    }
    try {
      return new TextEncoder().encode(this.#decoder.decode(bytes, { stream: bytes.length > 0 }));
    } catch (cause) {
      throw new BasaltError("INVALID_FILE", `The file is not valid ${encoding}. Set another encoding.`, { cause });
    } finally {
      if (bytes.length === 0) this.#decoder = undefined;
    }
  }
}
