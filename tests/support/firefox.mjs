/** Playwright drives only its own build of Firefox, so the page reports to a server instead. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { serve } from "./browser.mjs";

/** These turn off the browser's own calls to the network. */
const PREFERENCES = {
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "browser.region.update.enabled": false,
  "browser.safebrowsing.update.enabled": false,
  "app.normandy.enabled": false,
  "dom.push.connection.enabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
};

/** Calls `work(argument)` in a page of the repository, in the Firefox that $FIREFOX names, and gives its JSON value. */
export async function evaluateInFirefox(work, argument, { isolated = true } = {}) {
  if (!process.env.FIREFOX) throw new Error("Set FIREFOX to the path of Firefox, or run this through make.");
  let report;
  const reported = new Promise((resolve) => {
    report = resolve;
  });
  const script = `(${work})(${JSON.stringify(argument)})
    .then((value) => ({ value }), (error) => ({ error: error + "\\n" + error.stack }))
    .then((outcome) => fetch("/report", { method: "POST", body: JSON.stringify(outcome) }))`;
  const routes = {
    "/work.html": (_, answer) => answer("text/html", '<!doctype html><script type="module" src="/work.js"></script>'),
    "/work.js": (_, answer) => answer("text/javascript", script),
    "/report": (request, answer) =>
      json(request)
        .then(report)
        .then(() => answer("text/plain", "")),
  };
  const server = await serve({ isolated, routes });
  const profile = await mkdtemp(join(tmpdir(), "basalt-firefox-"));
  const lines = Object.entries(PREFERENCES).map((entry) => `user_pref(${JSON.stringify(entry).slice(1, -1)});\n`);
  await writeFile(join(profile, "user.js"), lines.join(""));
  const args = ["--headless", "--no-remote", "--profile", profile, `${server.url}work.html`];
  const firefox = spawn(process.env.FIREFOX, args, { stdio: "ignore" });
  const exited = once(firefox, "exit").then(([code]) => ({ error: `Firefox ended with code ${code}.` }));
  try {
    const { value, error } = await Promise.race([reported, exited]);
    if (error) throw new Error(error);
    return value;
  } finally {
    firefox.kill();
    await Promise.allSettled([exited, server.close()]);
    await rm(profile, { recursive: true, maxRetries: 10 });
  }
}
