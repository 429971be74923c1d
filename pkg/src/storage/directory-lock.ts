/**
 * Keeps a second process out of a database's directory. Node has no file locks.
 *
 * Whoever wants the directory creates an empty file whose name says who it is, and then looks for the files of others.
 * Of two that do so at once, at least one sees the other and steps back, so no file of a live process is ever removed.
 * A process on this machine is alive while its id and start time are in use. One in another container or on another
 * machine cannot be looked up: it is alive while it keeps touching its file, and it stops writing if the file goes.
 */

import { BasaltError } from "../errors.js";
import type { node } from "../node.js";
import { sleep } from "../signals.js";
import { flushDirectory, kindOf, storageError } from "./files.js";

type Host = NonNullable<typeof node>;

/** The process's id, start time and realm, and the directory's inode. A native process gives only its id. */
const LOCK_NAME = /^lock\.(\d+)(?:\.(\d+)\.(\w+)\.(\d+)\.\w+)?$/;
const TOUCH_MILLISECONDS = 1000;
/** How long the file of a process that cannot be looked up is watched for a touch. */
const WATCH_MILLISECONDS = 6000;
const ATTEMPTS = 8;
const BACK_OFF_MILLISECONDS = 30;

export interface DirectoryLock {
  file: string;
  release(): Promise<void>;
}

/** The start time tells a process from a later one with its id. It is "0" where the system does not say. */
async function startOf({ fs }: Host, pid: number): Promise<string | undefined> {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (kindOf(error) === "ESRCH") return undefined;
  }
  const stat = await fs.readFile(`/proc/${pid}/stat`, "latin1").catch(() => "");
  // Fields 3, 20 and 22 of proc(5). A process that was killed stays listed until its parent has asked for its status.
  const { 0: state, 17: threads, 19: start = "0" } = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return state === "Z" && threads === "1" ? undefined : start;
}

/** Names the set of processes whose ids mean the same as ours. */
async function realm({ fs, os }: Host): Promise<string> {
  const parts = await Promise.allSettled([
    fs.readFile("/proc/sys/kernel/random/boot_id", "latin1"),
    fs.readlink("/proc/self/ns/pid"),
  ]);
  const text = os.hostname() + parts.map((part) => (part.status === "fulfilled" ? part.value : "")).join();
  return Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(text))).toString("hex", 0, 6);
}

async function isTouched({ fs }: Host, file: string): Promise<boolean> {
  const touchedAt = async () => (await fs.stat(file).catch(() => undefined))?.mtimeMs;
  const first = await touchedAt();
  for (let waited = 0; waited < WATCH_MILLISECONDS; waited += TOUCH_MILLISECONDS / 4) {
    await sleep(TOUCH_MILLISECONDS / 4);
    const now = await touchedAt();
    if (now === undefined || now !== first) return now !== undefined;
  }
  return false;
}

/** Where a process's start time is unknown, this at least tells it from one that had its id before a reboot. */
async function isSinceBoot({ fs, os }: Host, file: string): Promise<boolean> {
  const touchedAt = (await fs.stat(file).catch(() => undefined))?.mtimeMs ?? 0;
  return touchedAt > Date.now() - 1000 * os.uptime() - WATCH_MILLISECONDS;
}

/** Describes a live process that claims the directory. Removes the files of dead ones, and those copied here. */
async function findRival(host: Host, directory: string, own: string): Promise<string | undefined> {
  const [, , , ownRealm, ownInode] = LOCK_NAME.exec(host.path.basename(own)) ?? [];
  for (const name of await host.fs.readdir(directory)) {
    const [, pid, start = "0", itsRealm = ownRealm, inode = ownInode] = LOCK_NAME.exec(name) ?? [];
    const file = host.path.join(directory, name);
    if (pid === undefined || file === own) continue;
    if (itsRealm !== ownRealm) {
      if (await isTouched(host, file)) return `process ${pid} of another machine or container`;
    } else if (inode === ownInode) {
      const now = await startOf(host, Number(pid));
      const isAlive = now === "0" || (now && start === "0") ? await isSinceBoot(host, file) : now === start;
      if (isAlive) return Number(pid) === process.pid ? "this process" : `process ${pid}`;
    }
    await host.fs.rm(file, { force: true });
  }
  return undefined;
}

async function makeDirectory(host: Host, directory: string): Promise<void> {
  const first = await host.fs.mkdir(directory, { recursive: true });
  for (let made = directory; first && made.length >= first.length; made = host.path.dirname(made)) {
    flushDirectory(host, host.path.dirname(made));
  }
}

async function claim(host: Host, directory: string): Promise<DirectoryLock> {
  const [start, ownRealm] = await Promise.all([
    startOf(host, process.pid),
    realm(host),
    makeDirectory(host, directory),
  ]);
  const { ino } = await host.fs.stat(directory, { bigint: true });
  for (let attempt = 1; ; attempt++) {
    const name = ["lock", process.pid, start, ownRealm, ino, crypto.randomUUID().slice(-12)].join(".");
    const file = host.path.join(directory, name);
    await host.fs.writeFile(file, "", { flag: "wx" });
    // A failed touch is found out by the next write.
    const touch = () => void host.fs.utimes(file, new Date(), new Date()).catch(() => {});
    const timer = setInterval(touch, TOUCH_MILLISECONDS).unref();
    const release = () => {
      clearInterval(timer);
      return host.fs.rm(file, { force: true });
    };
    const rival = await findRival(host, directory, file).catch(async (error: unknown) => {
      await release();
      throw error;
    });
    if (!rival) return { file, release };
    await release();
    if (attempt === ATTEMPTS) {
      const advice = "Close it there first: one Database at a time may have a directory open.";
      throw new BasaltError("LOCKED", `The database at ${JSON.stringify(directory)} is open in ${rival}. ${advice}`);
    }
    await sleep(Math.random() * BACK_OFF_MILLISECONDS);
  }
}

/** Creates the directory if it is missing. */
export function lockDirectory(host: Host, directory: string): Promise<DirectoryLock> {
  return claim(host, directory).catch((error: unknown) => {
    throw storageError(directory, error);
  });
}
