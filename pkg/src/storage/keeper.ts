/** What a stored database needs on the engine's thread: its open files, and the hub that serves other tabs. */

import type { Coordinator } from "../coordinator.js";
import { type Handle, type Location, openFiles } from "./files.js";
import { Hub, type HubOptions } from "./hub.js";

export type Command = ({ action: "mount" } & Location) | ({ action: "share" } & HubOptions) | { action: "dismiss" };

export class Keeper {
  readonly #coordinator: Coordinator;
  #handles: Handle[] = [];
  #hub: Hub | undefined;
  #isClosed = false;

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator;
  }

  async run(command: Command): Promise<void> {
    if (command.action === "mount") {
      this.#handles = await openFiles(command);
      if (this.#isClosed) this.close();
      else this.#coordinator.mount(this.#handles);
    } else if (command.action === "share") this.#hub = new Hub(this.#coordinator, command);
    else await this.#hub?.dismiss();
  }

  /** For an engine on the calling thread. A worker's end frees all that it holds. */
  close(): void {
    this.#isClosed = true;
    this.#hub?.close();
    for (const handle of this.#handles.splice(0)) handle.close();
  }
}
