/** What the client and its workers post to each other. A bare buffer is a bundle of frames of the protocol in wire.ts. */

import type { Command } from "./storage/keeper.js";

export type Bytes = Uint8Array<ArrayBuffer>;

/** A `BasaltError`, which a message would not carry whole. */
export interface Failure {
  code: string;
  message: string;
}

export interface EngineOptions {
  memoryLimit: number | undefined;
  helpers: number;
  tinyTuning: boolean;
}

export interface OpenMessage extends EngineOptions {
  kind: "open";
  module: WebAssembly.Module;
  /** Whether the host shares memory, and has a core for each side of a mailbox. */
  usesMailbox: boolean;
}

export type ToWorker =
  | ArrayBuffer
  /** Makes the worker the coordinator, which owns the database. */
  | OpenMessage
  /** Makes the worker a thread of the coordinator's pool. */
  | { kind: "help"; module: WebAssembly.Module; memory: WebAssembly.Memory }
  /** For a stored database. Each is answered by `obeyed`, and only then is the next one sent. */
  | { kind: "command"; command: Command }
  /** The next piece of a load's input. */
  | { kind: "bytes"; token: number; bytes: Bytes };

export type FromWorker =
  | ArrayBuffer
  /** `memory` is there if helpers were asked for and the host lets workers share it. */
  | { kind: "ready"; memory?: WebAssembly.Memory; mailbox?: SharedArrayBuffer }
  /** The coordinator holds this Web Lock for as long as it lives. */
  | { kind: "alive"; lock: string }
  | { kind: "obeyed"; failure?: Failure }
  /** The coordinator has had enough work for the pool to be worth starting. */
  | { kind: "busy" };
