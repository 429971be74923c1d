/** Files that can be read at any offset. */

import { BasaltError } from "../errors.js";
import type { Bytes } from "../messages.js";
import { node } from "../node.js";

export interface Ranged {
  size: number;
  /** Exactly these bytes, in a buffer that is ours to hand to the worker. */
  read(start: number, end: number): Promise<Bytes>;
}

export function changedMeanwhile(name: string): BasaltError {
  return new BasaltError("IO", `'${name}' changed while it was being read. Run the statement again.`);
}

export function rangedBlob(blob: Blob): Ranged {
  // In Chromium, a file's stream costs about half of what `arrayBuffer` does.
  async function read(start: number, end: number): Promise<Bytes> {
    const [reader, bytes] = [blob.slice(start, end).stream().getReader(), new Uint8Array(end - start)];
    for (let filled = 0; filled < bytes.length; ) {
      const { value } = await reader.read();
      if (!value) throw changedMeanwhile((blob as File).name);
      bytes.set(value, filled);
      filled += value.length;
    }
    return bytes;
  }
  return { size: blob.size, read };
}

export function rangedBytes(bytes: Uint8Array): Ranged {
  return { size: bytes.length, read: async (start, end) => new Uint8Array(bytes.subarray(start, end)) };
}

/** It is opened for each read, since a pattern may match more files than a process can keep open. */
export async function rangedPath(path: string | URL): Promise<Ranged> {
  const { fs } = node as NonNullable<typeof node>;
  const first = await fs.stat(path);
  // A pipe can be read only once.
  if (!first.isFile()) return rangedBytes(await fs.readFile(path));
  async function read(start: number, end: number): Promise<Bytes> {
    const [file, bytes] = [await fs.open(path), new Uint8Array(end - start)];
    try {
      for (let filled = 0, more = 1; filled < bytes.length && more > 0; filled += more) {
        more = (await file.read(bytes, filled, bytes.length - filled, start + filled)).bytesRead;
      }
      const { ino, size, mtimeMs } = await file.stat();
      if (ino !== first.ino || size !== first.size || mtimeMs !== first.mtimeMs) throw changedMeanwhile(String(path));
      return bytes;
    } finally {
      await file.close();
    }
  }
  return { size: first.size, read };
}
