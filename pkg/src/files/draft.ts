import type { FileHandle } from "node:fs/promises";
import { node } from "../node.js";
import { withoutLinks } from "./access.js";

/** A file being written in Node. It takes the place of any other of its name only when it is saved. */
export class Draft {
  readonly #file: FileHandle;
  /** Where it is and where it will be, unless it is a device or a pipe, which is written directly. */
  #move: { from: string; to: string } | undefined;

  private constructor(file: FileHandle, move?: { from: string; to: string }) {
    this.#file = file;
    this.#move = move;
  }

  static async create(name: string): Promise<Draft> {
    const { fs, path } = node as NonNullable<typeof node>;
    const old = await fs.stat(name).catch(() => undefined);
    if (old && !old.isFile()) return new Draft(await fs.open(name, "w"));
    const to = await withoutLinks(name);
    await (old ? fs.access(to, fs.constants.W_OK) : fs.access(path.dirname(to)));
    const from = path.join(path.dirname(to), `.basalt-${crypto.randomUUID()}.tmp`);
    return new Draft(await fs.open(from, "wx", old?.mode), { from, to });
  }

  write(bytes: Uint8Array): Promise<void> {
    return this.#file.writeFile(bytes);
  }

  async save(): Promise<void> {
    if (this.#move) await this.#file.sync();
    await this.#file.close();
    if (this.#move) await node?.fs.rename(this.#move.from, this.#move.to);
    this.#move = undefined;
  }

  /** Does nothing to a file that has been saved. */
  async discard(): Promise<void> {
    await this.#file.close();
    if (this.#move) await node?.fs.rm(this.#move.from, { force: true });
  }
}
