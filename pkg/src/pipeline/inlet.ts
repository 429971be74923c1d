/** The client's end of one input. It hands things on at once while the engine has room, and joins them while it has none. */

import { BasaltError } from "../errors.js";
import { isShared, obstacleToThreads } from "../host.js";
import type { Bytes } from "../messages.js";
import { ObjectLines } from "./objects.js";
import type { ShedPolicy } from "./types.js";

/** Where a file's bytes go on. */
export interface Position {
  file: string;
  bytes: number;
  lines: number;
}

export type Header = { kind: string } & Record<string, unknown>;

/** What is sent as one. */
interface Piece {
  header: Header;
  size: number;
  texts?: string[];
  /** Its first `size` bytes are filled. */
  buffer?: Uint8Array;
  objects?: ObjectLines;
}

/** Pieces sent and not yet used up: enough that the engine never waits for a message to go there and back. */
const WINDOW = 4;
export const LARGEST_PIECE = 1 << 20;
const encoder = new TextEncoder();

export class Inlet {
  readonly #send: (header: Header, bytes: Bytes) => void;
  readonly #pieceBytes: number;
  readonly #policy: ShedPolicy | undefined;
  readonly #pending: Piece[] = [];
  /** Fresh memory costs more than parsing does, so buffers are used again. Shared ones need not even be copied to send. */
  readonly #spare: Uint8Array[] = [];
  readonly #sent: (Uint8Array | undefined)[] = [];
  readonly #losses = { dropped: 0, gaps: 0 };
  #pendingBytes = 0;
  #wake = () => {};
  #hasEnded = false;

  /** `policy` is that of the pipeline's filter that sheds, if it has one. */
  constructor(send: (header: Header, bytes: Bytes) => void, queueBytes: number, policy: ShedPolicy | undefined) {
    this.#send = send;
    this.#pieceBytes = Math.min(queueBytes, LARGEST_PIECE);
    this.#policy = policy;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** A source that can be paused must then wait for `ready`. */
  get isFull(): boolean {
    return this.#pendingBytes >= this.#pieceBytes && !this.#hasEnded;
  }

  async ready(): Promise<void> {
    while (this.isFull) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
  }

  /** Copies the chunk. */
  bytes(chunk: Uint8Array, file = ""): void {
    for (let at = 0; at < chunk.length && !this.#hasEnded; ) {
      const last = this.#open();
      const piece =
        last?.buffer && last.header.file === file
          ? last
          : { header: { kind: "bytes", file }, size: 0, buffer: this.#takeBuffer() };
      const part = chunk.subarray(at, at + this.#pieceBytes - piece.size);
      piece.buffer?.set(part, piece.size);
      at += part.length;
      this.#add(piece, part.length);
    }
  }

  text(text: string): void {
    const last = this.#open();
    const piece = last?.texts ? last : { header: { kind: "bytes" }, size: 0, texts: [] };
    (piece.texts as string[]).push(text);
    this.#add(piece, text.length);
  }

  line(text: string): void {
    this.text(text.endsWith("\n") ? text : `${text}\n`);
  }

  object(row: unknown): void {
    const last = this.#open();
    if (last?.objects) {
      const [size, agrees] = last.objects.add(row);
      if (agrees) return void this.#add(last, size);
      last.objects.lines.pop();
    }
    const objects = new ObjectLines();
    this.#add({ header: { kind: "objects" }, size: 0, objects }, objects.add(row)[0]);
  }

  /** A message from a source that cannot be paused. Throws if there is no room for it, and no filter that sheds. */
  offer(text: string, mostBytes: number): void {
    if (this.#pendingBytes >= mostBytes) {
      if (!this.#policy) {
        const advice = 'Make the outputs faster, raise bufferBytes, or add a filter such as { shed: "oldest" }.';
        const cause = `A source that cannot be paused has overflowed: more than ${mostBytes} bytes are waiting.`;
        throw new BasaltError("LIMIT_EXCEEDED", `${cause} ${advice}`);
      }
      const oldest = this.#policy === "oldest" ? this.#pending.shift() : undefined;
      this.#pendingBytes -= oldest?.size ?? 0;
      this.#losses.dropped += oldest?.texts?.length ?? 1;
      if (!oldest) return;
    }
    this.line(text);
  }

  seek(position: Position): void {
    this.#add({ header: { kind: "seek", ...position }, size: 0 }, 0);
  }

  noteGap(): void {
    this.#losses.gaps++;
    this.#sendLosses();
  }

  /** What it has taken is still sent. Unless it `isWhole`, the source was stopped. */
  end(isWhole: boolean): void {
    this.#add({ header: { kind: "end", isWhole }, size: 0 }, 0);
    this.#hasEnded = true;
    this.#wake();
  }

  /** The engine has used up so many pieces. */
  credit(pieces: number): void {
    this.#spare.push(...this.#sent.splice(0, pieces).filter((buffer) => buffer !== undefined));
    this.#flush();
    if (!this.isFull) this.#wake();
  }

  #takeBuffer(): Uint8Array {
    return (
      this.#spare.pop() ?? new Uint8Array(new (obstacleToThreads() ? ArrayBuffer : SharedArrayBuffer)(this.#pieceBytes))
    );
  }

  /** The last piece, if more may be added to it. */
  #open(): Piece | undefined {
    const last = this.#pending.at(-1);
    return last && last.size < this.#pieceBytes && !this.#hasEnded ? last : undefined;
  }

  #add(piece: Piece, size: number): void {
    if (this.#hasEnded) return;
    if (piece !== this.#pending.at(-1)) this.#pending.push(piece);
    piece.size += size;
    this.#pendingBytes += size;
    if (this.#sent.length < WINDOW) this.#flush();
  }

  #flush(): void {
    this.#sendLosses();
    while (this.#sent.length < WINDOW && this.#pending.length > 0) {
      const { header, size, texts, buffer, objects } = this.#pending.shift() as Piece;
      this.#sent.push(buffer);
      this.#pendingBytes -= size;
      if (buffer) this.#send(header, (isShared(buffer) ? buffer.subarray(0, size) : buffer.slice(0, size)) as Bytes);
      else this.#send({ ...header, types: objects?.types }, encoder.encode(objects?.text ?? texts?.join("")));
    }
  }

  #sendLosses(): void {
    const { dropped, gaps } = this.#losses;
    Object.assign(this.#losses, { dropped: 0, gaps: 0 });
    if (dropped + gaps > 0) this.#send({ kind: "losses", dropped, gaps }, new Uint8Array());
  }
}
