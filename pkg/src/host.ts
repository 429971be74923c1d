/** What differs between a browser and Node: starting a worker, fetching the binary, and whether threads work. */

import { engineUrl, webWorkerUrl, workerUrl } from "./assets.js";
import { BasaltError, messageOf } from "./errors.js";
import type { FromWorker, ToWorker } from "./messages.js";
import { node } from "./node.js";

export interface WorkerHandle {
  post(message: ToWorker, transfer?: ArrayBuffer[]): void;
  /** Whether this worker keeps a Node process from exiting. At first it does. */
  keepAlive(wanted: boolean): void;
  terminate(): Promise<unknown> | undefined;
}

export interface WorkerEvents {
  message(message: FromWorker): void;
  /** A worker that `neverRan` cannot have left a lock taken. */
  death(reason: string, neverRan?: boolean): void;
}

export function spawnWorker(events: WorkerEvents): WorkerHandle {
  return node ? spawnNodeWorker(node.threads, events) : spawnWebWorker(events);
}

function spawnWebWorker(events: WorkerEvents): WorkerHandle {
  const worker = new Worker(webWorkerUrl(), { type: "module", name: "basalt" });
  worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
    if (!("lock" in data)) return events.message(data);
    // No event tells of a worker that was ended from outside, but its lock comes free.
    void navigator.locks.request(data.lock, () => events.death("the browser ended it"));
  };
  worker.onmessageerror = () => events.death("one of its messages could not be read");
  worker.onerror = (event) => {
    event.preventDefault();
    if (event.message !== undefined) events.death(event.message);
    else events.death("worker.js did not load; serve it beside the script that imports Basalt", true);
  };
  return {
    post: (message, transfer = []) => worker.postMessage(message, transfer),
    keepAlive() {},
    terminate: () => void worker.terminate(),
  };
}

function spawnNodeWorker(threads: NonNullable<typeof node>["threads"], events: WorkerEvents): WorkerHandle {
  // A worker inherits the process's flags, and refuses to run a file under --input-type.
  const execArgv = process.execArgv.some((flag) => flag.startsWith("--input-type")) ? [] : undefined;
  const worker = new threads.Worker(workerUrl(), { execArgv });
  worker.on("message", events.message);
  worker.on("error", (error) => events.death(messageOf(error)));
  worker.on("exit", (code) => events.death(`it exited with code ${code}`));
  return {
    post: (message, transfer) => worker.postMessage(message, transfer),
    keepAlive: (wanted) => (wanted ? worker.ref() : worker.unref()),
    terminate: () => worker.terminate(),
  };
}

export function coreCount(): number {
  return node ? node.os.availableParallelism() : navigator.hardwareConcurrency || 1;
}

/** Why this host cannot run more than one thread, if it cannot. */
export function obstacleToThreads(): string | undefined {
  if (node) {
    // Older versions' baseline compiler hangs when a second thread starts on a growing memory.
    if (Number.parseInt(process.versions.node, 10) >= 22) return undefined;
    return `Threads need Node 22 or later, and this is Node ${process.versions.node}.`;
  }
  if (globalThis.crossOriginIsolated) return undefined;
  return (
    "The page is not cross-origin isolated. For threads, serve it over HTTPS or from localhost with the headers " +
    "Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp."
  );
}

export function isShared(bytes: Uint8Array): boolean {
  return typeof SharedArrayBuffer !== "undefined" && bytes.buffer instanceof SharedArrayBuffer;
}

let compiled: Promise<WebAssembly.Module> | undefined;

/** Compiles the binary once, so that later databases share the code that the host has already optimised. */
export function compileEngine(): Promise<WebAssembly.Module> {
  const url = engineUrl();
  compiled ??= compile(url).catch((cause: unknown) => {
    compiled = undefined;
    throw new BasaltError("OPEN_FAILED", `Could not load ${url}: ${messageOf(cause)}`, { cause });
  });
  return compiled;
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  if (node) return WebAssembly.compile(new Uint8Array(await node.fs.readFile(url)));
  const response = await fetch(url);
  const type = response.headers.get("Content-Type") ?? "";
  if (!response.ok || type.startsWith("text/html")) {
    const answer = response.ok ? "a web page" : `status ${response.status}`;
    throw new Error(
      `the server answered with ${answer}. Serve basalt.wasm beside the script that imports Basalt, or say where it ` +
        'is with setAssetUrls. A development server that moves packages needs "basaltdb" in optimizeDeps.exclude.',
    );
  }
  // Compiling while downloading is allowed only under this exact type, which plain servers may not know.
  if (type === "application/wasm") return WebAssembly.compileStreaming(response);
  return WebAssembly.compile(await response.arrayBuffer());
}
