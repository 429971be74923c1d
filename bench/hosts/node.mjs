import { fork } from "node:child_process";

/** Runs a job in a new Node process, so that it inherits no compiled code and no garbage from another engine. */
export function runInNode(job, settings) {
  return new Promise((resolve, reject) => {
    const child = fork(new URL("./node-child.mjs", import.meta.url), { serialization: "advanced" });
    let reply;
    child.once("message", (message) => {
      reply = message;
    });
    child.once("error", reject);
    child.once("close", (code, signal) => {
      if (reply) resolve(reply.value);
      else reject(new Error(`The process running ${job} ended with ${signal ?? `code ${code}`}.`));
    });
    child.send({ job, settings });
  });
}
