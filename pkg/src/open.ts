/** From the options of `open` or `restore` to a connection whose engine is ready. */

import { Connection } from "./connection.js";
import { localEngine } from "./local.js";
import type { OpenOptions } from "./options.js";
import { type Filling, recover } from "./storage/copies.js";
import { keepKey } from "./storage/key.js";
import { siteAt } from "./storage/path.js";
import { connectStored } from "./storage/stored.js";

export async function connect(options: OpenOptions, restore?: Filling): Promise<Connection> {
  const { path, worker = true } = options;
  if (path !== undefined) {
    const connection = connectStored(options, siteAt(path, worker), restore);
    await connection.open(options);
    return connection;
  }
  const key = keepKey(options.key);
  const connection = new Connection((listener) => localEngine(options, listener));
  await connection.open(options);
  if (restore || key !== null) await connection.closeOnFailure((restore ?? recover)(connection, key));
  return connection;
}
