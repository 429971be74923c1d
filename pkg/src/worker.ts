/**
 * The script of every worker. The first message makes it the coordinator or a helper.
 *
 * Nothing is caught here: a trap reaches the client as the worker's `error` event.
 */

import { initSync, runHelper } from "../generated/basalt.js";
import { Coordinator, createHeap } from "./coordinator.js";
import type { BasaltError } from "./errors.js";
import { CoordinatorMailbox } from "./mailbox.js";
import type { FromWorker, OpenMessage, ToWorker } from "./messages.js";
import { node } from "./node.js";
import { Keeper } from "./storage/keeper.js";

const HELPER_STACK_BYTES = 8 << 20;
/** Starting the pool costs tens of milliseconds of other cores' time, which a database with little work saves. */
const BUSY_MILLISECONDS = 20;

interface Port {
  postMessage(message: FromWorker, transfer?: ArrayBuffer[]): void;
}

const parentPort = node?.threads.parentPort;
const port: Port = parentPort ?? (globalThis as unknown as Port);

/** Web Locks exist only on secure pages, and sandboxed frames refuse them. There a silent death goes unnoticed. */
function holdLockForLife(): void {
  if (node || !navigator.locks) return;
  const lock = `basalt-worker-${crypto.randomUUID()}`;
  const hold = () => new Promise(() => port.postMessage({ kind: "alive", lock }));
  navigator.locks.request(lock, hold).catch(() => {});
}

let mailbox: CoordinatorMailbox | undefined;

function open({ module, usesMailbox, ...options }: OpenMessage): Coordinator {
  const heap = createHeap();
  initSync({ module, memory: heap.memory });
  let untilBusy = BUSY_MILLISECONDS;
  const opened = new Coordinator(heap, options, {
    answers({ buffer }, start, end, isWhole) {
      if (mailbox?.deliver(buffer, start, end)) return;
      if (isWhole) port.postMessage(buffer, [buffer]);
      else port.postMessage(buffer.slice(start, end));
    },
    worked(milliseconds) {
      if (untilBusy > 0 && milliseconds >= untilBusy) port.postMessage({ kind: "busy" });
      untilBusy -= milliseconds;
    },
    trapped(error) {
      // A trap inside a promise's callback would not reach the client.
      coordinator.close(false);
      queueMicrotask(() => {
        throw error;
      });
    },
  });
  try {
    const own = usesMailbox ? new CoordinatorMailbox() : undefined;
    port.postMessage({ kind: "ready", memory: options.helpers > 0 ? heap.memory : undefined, mailbox: own?.buffer });
    mailbox = own;
  } catch {
    // WebKitGTK will not post a shared memory even on an isolated page.
    port.postMessage({ kind: "ready" });
  }
  return opened;
}

let coordinator: Coordinator;
let keeper: Keeper | undefined;

function watchMailbox(): void {
  mailbox?.visit(
    () => coordinator.isIdle,
    (bundle) => coordinator.request(bundle),
  );
}

function receive(message: ToWorker): void {
  if (!("kind" in message)) {
    coordinator.request(new Uint8Array(message));
    watchMailbox();
  } else if (message.kind === "bytes") {
    coordinator.feed(message.token, message.bytes);
    watchMailbox();
  } else if (message.kind === "command") {
    keeper ??= new Keeper(coordinator);
    keeper.run(message.command).then(
      () => port.postMessage({ kind: "obeyed" }),
      ({ code, message }: BasaltError) => port.postMessage({ kind: "obeyed", failure: { code, message } }),
    );
  } else if (message.kind === "open") {
    coordinator = open(message);
    holdLockForLife();
  } else {
    initSync({ module: message.module, memory: message.memory, thread_stack_size: HELPER_STACK_BYTES });
    runHelper({ ready: () => port.postMessage({ kind: "ready" }) });
  }
}

if (parentPort) parentPort.on("message", receive);
else globalThis.onmessage = (event: MessageEvent<ToWorker>) => receive(event.data);
