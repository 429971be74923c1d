/** `basaltdb/mosaic`: runs Mosaic's and vgplot's queries on a Basalt database. */

import type { Session } from "../index.js";

interface Cancellable {
  signal?: AbortSignal;
}

/** Mosaic's `Connector`. */
export interface BasaltConnector {
  query(request: { type: "arrow"; sql: string }, options?: Cancellable): Promise<Uint8Array>;
  query(request: { type: "exec"; sql: string }, options?: Cancellable): Promise<void>;
}

/** For `coordinator().databaseConnector(…)`. */
export function basaltConnector(db: Session): BasaltConnector {
  async function query({ type, sql }: { type: string; sql: string }, { signal }: Cancellable = {}) {
    if (type === "arrow") return (await db.query(sql, [], { signal })).arrow();
    if (type !== "exec") throw new TypeError(`Basalt's connector answers "arrow" and "exec" requests, not "${type}".`);
    await db.exec(sql, { signal });
    return undefined;
  }
  return { query } as BasaltConnector;
}
