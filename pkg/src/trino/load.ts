import type { Cluster } from "./cluster.js";

/** A bundler makes a chunk of this import. */
export function loadClient(): Promise<{ Cluster: typeof Cluster }> {
  return import("./cluster.js");
}
