import { InThread } from "./in-thread.js";
import type { OpenOptions } from "./options.js";
import { type Listener, type LocalTransport, Workers } from "./workers.js";

/** An engine of this page's or process's own. */
export function localEngine(options: OpenOptions, listener: Listener): LocalTransport {
  return options.worker === false ? new InThread(listener) : new Workers(options, listener);
}
