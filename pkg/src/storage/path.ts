/** What a `path` means on this host. */

import { BasaltError, describe, invalidArgument } from "../errors.js";
import { node } from "../node.js";
import { Directory, deleteDirectory } from "./directory.js";
import { storageError } from "./files.js";
import type { Site, SiteEvents } from "./site.js";
import { deleteFromOpfs, Tabs } from "./tabs.js";

/** One spelling for each place, because locks go by name. */
function resolvePath(path: string | URL): string {
  if (node) return node.path.resolve(path instanceof URL ? node.url.fileURLToPath(path) : path);
  const names = typeof path === "string" ? path.split("/").filter((name) => name !== "" && name !== ".") : [];
  if (names.length === 0 || names.some((name) => name === ".." || name.includes("\\"))) {
    throw invalidArgument(`In a browser, path is a name such as "app" or "users/ada", not ${describe(path)}.`);
  }
  if (!navigator.storage?.getDirectory || !navigator.locks) {
    const advice = "Serve the page over HTTPS or from localhost, in a current browser.";
    throw new BasaltError(
      "UNSUPPORTED",
      `A stored database needs OPFS and Web Locks, which this page lacks. ${advice}`,
    );
  }
  return names.join("/");
}

export function siteAt(given: string | URL, usesWorker: boolean): (events: SiteEvents) => Site {
  const [path, host] = [resolvePath(given), node];
  if (host) return (events) => new Directory(host, path, events);
  if (!usesWorker && !("createSyncAccessHandle" in FileSystemFileHandle.prototype)) {
    const advice = "Leave out worker: false, or open the database inside a dedicated worker of your own.";
    throw new BasaltError("UNSUPPORTED", `A browser lets only a worker write a stored database's files. ${advice}`);
  }
  return (events) => new Tabs(path, events);
}

export function deleteAt(given: string | URL): Promise<boolean> {
  const path = resolvePath(given);
  return (node ? deleteDirectory(node, path) : deleteFromOpfs(path)).catch((error: unknown) => {
    throw storageError(path, error);
  });
}
