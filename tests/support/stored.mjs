/** Helpers for tests of stored databases in Node. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const ROOT = mkdtempSync(join(tmpdir(), "basalt-"));
process.on("exit", () => rmSync(ROOT, { recursive: true, force: true }));
let count = 0;

/** A directory that does not exist yet. */
export const newPath = () => join(ROOT, `db${count++}`);

/** Runs a module with `Database` in scope. `limits` are arguments for the shell's `ulimit`. */
export function startProcess(context, script, limits = "-c 0") {
  const source = `import { Database } from "basaltdb"; ${script}`;
  const command = ["-c", `ulimit ${limits}; exec "$@"`, "sh", process.execPath, "--input-type=module", "-e", source];
  const child = spawn("sh", command, { cwd: new URL(".", import.meta.url), stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const kill = () => {
    child.kill("SIGKILL");
    return closed;
  };
  context.after(kill);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return { pid: child.pid, lines, nextLine: async () => (await lines.next()).value, kill, closed };
}
