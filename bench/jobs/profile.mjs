/** Samples every worker of an engine with V8's CPU profiler while a query runs over and over. Node only. */

import { Session } from "node:inspector/promises";
import { runOnce } from "./statements.mjs";
import { openLoaded, timed } from "./timing.mjs";

/** Long enough for V8 to have optimised the hot functions. */
const WARM_UP_MS = 500;
const SAMPLE_MS = 1000;
const INTERVAL_MICROSECONDS = 200;

export async function run({ queries, ...settings }) {
  const { engine } = await openLoaded(settings);
  const askWorkers = await inspectWorkers();
  await askWorkers("Profiler.enable");
  await askWorkers("Profiler.setSamplingInterval", { interval: INTERVAL_MICROSECONDS });
  const results = [];
  for (const query of queries) {
    await repeatFor(WARM_UP_MS, () => runOnce(engine, query));
    await askWorkers("Profiler.start");
    const { value: runs, ms } = await timed(() => repeatFor(SAMPLE_MS, () => runOnce(engine, query)));
    const profiles = (await askWorkers("Profiler.stop")).map(({ profile }) => profile);
    results.push({ id: query.id, runs, msPerRun: ms / runs, profiles });
  }
  await engine.close();
  return results;
}

async function repeatFor(ms, work) {
  const end = performance.now() + ms;
  let runs = 0;
  for (; runs < 2 || performance.now() < end; runs++) await work();
  return runs;
}

/** Gives a function that sends one inspector command to all workers. Even a worker that is busy in wasm answers. */
async function inspectWorkers() {
  const session = new Session();
  const workers = [];
  const waiting = new Map();
  let nextId = 1;
  session.connect();
  session.on("NodeWorker.attachedToWorker", ({ params }) => workers.push(params.sessionId));
  session.on("NodeWorker.receivedMessageFromWorker", ({ params }) => {
    const message = JSON.parse(params.message);
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  });
  await session.post("NodeWorker.enable", { waitForDebuggerOnStart: false });

  async function ask(sessionId, method, params) {
    const id = nextId++;
    const reply = new Promise((resolve) => waiting.set(id, resolve));
    await session.post("NodeWorker.sendMessageToWorker", {
      sessionId,
      message: JSON.stringify({ id, method, params }),
    });
    const { result, error } = await reply;
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }
  return (method, params) => Promise.all(workers.map((worker) => ask(worker, method, params)));
}
